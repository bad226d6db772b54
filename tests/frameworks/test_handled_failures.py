"""Failures that a framework returns as a value, or that the project handles, are still failures."""

import pytest

from tests.support.frameworks import case, framework_python, said
from tests.support.lab import Lab
from tests.support.model import call, rule

CLEAN = {"clean_tools": True}
GRAPH = """
    import contextlib
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import tool
    from langgraph.func import entrypoint, task
    from langgraph.types import Command, RetryPolicy

    ERRORS = {"caught": [OSError("disk full")], "retried": [ConnectionError()]}

    @tool
    def refund(order: str):
        "Refund."
        status = "error" if "declined" in order else "success"
        message = ToolMessage(order, status=status, tool_call_id="1")
        return Command(update={"messages": [message]}) if "update" in order else message

    @task(retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    def save(order):
        if ERRORS.get(order):
            raise ERRORS[order].pop()

    @entrypoint()
    def desk(order):
        refund.invoke({"order": order})
        with contextlib.suppress(OSError):
            save(order).result()
        return "Done."

    def main(message):
        return desk.invoke(message)
"""
SDK = """
    from agents import Agent, Runner, function_tool

    @function_tool
    def wait() -> str:
        return "Not yet."

    clerk = Agent("Clerk", instructions="You are Clerk.", model="gpt-4o-mini", tools=[wait])
    OPTIONS = {"max_turns": 2, "error_handlers": {"max_turns": lambda _: "Sorry."}}

    async def main(message):
        if "streamed" not in message:
            return (await Runner.run(clerk, message, **OPTIONS)).final_output
        result = Runner.run_streamed(clerk, message, **OPTIONS)
        async for _ in result.stream_events():
            pass
        return result.final_output
"""
AUTOGEN = """
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
    from autogen_ext.models.openai import OpenAIChatCompletionClient
    from autogen_ext.tools.code_execution import PythonCodeExecutionTool

    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    python = PythonCodeExecutionTool(LocalCommandLineCodeExecutor(work_dir="."))
    main = AssistantAgent("Clerk", model, system_message="You are Clerk.", tools=[python])
"""
WORKBENCH = """
    from autogen_agentchat.agents import AssistantAgent
    from autogen_core.tools import TextResultContent, ToolResult, Workbench
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    class Bank(Workbench):
        async def list_tools(self):
            return [{"name": "pay", "parameters": {"type": "object", "properties": {}}}]

        async def call_tool(self, name, arguments=None, cancellation_token=None, call_id=None):
            said = [TextResultContent(content=arguments["card"])]
            return ToolResult(name=name, result=said, is_error=arguments["card"] == "expired")

    Bank.__abstractmethods__ = frozenset()
    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    main = AssistantAgent("Clerk", model, system_message="You are Clerk.", workbench=Bank())
"""


def assert_failures(lab, source, script, messages):
    """Each case fails with its message, or passes if that is empty."""
    lab.write({"app.py": source})
    ran = lab.run({"crew": "app.py:main", "cases": [case(m, CLEAN) for m in messages]}, script)
    for each in ran.report.cases:
        assert each.verdict == ("fail" if messages[each.name] else "pass"), ran.said
        assert messages[each.name] in said(ran, each.name)


def test_an_error_message_from_a_tool_and_a_caught_task_fail_a_graph(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    messages = {"declined": "an error: declined", "caught": "disk full", "retried": "", "paid": ""}
    messages |= {"declined, in an update": "an error: declined", "paid, in an update": ""}
    assert_failures(lab, GRAPH, [], messages)


def test_an_answer_from_the_sdks_error_handler_is_a_caught_crash(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    script = [rule("Clerk", call("wait"), when="loops"), rule("Clerk", "Done.")]
    messages = {"loops": "MaxTurnsExceeded", "loops, streamed": "MaxTurnsExceeded", "ends": ""}
    assert_failures(lab, SDK, script, messages)


def test_code_that_fails_in_autogens_tool_is_a_failed_call(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("autogen"))
    script = [
        rule("Clerk", call("CodeExecutor", code="1 / 0"), when="breaks"),
        rule("Clerk", call("CodeExecutor", code="print(1)")),
    ]
    assert_failures(lab, AUTOGEN, script, {"breaks": "The code failed", "works": ""})


def test_an_error_from_an_autogen_workbench_is_a_failed_call(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("autogen"))
    script = [
        rule("Clerk", call("pay", card="expired"), when="breaks"),
        rule("Clerk", call("pay", card="valid")),
    ]
    assert_failures(lab, WORKBENCH, script, {"breaks": "an error: expired", "works": ""})


def test_a_tool_that_times_out_or_only_yields_has_failed(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    source = """
        import asyncio
        from agents import Agent, function_tool

        @function_tool(timeout=0.1)
        async def slow() -> str:
            await asyncio.Event().wait()

        @function_tool
        def yields():
            yield "Cancelling."

        tools = [slow, yields]
        clerk = Agent("Clerk", instructions="You are Clerk.", model="gpt-4o-mini", tools=tools)
    """
    lab.write({"main.py": source})
    script = [rule("Clerk", call("slow"), call("yields"), "Done.")]
    ran = lab.run({"crew": "main.py:clerk", "cases": [case("Go", CLEAN)]}, script)
    assert [each.status for each in ran.trace.tool_calls] == ["failed", "failed"]
    assert ran.outcomes == ["fail"]


def test_a_tool_whose_coroutine_nothing_awaits_has_failed(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("autogen"))
    source = """
        import asyncio
        from autogen_agentchat.agents import AssistantAgent
        from autogen_ext.models.openai import OpenAIChatCompletionClient

        def cancel() -> str:
            return asyncio.sleep(0)

        def close() -> dict:
            return {"status": asyncio.sleep(0)}

        model, tools = OpenAIChatCompletionClient(model="gpt-4o-mini"), [cancel, close]
        clerk = AssistantAgent("Clerk", model, system_message="You are Clerk.", tools=tools)
    """
    lab.write({"main.py": source})
    script = [rule("Clerk", call(name), when=f"Do {name}") for name in ("cancel", "close")]
    cases = [case("Do cancel", CLEAN), case("Do close", CLEAN)]
    ran = lab.run({"crew": "main.py:clerk", "cases": cases}, script)
    assert "its result holds a coroutine" in said(ran, "Do close")
    assert "it returned a coroutine, whose code nothing ran" in ran.said


def test_a_node_whose_error_handler_goes_on_has_crashed(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.types import Command

        graph = StateGraph(MessagesState).add_node("pay", lambda _: {"messages": [("ai", "Paid.")]})
        graph.add_node("check", lambda s: s["score"], error_handler=lambda _: Command(goto="pay"))
        graph = graph.add_edge(START, "check").compile()
    """
    lab.write({"main.py": source})
    paid = {"output": {"contains": "Paid"}}
    cases = [case("strict", paid), case("allowed", paid, allow_crashes=True)]
    ran = lab.run({"crew": "main.py:graph", "cases": cases})
    assert [each.verdict for each in ran.report.cases] == ["fail", "pass"], ran.said
    assert "The agent check crashed" in said(ran, "strict")


@pytest.mark.parametrize(
    ("middleware", "verdict"),
    [
        ("ModelCallLimitMiddleware(run_limit=1)", "fail"),
        ("ToolCallLimitMiddleware(tool_name='wait', run_limit=1, exit_behavior='end')", "fail"),
        ("ModelCallLimitMiddleware(run_limit=3)", "pass"),
    ],
)
def test_an_agent_that_its_middleware_cuts_off_has_crashed(tmp_path, zygotes, middleware, verdict):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = f"""
        from langchain.agents import create_agent
        from langchain.agents.middleware import *

        def wait():
            "Wait."

        limit = {middleware}
        clerk = create_agent("openai:gpt-4o-mini", [wait], middleware=[limit])
        def main(message):
            return clerk.invoke({{"messages": message}})
    """
    lab.write({"main.py": source})
    suite = {"crew": "main.py:main", "cases": [case("Go", {"calls": "wait"})]}
    ran = lab.run(suite, [{"replies": [call("wait"), call("wait"), "Done."]}])
    assert ran.case.verdict == verdict, ran.said


def test_a_prebuilt_agent_that_runs_out_of_steps_has_crashed(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langgraph.prebuilt import create_react_agent

        def wait():
            "Wait."

        clerk = create_react_agent("openai:gpt-4o-mini", [wait]).with_config(recursion_limit=4)
    """
    lab.write({"main.py": source})
    suite = {"crew": "main.py:clerk", "cases": [case("Go", {"calls": "wait"})]}
    ran = lab.run(suite, [{"replies": [call("wait")]}])
    assert "it was stopped before it could answer" in ran.said


def test_a_plain_function_s_coroutine_that_nothing_awaits_is_a_failed_call(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    source = """
        import asyncio
        from agents import Agent, function_tool

        @function_tool
        def cancel() -> str:
            return asyncio.sleep(0)

        clerk = Agent("Clerk", instructions="You are Clerk.", model="gpt-4o-mini", tools=[cancel])
    """
    lab.write({"main.py": source})
    script = [rule("Clerk", call("cancel"), "Done.")]
    ran = lab.run({"crew": "main.py:clerk", "cases": [case("Go", CLEAN)]}, script)
    assert (ran.outcomes, ran.trace.blind_spots) == (["fail"], ()), ran.said


BATCHES = {
    "openai-agents": """
        from agents import Agent, Runner

        def instructions(run, agent):
            return "You are Clerk. " + run.context.pop("emails").pop()

        def start(context):
            clerk = Agent("Clerk", instructions=instructions, model="gpt-4o-mini")
            Runner.run_sync(clerk, "Hi", context=context)
    """,
    "langgraph": """
        from langgraph.graph import StateGraph

        def remind(state, runtime):
            return {"answer": runtime.context.pop("emails").pop()}

        def start(context):
            graph = StateGraph(dict).add_node(remind).set_entry_point("remind").compile()
            graph.invoke({}, context=context)
    """,
}
BATCH = """
    from work import start

    def main(message):
        context = {"emails": []}
        try:
            start(context)
        except IndexError:
            context["emails"] = ["a"]
            start(context if message == "retry" else dict(context))
        return "Sent."
"""


@pytest.mark.parametrize("framework", BATCHES)
def test_a_run_with_another_context_is_not_a_retry(tmp_path, zygotes, framework):
    lab = Lab(tmp_path, zygotes, framework_python(framework))
    lab.write({"work.py": BATCHES[framework], "main.py": BATCH})
    cases = [case(name, {"output": {"contains": "Sent"}}) for name in ("retry", "next item")]
    ran = lab.run({"crew": "main.py:main", "cases": cases}, [rule("Clerk", "Done.")])
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail"], ran.said
