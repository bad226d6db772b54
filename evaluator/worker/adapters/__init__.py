"""One adapter for each framework. Nothing outside an adapter knows which framework ran."""

from .autogen import AutoGen
from .base import Adapter, Rig, Starter
from .crewai import CrewAI
from .langgraph import LangGraph
from .openai_agents import OpenAIAgents

__all__ = ["ADAPTERS", "Adapter", "Rig", "Starter"]

# CrewAI is last because it `reads` any definition that no other does.
ADAPTERS: tuple[Adapter, ...] = (LangGraph(), OpenAIAgents(), AutoGen(), CrewAI())
