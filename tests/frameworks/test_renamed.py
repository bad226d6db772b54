"""A release of a framework that lacks something which crewgate taps cannot be observed."""

import subprocess
from pathlib import Path

import pytest

from evaluator.worker.adapters import ADAPTERS
from tests.support.environments import crew_python
from tests.support.frameworks import framework_python
from tests.support.needs import REPOSITORY

TAPPED = {
    "crewai": (
        "crewai:Crew.kickoff",
        "crewai:Agent.kickoff",
        "crewai.flow.flow:Flow.kickoff_async",
        "crewai.tools.base_tool:BaseTool._run",
        "crewai.tools.agent_tools.base_agent_tools:BaseAgentTool._execute",
        "crewai.events.event_bus:CrewAIEventsBus.emit",
        "crewai.events.types.flow_events:MethodExecutionStartedEvent",
        "crewai.events.types.llm_guardrail_events:LLMGuardrailCompletedEvent",
        "crewai.events.types.tool_usage_events:ToolUsageStartedEvent",
    ),
    "langgraph": (
        "langgraph.pregel:Pregel.astream",
        "langgraph.pregel._runner:run_with_retry",
        "langgraph.graph.state:_CHANNEL_BRANCH_TO",
        "langchain_core.tools:BaseTool._run",
        "langchain_core.callbacks:BaseCallbackHandler.on_chat_model_start",
    ),
    "openai-agents": (
        "agents.run:AgentRunner.run_streamed",
        "agents:Model.get_response",
        "agents:InputGuardrail",
    ),
    "autogen": (
        "autogen_core.models:ChatCompletionClient.create",
        "autogen_core.tools:Workbench.call_tool",
        "autogen_agentchat.agents:BaseChatAgent.on_messages_stream",
    ),
}


@pytest.mark.crew
@pytest.mark.parametrize("framework", TAPPED)
def test_a_trial_does_not_start_without_any_one_name(framework, tmp_path):
    python = crew_python() if framework == "crewai" else framework_python(framework)
    script = Path(__file__).parents[1] / "support" / "without.py"
    printed = subprocess.run(
        [python, "-B", script, *TAPPED[framework]],
        cwd=tmp_path,
        env={"PYTHONPATH": str(REPOSITORY), "HOME": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    [title] = [a.title for a in ADAPTERS if a.distribution.startswith(framework)]
    refused = [f"{name} {title} cannot be observed" for name in TAPPED[framework]]
    assert printed == refused
