"""The adapters, one for each framework. No code outside an adapter depends on the framework."""

from .autogen import AutoGenAdapter
from .base import EntryLoader, FrameworkAdapter, Instrumentation
from .crewai import CrewAIAdapter
from .langgraph import LangGraphAdapter
from .openai_agents import AgentsSdkAdapter

__all__ = ["ADAPTERS", "EntryLoader", "FrameworkAdapter", "Instrumentation"]

# CrewAI is last because it accepts any definition file that no other adapter `reads`.
ADAPTERS: tuple[FrameworkAdapter, ...] = (
    LangGraphAdapter(),
    AgentsSdkAdapter(),
    AutoGenAdapter(),
    CrewAIAdapter(),
)
