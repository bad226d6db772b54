"""What the host needs to know about each supported framework.

Knowledge that is needed inside the sandbox belongs to the framework's adapter instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evaluator.worker.adapters import ADAPTERS, FrameworkAdapter
from evaluator.worker.adapters.autogen import AutoGenAdapter
from evaluator.worker.adapters.crewai import CrewAIAdapter
from evaluator.worker.adapters.langgraph import LangGraphAdapter
from evaluator.worker.adapters.openai_agents import AgentsSdkAdapter


@dataclass(frozen=True, kw_only=True)
class FrameworkConstructors:
    """The classes and functions that create a framework's agents, for finding them in source."""

    modules: tuple[str, ...]
    agents: tuple[str, ...]
    """The constructors that create a single agent and take its `name`."""
    teams: tuple[str, ...] = ()
    """The constructors that create a graph or team of several agents."""


@dataclass(frozen=True, kw_only=True)
class TextProtocolMarkers:
    """The fixed phrases of a framework that parses tool calls and answers out of plain text."""

    arguments: str
    """The text that comes before a tool call's arguments in a model's reply."""
    answer: str
    """The text that comes before the final answer in a model's reply."""
    out_of_turns: str
    """The text in a request that tells an agent to stop calling tools."""


@dataclass(frozen=True, kw_only=True)
class Framework:
    """One agent framework: its adapter, and how to recognise and install it."""

    adapter: type[FrameworkAdapter]
    constructors: FrameworkConstructors | None = None
    text_markers: TextProtocolMarkers | None = None
    oldest: str | None = None
    """The oldest supported release. A project that pins an older one is refused before a build."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """The package to install for each related import, if the project declares no dependencies."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """The framework's extra that each provider needs, for models named `provider/name`."""
    tool_keys: Mapping[str, str] = field(default_factory=dict)
    """The API key that each common built-in tool reads, by the start of the tool's name."""

    @property
    def minimum_requirement(self) -> str:
        return f"{self.adapter.distribution}>={self.oldest or 0}"


CREWAI = Framework(
    adapter=CrewAIAdapter,  # It needs no `constructors`: `project.crewai` reads its projects.
    text_markers=TextProtocolMarkers(
        arguments="Action Input:",
        answer="Final Answer:",
        out_of_turns="MUST give your absolute best final answer",
    ),
    oldest=CrewAIAdapter.tested[0],
    packages={"crewai_tools": "crewai[tools]"},
    extras={
        "anthropic": "anthropic",
        "azure": "azure-ai-inference",
        "bedrock": "bedrock",
        "gemini": "google-genai",
        "groq": "litellm",
        "huggingface": "litellm",
        "mistral": "litellm",
    },
    tool_keys={
        "serper": "SERPER_API_KEY",
        "serpapi": "SERPAPI_API_KEY",
        "serply": "SERPLY_API_KEY",
        "tavily": "TAVILY_API_KEY",
        "exasearch": "EXA_API_KEY",
        "brave": "BRAVE_API_KEY",
        "firecrawl": "FIRECRAWL_API_KEY",
        "browserbase": "BROWSERBASE_API_KEY",
    },
)

_DESCRIBED = (
    CREWAI,
    Framework(
        adapter=LangGraphAdapter,
        constructors=FrameworkConstructors(
            modules=("langgraph", "langchain.agents", "langgraph_supervisor", "langgraph_swarm"),
            agents=("create_agent", "create_react_agent"),
            teams=("StateGraph", "entrypoint", "create_supervisor", "create_swarm"),
        ),
        packages={
            "langgraph_supervisor": "langgraph-supervisor",
            "langgraph_swarm": "langgraph-swarm",
        },
    ),
    Framework(
        adapter=AgentsSdkAdapter,
        constructors=FrameworkConstructors(modules=("agents",), agents=("Agent",)),
    ),
    Framework(
        adapter=AutoGenAdapter,
        constructors=FrameworkConstructors(
            modules=("autogen_agentchat",),
            agents=("AssistantAgent",),
            teams=(
                *("RoundRobinGroupChat", "SelectorGroupChat", "Swarm"),
                *("GraphFlow", "MagenticOneGroupChat"),
            ),
        ),
        packages={
            "autogen_ext.models.openai": "autogen-ext[openai]",
            "autogen_ext.models.anthropic": "autogen-ext[anthropic]",
        },
    ),
)

_BY_ADAPTER = {each.adapter: each for each in _DESCRIBED}
FRAMEWORKS = tuple(
    _BY_ADAPTER.get(kind, Framework(adapter=kind)) for kind in map(type, reversed(ADAPTERS))
)
"""One entry for each adapter, including adapters that are not described above."""

CONSTRUCTORS = tuple(each.constructors for each in FRAMEWORKS if each.constructors)
TEXT_PROTOCOL_MARKERS = tuple(each.text_markers for each in FRAMEWORKS if each.text_markers)
