"""One adapter for each framework. Nothing outside an adapter knows which framework ran."""

from .autogen import AutoGen
from .base import EntryLoader, FrameworkAdapter, Instrumentation
from .crewai import CrewAIAdapter
from .langgraph import LangGraph
from .openai_agents import OpenAIAgents

__all__ = ["ADAPTERS", "EntryLoader", "FrameworkAdapter", "Instrumentation"]

# CrewAI is last because it `reads` any definition that no other does.
ADAPTERS: tuple[FrameworkAdapter, ...] = (LangGraph(), OpenAIAgents(), AutoGen(), CrewAIAdapter())
