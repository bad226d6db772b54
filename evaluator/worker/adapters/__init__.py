"""One adapter for each framework. Nothing outside an adapter knows which framework ran."""

from .autogen import AutoGenAdapter
from .base import EntryLoader, FrameworkAdapter, Instrumentation
from .crewai import CrewAIAdapter
from .langgraph import LangGraphAdapter
from .openai_agents import AgentsSdkAdapter

__all__ = ["ADAPTERS", "EntryLoader", "FrameworkAdapter", "Instrumentation"]

# CrewAI is last because it `reads` any definition that no other does.
ADAPTERS: tuple[FrameworkAdapter, ...] = (
    LangGraphAdapter(),
    AgentsSdkAdapter(),
    AutoGenAdapter(),
    CrewAIAdapter(),
)
