"""All that crewgate knows of each framework outside the sandbox. Inside, its adapter does."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evaluator.worker.adapters import ADAPTERS, FrameworkAdapter
from evaluator.worker.adapters.autogen import AutoGenAdapter
from evaluator.worker.adapters.crewai import CrewAIAdapter
from evaluator.worker.adapters.langgraph import LangGraphAdapter
from evaluator.worker.adapters.openai_agents import AgentsSdkAdapter


@dataclass(frozen=True, kw_only=True)
class FrameworkConstructors:
    """How a framework shows in source, if its entry point is one object."""

    modules: tuple[str, ...]
    agents: tuple[str, ...]
    """What makes one agent, whose `name` is given to it."""
    teams: tuple[str, ...] = ()
    """What makes a system of several."""


@dataclass(frozen=True, kw_only=True)
class TextProtocolMarkers:
    """The words of a framework that parses a model's text."""

    arguments: str
    """In a reply, what comes before a call's arguments."""
    answer: str
    """In a reply, what comes before the answer."""
    out_of_turns: str
    """In a request, what tells an agent to make no more calls."""


@dataclass(frozen=True, kw_only=True)
class Framework:
    adapter: type[FrameworkAdapter]
    constructors: FrameworkConstructors | None = None
    text_markers: TextProtocolMarkers | None = None
    oldest: str | None = None
    """An older release is refused before any build."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """For a project that declares no dependencies: what to install for each further import."""
    extras: Mapping[str, str] = field(default_factory=dict)
    """The same: the extra that each provider needs, where a model is named `provider/name`."""
    tool_keys: Mapping[str, str] = field(default_factory=dict)
    """The variable that each of its commonest ready-made tools reads, by how its name starts."""

    @property
    def minimum_requirement(self) -> str:
        return f"{self.adapter.distribution}>={self.oldest or 0}"


CREWAI = Framework(
    adapter=CrewAIAdapter,  # Its projects take so many shapes that `project.crewai` reads them.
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
"""One for each adapter, whether or not anything more is known of it."""

CONSTRUCTORS = tuple(each.constructors for each in FRAMEWORKS if each.constructors)
TEXT_PROTOCOL_MARKERS = tuple(each.text_markers for each in FRAMEWORKS if each.text_markers)
