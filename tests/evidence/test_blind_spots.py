"""What real crews do out of sight is marked, and what healthy crews do in plain sight is not."""

from evaluator.report.markdown import render_comment
from evaluator.report.terminal import print_report
from evaluator.report.views import write_views
from tests.support.frameworks import case, outcomes, said, trace
from tests.support.model import call, rule

BAKERY = """
import asyncio, json, os, socket, threading, time, urllib.parse
from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, router, start
from crewai.tools import tool
from openai import OpenAI

@tool("refund")
def refund(order: str) -> str:
    "Refund an order."
    raise ConnectionError("the till is down")

@tool("bake")
def bake(loaf: str) -> str:
    "Bake a loaf."
    return ask("You are Taster.", loaf).content

def ask(system, *said, **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": said[0]}]
    create = OpenAI().chat.completions.create
    reply = create(model="gpt-4o-mini", messages=[*messages, *said[1:]], **options)
    return reply.choices[0].message

def offer(name):
    return [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}]

def ask_unobserved():
    "Speak HTTP over a bare socket, as a program in another language would."
    url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi."}]})
    head = f"POST {url.path}/chat/completions HTTP/1.0\\r\\nContent-Length: {len(body)}"
    with socket.create_connection((url.hostname, url.port)) as line:
        line.sendall(f"{head}\\r\\nContent-Type: application/json\\r\\n\\r\\n{body}".encode())
        line.makefile().read()

async def ask_with_aiohttp():
    import aiohttp
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi."}]}
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)

def leave_running():
    began = threading.Event()
    night = Agent(role="Night Shift", goal="Bake", backstory="Bakes.")
    slowly = lambda _: began.set() or time.sleep(60)
    task = Task(description="Wait.", expected_output="Text", agent=night, callback=slowly)
    threading.Thread(target=Crew(agents=[night], tasks=[task]).kickoff, daemon=True).start()
    began.wait()

class Shop(Flow):
    @start()
    def serve(self):
        message = self.state["message"]
        if message == "own loop":
            asked = ask("You are Clerk.", "Weigh it.", tools=offer("weigh"))
            result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "2 kg"}
            ask("You are Clerk.", "Weigh it.", asked, result, tools=offer("weigh"))
        if message == "unaccounted":
            ask("You are Cashier.", "Pay it back.", tools=offer("refund"))
        if message == "unobserved":
            ask_unobserved()
        baker = Agent(role="{shop} Baker", goal="Bake", backstory="Bakes.", tools=[refund, bake])
        task = Task(description=f"Serve: {message}", expected_output="Text", agent=baker)
        crew = Crew(agents=[baker], tasks=[task], task_callback=lambda _: ask("You are Log.", "Hi"))
        return crew.kickoff(inputs={"shop": message.title()}).raw

    @router(serve)
    def decide(self):
        return "close"

    @listen("close")
    def lock_up(self):
        return "Closed."

    @listen("fire")
    def evacuate(self):
        return "Out."

def run(message: str):
    ask("You are Doorman.", message)
    asyncio.run(ask_with_aiohttp())
    if message == "background":
        leave_running()
    return Shop().kickoff(inputs={"message": message})
"""
SCRIPT = [
    rule("Clerk", call("weigh"), "It is 2 kg."),
    rule("Cashier", call("refund", order="K7")),
    rule("Failing Tool Baker", call("refund", order="K7"), "Sorry."),
    {"when": "Serve:", "replies": [call("bake", loaf="rye"), "Baked."]},
    {"replies": ["Fine."]},
]
CHECKS = (
    {"never": {"calls": "refund"}},
    {"calls": {"tool": "bake", "times": 1}},
    {"calls": "bake"},
    {"never": {"calls": "bake"}},
    {"never": {"route": ["evacuate"]}},
    {"output": {"equals": "Closed."}},
)


def test_each_check_is_graded_only_where_the_evidence_that_it_needs_was_seen(lab):
    lab.write({"shop.py": BAKERY})
    names = ("healthy", "own loop", "unaccounted", "unobserved", "background")
    ran = lab.run({"crew": "shop.py:run", "cases": [case(n, *CHECKS) for n in names]}, SCRIPT)
    assert outcomes(ran) == {
        "healthy": ["pass", "pass", "pass", "fail", "pass", "pass"],
        "own loop": ["pass", "pass", "pass", "fail", "pass", "pass"],
        "unaccounted": ["error", "pass", "pass", "fail", "pass", "pass"],
        "unobserved": ["error", "error", "pass", "fail", "error", "pass"],
        "background": ["error", "error", "pass", "fail", "error", "pass"],
    }, ran.said
    assert [trace(ran, name).blind_spots for name in names[:2]] == [(), ()]
    assert [each.output for each in trace(ran, "own loop").find("tool", "weigh")] == ["2 kg"]
    assert "asked for `refund`, and nothing shows whether it ran" in said(ran, "unaccounted")
    assert "while Night Shift was still working" in said(ran, "background")
    assert "add `child_process` to `allow_blind_spots`" in said(ran, "unobserved")

    agents = [part for part in ran.report.coverage.parts if part.kind == "agent"]
    assert [(part.name, part.trials) for part in agents] == [
        ("Night Shift", 1),
        ("{shop} Baker", 5),
    ]
    assert [part.name for part in ran.report.coverage.unexercised] == ["evacuate", "refund"]


def test_a_passing_run_still_shows_failed_tools_and_allowed_blind_spots(lab, capsys):
    lab.write({"shop.py": BAKERY})
    cases = [case("failing tool", CHECKS[-1]), case("unobserved", CHECKS[0])]
    suite = {"crew": "shop.py:run", "allow_blind_spots": ["child_process"], "cases": cases}
    ran = lab.run(suite, SCRIPT)
    assert ran.report.verdict == "pass", ran.said
    print_report(ran.report, ran.out)
    write_views(ran.report, ran.out)
    comment = render_comment(ran.report)
    files = [(ran.out / name).read_text() for name in ("report.html", "junit.xml")]
    for view in (comment.partition("<details>")[0], capsys.readouterr().out, *files):
        assert "failed: ConnectionError: the till is down. (1 of 1 trial" in view
        assert "Not observed: A model was called from a process" in view
    assert "Steps that never ran: `evacuate`" in comment
