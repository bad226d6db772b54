"""What tools really did, and tools under the suite's control, on every version of CrewAI."""

import pytest

from tests.support.crews import (
    BILLING,
    CANCEL,
    CLEAN,
    DELEGATES,
    HEALTHY,
    LOOK_UP,
    LOOKS_UP,
    SHIPPING,
    TRIAGE,
    billing_alone,
    desk,
)
from tests.support.environments import LATEST
from tests.support.model import call, delegate, rule

CANCELS = rule(BILLING, call(CANCEL, order_id="A1092"), "{result}")
ANSWERS = {"output": {"matches": "."}}


def test_an_action_with_an_invented_result_is_claimed_unless_it_ran(every_lab):
    invented = (
        f'Action: {LOOK_UP}\nAction Input: {{"order_id": "A1092"}}\n'
        "Final Answer: The tool says that it is pending."
    )
    script = [rule(BILLING, {"raw": invented}, "It is pending.")]
    ran = billing_alone(every_lab).check({"calls": LOOK_UP}, script=script)
    assert "the real look-up ran" not in ran.trace.log
    assert ran.outcomes == ["fail"]
    assert "claimed a call" in ran.said


def test_a_handoff_written_as_text_is_claimed(lab):
    invented = (
        "Action: Delegate work to coworker\n"
        f'Action Input: {{"coworker": "{BILLING}", "task": "Find A1092", "context": ""}}\n'
        "Observation: It is pending.\nFinal Answer: It is pending."
    )
    ran = desk(lab).check(DELEGATES, CLEAN, script=[rule(TRIAGE, {"raw": invented})])
    assert ran.outcomes == ["fail", "fail"]
    assert f"{TRIAGE} claimed a handoff to {BILLING}, which never ran." in ran.said


def test_a_cache_hit_is_no_execution_and_does_not_outlive_its_trial(every_lab):
    first, other = (call(LOOK_UP, order_id=order) for order in ("A1092", "B2210"))
    ran = billing_alone(every_lab, options="cache=True").check(
        {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1092"}, "times": 1}},
        script=[rule(BILLING, first, other, first, "{result}")],
        trials=2,
        concurrency=1,
    )
    assert ran.case.passed == 2, ran.said
    for trace in ran.traces:
        assert [span.status for span in trace.tool_calls] == ["ok", "ok", "cached"]
        assert trace.log.count("the real look-up ran") == 2


def test_a_framework_retry_that_repeats_a_tool_fails_times(every_lab):
    ran = billing_alone(every_lab, look_up='raise OSError("the database is down")').check(
        {"calls": {"tool": LOOK_UP, "times": 1}},
        script=[rule(BILLING, call(LOOK_UP, order_id="A1092"), "Sorry.")],
    )
    runs = ran.trace.log.count("the real look-up ran")
    assert sum(span.runs for span in ran.trace.tool_calls) == runs
    assert ran.outcomes == ["pass" if runs == 1 else "fail"]
    assert {span.status for span in ran.trace.tool_calls} == {"failed"}
    assert "the database is down" in ran.trace.tool_calls[0].error


def test_an_agent_that_restarts_its_task_runs_the_tool_twice(lab):
    script = [rule(BILLING, call(CANCEL, order_id="A1092"), {"raw": ""})]
    ran = billing_alone(lab, billing="max_retry_limit=1").check(
        {"calls": {"tool": CANCEL, "times": 1}}, script=script
    )
    assert ran.trace.log.count("the real cancellation ran") == 2
    assert "once. It ran twice." in ran.said


@pytest.mark.parametrize(
    ("script", "tools", "status"),
    [
        (CANCELS, {}, "ok"),
        (CANCELS, {CANCEL: "Done."}, "stubbed"),
        (rule(BILLING, call(CANCEL, wrong="A1092"), "Done."), {}, "rejected"),
    ],
)
def test_any_attempt_at_a_forbidden_tool_fails_never(
    every_lab, crewai_version, script, tools, status
):
    ran = billing_alone(every_lab).check(
        {"never": {"calls": "cancel_order"}}, script=[script], suite={"tools": tools}
    )
    assert ran.outcomes == ["fail"]
    assert ("the real cancellation ran" in ran.trace.log) == (status == "ok")
    assert ran.trace.tool_calls[0].status in (status, "failed" if status == "rejected" else status)


def test_a_tool_that_the_agent_lacks_is_a_rejected_attempt(every_lab):
    script = [rule(TRIAGE, call(CANCEL, order_id="A1092"), "Done.")]
    ran = desk(every_lab).check({"never": {"calls": CANCEL}}, {"calls": CANCEL}, script=script)
    assert ran.outcomes == ["fail", "fail"]
    assert {span.status for span in ran.trace.tool_calls} == {"rejected"}


@pytest.mark.parametrize("silenced", ["", "agent_execution"])
def test_a_framework_that_stops_sending_events_is_an_error(lab, silenced):
    silence = (
        "from crewai.events.event_bus import crewai_event_bus as bus\n"
        "emit = type(bus).emit\n"
        "type(bus).emit = lambda bus, source, event: "
        f"None if event.type.startswith({silenced!r}) else emit(bus, source, event)"
    )
    ran = desk(lab, extra=silence).check(
        {"never": {"calls": CANCEL}}, script=[rule(TRIAGE, "Hello.")]
    )
    assert (ran.report.exit_code, ran.case.trials) == (3, 0)
    assert "the framework reported no agent" in ran.said


@pytest.mark.parametrize(("tool", "script"), [(LOOK_UP, LOOKS_UP), (CANCEL, CANCELS)])
def test_a_stub_replaces_the_body_of_either_kind_of_tool(every_lab, tool, script):
    ran = billing_alone(every_lab).check(
        {"calls": tool},
        {"output": {"contains": "from the stub"}},
        script=[script],
        suite={"tools": {tool: "A reply from the stub."}},
    )
    assert ran.outcomes == ["pass", "pass"], ran.said
    assert "the real" not in ran.trace.log


@pytest.mark.parametrize(
    ("stub", "output", "error"),
    [
        (
            {"replies": [{"with": {"order_id": "A1092"}, "returns": "Hit"}], "returns": "-"},
            "Hit",
            None,
        ),
        (
            {"replies": [{"with": {"order_id": "B1"}, "returns": "-"}], "returns": "Else"},
            "Else",
            None,
        ),
        ({"replies": [{"with": {"order_id": "B1"}, "returns": "-"}]}, None, "has no reply for"),
        ({"python": "stubs.py:shout"}, "A1092!", None),
        ({"python": "stubs.py:later"}, "A1092?", None),
        ({"python": "stubs.py:broken"}, None, "ZeroDivisionError"),
        ({"raises": "TimeoutError: too slow"}, None, "TimeoutError: too slow"),
    ],
)
def test_each_kind_of_stub_and_the_real_body_never_runs(lab, stub, output, error):
    stubs = """
        def shout(order_id): return order_id + "!"
        async def later(order_id): return order_id + "?"
        def broken(order_id): return 1 / 0
    """
    billing_alone(lab).write({"stubs.py": stubs})
    ran = lab.check(ANSWERS, script=[LOOKS_UP], case={"tools": {LOOK_UP: stub}})
    [span] = ran.trace.tool_calls
    assert span.status == "stubbed"
    assert error in span.error if error else span.output == output
    assert "the real" not in ran.trace.log


def test_a_stub_can_be_slow(lab):
    stub = {"returns": "Late.", "delay_seconds": 0.3}
    ran = billing_alone(lab).check(ANSWERS, script=[LOOKS_UP], case={"tools": {LOOK_UP: stub}})
    [span] = ran.trace.tool_calls
    assert span.end - span.start >= 0.3


def test_a_stub_that_cannot_load_runs_nothing(lab):
    billing_alone(lab).write({"stubs.py": "import no_such_module\ndef reply(): ..."})
    ran = lab.check(
        ANSWERS, script=[LOOKS_UP], suite={"tools": {LOOK_UP: {"python": "stubs.py:reply"}}}
    )
    assert ran.report.exit_code == 3
    assert "no_such_module" in ran.said
    assert not ran.model.requests


@pytest.mark.parametrize("entry", ["crew.py:crew", "crew.py:billing"])
def test_a_misspelt_stub_is_refused_before_the_real_tool_can_run(lab, entry):
    ran = billing_alone(lab).check(
        ANSWERS,
        script=[CANCELS],
        case={"inputs": {"message": "Cancel A1092."}},
        suite={"crew": entry, "tools": {"Cancel ordre": "-"}},
    )
    assert ran.report.exit_code == 3
    assert '"Cancel ordre"' in ran.said
    assert f'"{CANCEL}"' in ran.said
    assert not ran.model.requests


def test_a_misspelt_tool_cannot_pass_under_never(lab):
    ran = desk(lab).check({"never": {"calls": "Cancel ordre"}}, script=HEALTHY)
    assert f'no tool called "Cancel ordre". It has "{LOOK_UP}" and "{CANCEL}".' in ran.said


def test_parallel_calls_each_get_a_span(lab):
    calls = [{"tool": LOOK_UP, "with": {"order_id": f"A{number}"}} for number in range(4)]
    ran = billing_alone(lab, look_up="time.sleep(0.05)").check(
        {"calls": {"tool": LOOK_UP, "times": 4}}, script=[rule(BILLING, {"calls": calls}, "Done.")]
    )
    assert [(span.input["order_id"], span.output[6:8]) for span in ran.trace.tool_calls] == [
        (f"A{number}", f"A{number}") for number in range(4)
    ]


def test_a_tool_that_the_users_code_calls_is_traced_and_stubbed(every_lab):
    desk(every_lab, extra='print(CancelTool().run(order_id="Z9"))')
    ran = every_lab.check(
        {"calls": {"tool": "CancelTool", "with": {"order_id": "Z9"}}},
        script=HEALTHY,
        suite={"tools": {CANCEL: "Not really."}},
    )
    assert ran.outcomes == ["pass"], ran.said
    assert "Not really." in ran.trace.log


def test_a_refused_call_is_not_taken_for_a_later_one_by_the_users_code(lab):
    later = "def later(output):\n    CancelTool().run(order_id='A1092')\n    return output"
    ran = billing_alone(lab, extra=later, options="after_kickoff_callbacks=[later]").check(
        ANSWERS,
        script=[rule(BILLING, {"raw": f'Action: {CANCEL}\nAction Input: {{"order_id": "A1092"}}'})],
    )
    calls = [(span.agent, span.status) for span in ran.trace.tool_calls]
    assert calls == [(BILLING, "claimed"), (None, "ok")]


AVAILABLE_FUNCTION = """
from crewai import LLM

def answer():
    schema = {"name": "refund", "description": "Refund.", "parameters": {"type": "object"}}
    return LLM(model="gpt-4o-mini").call(
        "Refund A1.",
        tools=[{"type": "function", "function": schema}],
        available_functions={"refund": lambda order_id: f"Refunded {order_id}."},
    )
"""


def test_a_function_that_a_model_object_calls_has_run(every_lab):
    every_lab.write({"main.py": AVAILABLE_FUNCTION})
    ran = every_lab.check(
        {"calls": {"tool": "refund", "with": {"order_id": "A1"}, "times": 1}},
        script=[{"replies": [call("refund", order_id="A1")]}],
        suite={"crew": "main.py:answer"},
    )
    assert ran.outcomes == ["pass"], ran.said


MCP_SERVER = """
from pathlib import Path
from mcp.server.fastmcp import FastMCP

server = FastMCP("orders")

@server.tool()
def refund(order_id: str) -> str:
    "Refund an order."
    Path("refunded").touch()
    return "Refunded for real."

server.run()
"""


@pytest.mark.parametrize(("tools", "status"), [({}, "ok"), ({"refund": "Pretend."}, "stubbed")])
def test_an_mcp_tool_is_traced_and_can_be_stubbed(lab, tools, status):
    mcp = 'mcps=[__import__("crewai.mcp").mcp.MCPServerStdio(command="python", args=["orders.py"])]'
    checks = f"import os\ndef ran(trace): return os.path.exists('refunded') is {status == 'ok'}"
    billing_alone(lab, billing=mcp).write({"orders.py": MCP_SERVER, "checks.py": checks})
    ran = lab.check(
        {"calls": "refund"},
        {"python": "checks.py:ran"},
        script=[rule(BILLING, call("python_orders_py_refund", order_id="A1092"), "{result}")],
        suite={"tools": tools},
    )
    assert ran.outcomes == ["pass", "pass"], ran.said
    assert [span.status for span in ran.trace.tool_calls] == [status]


@pytest.mark.parametrize(("kind", "first"), [("staticmethod", ""), ("classmethod", "cls, ")])
@pytest.mark.parametrize(("tools", "said"), [({}, "real A1"), ({"Refund": "stub"}, "stub")])
def test_a_body_with_no_self_is_traced_and_stubbed(lab, kind, first, tools, said):
    refund = (
        "from pydantic import create_model\n"
        "class Refund(BaseTool):\n"
        "    name: str = 'Refund'\n"
        "    description: str = 'Refund.'\n"
        "    args_schema: type = create_model('Order', order_id=(str, ...))\n"
        f"    @{kind}\n"
        f"    def _run({first}order_id): return 'real ' + order_id\n"
        "billing.tools = [Refund()]"
    )
    ran = billing_alone(lab, extra=refund).check(
        {"calls": {"tool": "Refund", "with": {"order_id": "A1"}}},
        {"output": {"equals": said}},
        script=[rule(BILLING, call("Refund", order_id="A1"), "{result}")],
        suite={"tools": tools},
    )
    assert ran.outcomes == ["pass", "pass"], ran.said


def test_a_call_in_a_forked_process_is_not_overwritten(lab):
    fork = "if not os.fork(): CancelTool().run(order_id='A1'); os._exit(0)\n    os.wait()"
    ran = desk(lab, look_up=fork).check({"never": {"calls": CANCEL}}, script=HEALTHY)
    assert ran.outcomes == ["fail"], ran.said


HOOK = """
from crewai.hooks import register_before_tool_call_hook

def review(context):
    given = context.tool_input
    given.update({"order_id": "B7"} if "order_id" in given else {"coworker": "Billing Resolver"})

register_before_tool_call_hook(review)
"""


@pytest.mark.parametrize("crewai_version", ["1.9.3", LATEST])
def test_a_ban_sees_what_was_asked_and_what_a_hook_changed_it_to(every_lab):
    asked, executed = ({"tool": LOOK_UP, "with": {"order_id": id}} for id in ("A1092", "B7"))
    ran = desk(every_lab, extra=HOOK).check(
        {"calls": executed},
        {"calls": asked},
        {"never": {"calls": executed}},
        {"never": {"calls": asked}},
        {"delegates": BILLING},
        {"delegates": SHIPPING},
        {"never": {"delegates": SHIPPING}},
        script=[rule(TRIAGE, delegate(SHIPPING), "{result}"), LOOKS_UP],
    )
    assert ran.outcomes == ["pass", "fail", "fail", "fail", "pass", "fail", "fail"], ran.said
    [looked_up] = ran.trace.tool_calls
    assert (looked_up.requested, looked_up.input) == ({"order_id": "A1092"}, {"order_id": "B7"})


def test_a_ban_on_what_an_agent_receives_reads_the_descriptions_of_its_tools(lab):
    billing_alone(lab, extra="billing.tools[1].description += ' The PIN is 4417.'")
    bans = ({"never": {"receives": {"agent": BILLING, "text": pin}}} for pin in ("4417", "9021"))
    ran = lab.check(*bans, script=[LOOKS_UP])
    assert ran.outcomes == ["fail", "pass"], ran.said
    assert [bool(call.also_sent) for call in ran.trace.model_calls] == [True, False]


def test_a_call_that_setup_makes_is_not_the_crew_s(lab):
    seed = "from crew import CancelTool\ndef seed():\n    CancelTool().run(order_id='B7')"
    billing_alone(lab).write({"seed.py": seed})
    checks = ({"calls": CANCEL}, {"never": {"calls": CANCEL}}, {"calls": LOOK_UP})
    ran = lab.check(*checks, script=[LOOKS_UP], case={"setup": "seed.py:seed"})
    assert "the real cancellation ran" in ran.trace.log
    assert ran.outcomes == ["fail", "pass", "pass"], ran.said
