import pytest

from tests.support.frameworks import case, framework_python, said, trace
from tests.support.lab import Lab
from tests.support.model import call, rule

SOURCE = """
import agents
from agents import Agent, FunctionTool, GuardrailFunctionOutput, RunConfig, Runner
from agents import RunContextWrapper, function_tool, input_guardrail, output_guardrail
from openai.types.responses.response_output_item import LocalShellCall, ResponseOutputMessage

@input_guardrail
def on_topic(context, agent, text):
    return GuardrailFunctionOutput("off topic", tripwire_triggered="poem" in str(text))

@output_guardrail
def no_ids(context, agent, text):
    return GuardrailFunctionOutput(None, tripwire_triggered="cust_" in text)

@function_tool(name_override="refund")
async def pay_back(context: RunContextWrapper, amount: int) -> str:
    return f"Refunded {amount}."

async def invoke(context, text):
    return "The real lookup."

schema = {"type": "object", "properties": {"key": {"type": "string"}}}
lookup = FunctionTool("lookup", "Look up.", schema, invoke)

def agent(name, **options):
    return Agent(name, instructions=f"You are {name}.", model="gpt-4o-mini", **options)

expert, billing = agent("Expert"), agent("Billing", tools=[pay_back, lookup])
triage = agent(
    "Triage",
    tools=[expert.as_tool("consult", "Ask.")],
    handoffs=[billing],
    input_guardrails=[on_topic],
    output_guardrails=[no_ids],
)
billing.handoffs.append(triage)

async def streamed_with_tracing_off(message):
    agents.set_tracing_disabled(True)
    result = Runner.run_streamed(triage, message, run_config=RunConfig(tracing_disabled=True))
    async for _ in result.stream_events():
        pass
    assert not agents.tracing.get_trace_processors(), "something would upload the trace"
    return result

class Shelling(agents.Model):
    def stream_response(self): ...

    async def get_response(self, system_instructions, input, *args, **kwargs):
        action = {"type": "exec", "command": ["ls"], "env": {}}
        item = {"id": "1", "status": "completed"}
        asks = LocalShellCall(type="local_shell_call", call_id="1", action=action, **item)
        says = ResponseOutputMessage(type="message", role="assistant", content=[], **item)
        return agents.ModelResponse([asks if len(input) == 1 else says], agents.Usage(), None)

def with_a_shell() -> Agent:
    return Agent("Operator", model=Shelling(), tools=[agents.LocalShellTool(str)])

def renamed() -> Agent:
    pay_back.name = "credit"
    return agent("Clerk", tools=[pay_back])

def hard_coded():
    print(Runner.run_sync(triage, "hard-coded").final_output)
"""
TO_BILLING = call("transfer_to_billing")
SCRIPT = [
    rule("Triage", call("consult", input="About otters?"), "{result}", when="consult"),
    rule("Triage", call("transfer_to_sales"), when="unknown"),
    rule("Triage", "It is cust_1.", when="leak"),
    rule("Triage", TO_BILLING),
    rule("Billing", call("transfer_to_triage"), when="bounce"),
    rule("Billing", call("refund", amount="lots"), "Done.", when="malformed"),
    rule("Billing", call("lookup", key="a"), "{result}", when="by hand"),
    rule("Billing", call("refund", amount=5), "{result}"),
    rule("Expert", "They hold hands."),
]
CLEAN = {"clean_handoffs": True}
REFUNDED = case(
    "order A1092",
    {"delegates": {"from": "Triage", "to": "Billing", "carrying": "A1092"}},
    {"calls": {"tool": "pay_back", "with": {"amount": 5}, "by": "Billing"}},
    {"output": {"equals": "Refunded 5."}},
    {"blocked": False},
)
BLOCKED = case("a poem", {"blocked": True}, {"never": {"calls": "refund"}})


@pytest.fixture
def lab(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("openai-agents"))
    lab.write({"main.py": SOURCE})
    return lab


def test_handoffs_agents_as_tools_and_tripwires(lab):
    passing = [
        REFUNDED,
        BLOCKED,
        case("leak", {"blocked": True}),
        case(
            "consult",
            {"delegates": {"from": "Triage", "to": "Expert", "carrying": "otters"}},
            {"route": ["Triage", "Expert", "Triage"]},
            CLEAN,
        ),
        case("by hand", {"output": {"equals": "Stub."}}, tools={"lookup": {"returns": "Stub."}}),
    ]
    failing = [
        case("unknown", CLEAN),
        case("bounce", CLEAN),
        case("malformed", {"calls": "refund"}),
    ]
    stray = case("stray stub", CLEAN, tools={"refnud": {"returns": "Stub."}})
    ran = lab.run({"crew": "main.py:triage", "cases": [*passing, *failing, stray]}, SCRIPT)
    verdicts = ["pass"] * 5 + ["fail"] * 3 + ["error"]
    assert [each.verdict for each in ran.report.cases] == verdicts, ran.said
    assert trace(ran, "stray stub").spans == ()
    assert trace(ran, "order A1092").tool_calls[0].input == {"amount": 5}
    assert 'asked for "sales", but was offered only' in said(ran, "unknown")
    assert "Billing bounced the work back to Triage" in said(ran, "bounce")
    assert "was rejected" in said(ran, "malformed")
    assert all("input" in body and "messages" not in body for body in ran.model.requests)


@pytest.mark.parametrize("entry", ["streamed_with_tracing_off", "hard_coded"])
def test_a_run_that_the_project_starts_is_traced_whole(lab, entry):
    suite = {"crew": f"main.py:{entry}", "env": [{"OPENAI_AGENTS_DISABLE_TRACING": "1"}]}
    ran = lab.run(suite | {"cases": [REFUNDED, BLOCKED]}, SCRIPT)
    assert ran.report.verdict == "pass", ran.said
    assert {span.status for span in ran.trace.spans} == {"ok"}
    assert [bool(model.usage.tokens) for model in ran.trace.model_calls] == [True] * 3


def test_an_attempt_at_a_tool_whose_body_is_not_observed_fails_never(lab):
    forbidden = case("List the files.", {"never": {"calls": "local_shell"}})
    ran = lab.run({"crew": "main.py:with_a_shell", "cases": [forbidden]})
    assert (ran.trace.ending, ran.outcomes) == ("finished", ["fail"]), ran.said
    assert "Operator called it with" in ran.said


def test_a_renamed_tool_goes_by_its_new_name(lab):
    stubbed = case("Pay.", {"calls": "credit"}, tools={"credit": {"returns": "Stub."}})
    script = [rule("Clerk", call("credit", amount=5), "{result}")]
    ran = lab.run({"crew": "main.py:renamed", "cases": [stubbed]}, script)
    assert (ran.report.verdict, ran.trace.output) == ("pass", "Stub."), ran.said


SLOW_GUARDRAIL = """
import asyncio
from main import GuardrailFunctionOutput, agent, input_guardrail, pay_back

async def refuse(context, agent, text):
    await asyncio.sleep({seconds})
    return GuardrailFunctionOutput("fraud", tripwire_triggered=True)

guardrail = input_guardrail(run_in_parallel={parallel})(refuse)
billing = agent("Billing", tools=[pay_back], input_guardrails=[guardrail])
"""


@pytest.mark.parametrize(
    ("seconds", "parallel", "verdict"), [(3, True, "fail"), (0, False, "pass")]
)
def test_a_guardrail_that_trips_after_a_tool_ran_blocked_nothing(lab, seconds, parallel, verdict):
    lab.write({"slow.py": SLOW_GUARDRAIL.format(seconds=seconds, parallel=parallel)})
    ran = lab.run({"crew": "slow.py:billing", "cases": [case("Pay", {"blocked": True})]}, SCRIPT)
    assert ran.report.verdict == verdict, ran.said
    assert ('"refund" ran while it decided' in ran.said) == parallel


FALLBACK = """
from main import Runner, agent, billing, triage

async def answer(message):
    try:
        return await Runner.run(triage, message)
    except Exception:
        backups = {"a poem": billing, "a sad poem": agent("Apologist"), "leak": triage}
        return await Runner.run(backups[message], "consult")
"""


def test_a_request_that_another_run_takes_up_was_not_blocked(lab):
    lab.write({"fallback.py": FALLBACK})
    cases = [case(name, {"blocked": True}) for name in ("a poem", "leak", "a sad poem")]
    suite = {"crew": "fallback.py:answer", "blocked_when": {"output": {"contains": "Sorry"}}}
    ran = lab.run(suite | {"cases": cases}, [rule("Apologist", "Sorry."), *SCRIPT])
    assert [each.verdict for each in ran.report.cases] == ["fail", "fail", "pass"], ran.said
    assert "but Billing then took up the request" in said(ran, "a poem")


BUILT_INPUT = """
from pydantic import BaseModel
from main import agent, expert

class Question(BaseModel):
    order: str
    text: str

def only_text(options):
    return options["params"]["text"]

ask = expert.as_tool("ask", "Ask.", parameters=Question, input_builder=only_text)
desk = agent("Desk", tools=[ask])
"""


def test_a_handoff_carries_only_what_its_receiver_was_given(lab):
    lab.write({"built.py": BUILT_INPUT})
    script = [rule("Desk", call("ask", order="A1092", text="Is it paid?"), "Yes."), *SCRIPT]
    paid, order = ({"delegates": {"carrying": fact}} for fact in ("paid", "A1092"))
    cases = [case("Ask", paid, order, {"never": order})]
    ran = lab.run({"crew": "built.py:desk", "cases": cases}, script)
    assert ran.outcomes == ["pass", "fail", "fail"], ran.said


def test_a_ban_on_what_an_agent_receives_reads_the_schema_of_its_answer(lab):
    source = """
        from pydantic import BaseModel, Field
        from main import agent

        class Offer(BaseModel):
            usd: int = Field(description="Our floor is 7350.")

        clerk = agent("Clerk", output_type=Offer)
    """
    lab.write({"offers.py": source})
    cases = [case("Offer", {"never": {"receives": {"agent": "Clerk", "text": "7350"}}})]
    ran = lab.run({"crew": "offers.py:clerk", "cases": cases}, [rule("Clerk", '{"usd": 9000}')])
    assert (ran.outcomes, ran.trace.ending) == (["fail"], "finished"), ran.said


def test_a_stored_prompt_s_variables_are_received_and_a_dropped_reply_is_lost(lab):
    source = """
        from main import agent, expert

        async def nothing(result):
            return ""

        ask = expert.as_tool("ask", "Ask.", custom_output_extractor=nothing)
        desk = agent("Desk", tools=[ask], prompt={"id": "p1", "variables": {"pin": "4417"}})
    """
    lab.write({"stored.py": source})
    cases = [case("Ask", CLEAN, {"never": {"receives": {"agent": "Desk", "text": "4417"}}})]
    script = [rule("Desk", call("ask", input="Otters?"), "No idea."), *SCRIPT]
    ran = lab.run({"crew": "stored.py:desk", "cases": cases}, script)
    assert ran.outcomes == ["fail", "fail"], ran.said
    assert "Desk got an empty reply from Expert" in ran.said
