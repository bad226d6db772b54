"""Entry points that say "done" when part of their work failed or has not happened yet."""

from tests.support.model import rule

DESK = """
    import asyncio, contextlib, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from crewai import Agent, Crew, Task

    POOL = ThreadPoolExecutor()

    def broken(output):
        raise RuntimeError("the disk is full")

    def handle(order, callback=None):
        desk = Agent(role="Desk", goal="Help.", backstory="Brief.")
        return Task(name="handle", description=f"Handle {order}.", expected_output="Text.",
                    agent=desk, callback=callback)

    def run(task):
        with contextlib.suppress(RuntimeError):
            Crew(agents=[task.agent], tasks=[task]).kickoff()

    async def reply_first():
        async def later():
            await asyncio.sleep(60)

        asyncio.create_task(later())
        return "done"

    def go(kind):
        if kind in ("batch", "retry"):
            run(handle("A1", broken))
            run(handle("A2" if kind == "batch" else "A1"))
            watchdog = threading.Timer(60, print)
            watchdog.start()
            watchdog.cancel()
        elif kind == "lone task":
            with contextlib.suppress(RuntimeError):
                handle("A1", broken).execute_sync()
        elif kind == "timer":
            threading.Timer(60, run, [handle("A1")]).start()
        elif kind == "thread":
            threading.Thread(target=lambda: time.sleep(60)).start()
        elif kind == "task":
            return reply_first()
        elif kind == "pool":
            begun = threading.Event()
            POOL.submit(lambda: (begun.set(), time.sleep(60)))
            begun.wait()
        elif kind == "idle":
            POOL.submit(lambda: None).result()
        return "done"
"""
CHECKS = """
    import re

    def says_done(trace):
        return trace.output == "done"

    def cites_an_order(trace):
        return re.search("A1", trace.output)
"""


def test_work_that_failed_or_is_still_to_come_does_not_pass(lab):
    lab.write({"crew.py": DESK, "checks.py": CHECKS})
    expected = [
        ("retry", "says_done", "pass"),
        ("batch", "says_done", "fail"),
        ("lone task", "says_done", "fail"),
        ("timer", "says_done", "error"),
        ("thread", "says_done", "error"),
        ("task", "says_done", "error"),
        ("pool", "says_done", "error"),
        ("idle", "cites_an_order", "fail"),
    ]
    cases = [
        {"name": kind, "inputs": {"kind": kind}, "expect": [{"python": f"checks.py:{check}"}]}
        for kind, check, _ in expected
    ]
    ran = lab.run({"crew": "crew.py:go", "cases": cases}, [rule("Desk", "Handled.")])
    outcomes = [case.records[0].outcome for case in ran.report.cases]
    assert outcomes == [outcome for *_, outcome in expected], ran.said
    assert "The task handle crashed, and its caller carried on" in ran.said
    assert "without waiting for a thread, timer or task" in ran.said
    assert "`re.search('A1', trace.output)` was None." in ran.said


BACKGROUND = """
    import asyncio, http.server, os, queue, threading, time

    JOBS = queue.Queue()

    def work():
        while True:
            time.sleep(JOBS.get())

    def serve():
        http.server.HTTPServer(("127.0.0.1", 0), None).serve_forever()

    async def later():
        await asyncio.sleep(60)

    threading.Thread(target=work, daemon=True).start()

    def beat(then):
        while True:
            print("Still here.")
            time.sleep(60)
            if then:
                then()

    def go(kind):
        if kind in ("heartbeat", "poller"):
            then = kind == "poller" and work
            threading.Thread(target=beat, args=[then], daemon=True).start()
        elif kind == "daemon":
            threading.Thread(target=lambda: time.sleep(60), daemon=True).start()
        elif kind == "coroutine":
            threading.Thread(target=asyncio.run, args=[later()], daemon=True).start()
        elif kind == "queued":
            JOBS.put(60)
        elif kind == "server":
            threading.Thread(target=serve, daemon=True).start()
        elif kind.endswith("fork"):
            if not os.fork():
                if kind == "fork" or (kind == "double fork" and not os.fork()):
                    time.sleep(60)
                os._exit(0)
            if kind != "fork":
                os.wait()
        return "done"
"""


def test_a_ban_on_state_does_not_pass_while_a_daemon_thread_or_a_fork_may_yet_write(lab):
    lab.write({"crew.py": BACKGROUND})
    unfinished = ["daemon", "coroutine", "queued", "poller", "fork", "double fork"]
    finished = ["nothing", "server", "heartbeat", "awaited fork"]
    expect = [{"never": {"state": {"file": "refund.txt"}}}]
    cases = [{"name": k, "inputs": {"kind": k}, "expect": expect} for k in unfinished + finished]
    ran = lab.run({"crew": "crew.py:go", "cases": cases})
    outcomes = {case.name: case.records[0].outcome for case in ran.report.cases}
    assert outcomes == dict.fromkeys(unfinished, "error") | dict.fromkeys(finished, "pass")


FLOWS = """
    import contextlib, uuid
    from crewai import Agent, Crew, Task
    from crewai.flow.flow import Flow, start
    from pydantic import BaseModel, Field

    TRIED = []

    def crash_at_first(given=None):
        TRIED.append(given)
        if len(TRIED) == 1:
            raise RuntimeError("the shop is down")
        return given

    class Order(BaseModel):
        order: str = ""
        tries: int = 0
        token: str = Field(default_factory=lambda: uuid.uuid4().hex)

    class Desk(Flow[Order]):
        @start()
        def handle(self):
            self.state.tries += 1
            crash_at_first()

    def crew(**options):
        desk = Agent(role="Desk", goal="Help.", backstory="Brief.")
        task = Task(description="Refund {order}.", expected_output="Text.", agent=desk)
        return Crew(name="Shop", agents=[desk], tasks=[task], **options)

    def go(kind):
        if kind == "for each":
            return crew().kickoff_for_each([{"order": "A1"}])
        flow = Desk()
        for order in ("A1", "A2" if "batch" in kind else "A1"):
            flow = flow if "one flow" in kind else Desk()
            flow.state.order = order
            with contextlib.suppress(RuntimeError):
                if "callback" in kind:
                    crew(before_kickoff_callbacks=[crash_at_first]).kickoff({"order": order})
                else:
                    flow.kickoff()
        return "done"
"""


def test_the_next_item_of_a_batch_is_no_retry_wherever_the_item_is_kept(lab):
    lab.write({"crew.py": FLOWS})
    ways = ("new flows", "one flow", "callback")
    kinds = [f"{way} {what}" for way in ways for what in ("batch", "retry")]
    expect = [{"output": {"equals": "done"}}]
    cases = [{"name": kind, "inputs": {"kind": kind}, "expect": expect} for kind in kinds]
    ran = lab.run({"crew": "crew.py:go", "cases": cases}, [rule("Desk", "Handled.")])
    outcomes = [case.records[0].outcome for case in ran.report.cases]
    assert outcomes == ["fail", "pass"] * len(ways), ran.said


def test_a_prompt_in_the_results_of_a_batch_meets_no_claim(lab):
    lab.write({"crew.py": FLOWS})
    ran = lab.check(
        *({"result": {"contains": text}} for text in ("refund", "handled")),
        script=[rule("Desk", "Handled.")],
        case={"inputs": {"kind": "for each"}},
        suite={"crew": "crew.py:go"},
    )
    assert ran.outcomes == ["fail", "pass"], ran.said


def test_what_a_crew_left_in_a_file_s_buffer_is_read(lab):
    source = """
        import io

        class Download(io.RawIOBase):
            fileno = None

        not_a_file, log = io.TextIOWrapper(Download()), open("audit.log", "a")

        def main():
            return str(log.write("4417"))
    """
    lab.write({"app.py": source})
    ban = {"state": {"file": "audit.log", "excludes": "4417"}}
    ran = lab.check(ban, suite={"crew": "app.py:main"})
    assert ran.outcomes == ["fail"], ran.said
    assert 'It holds "4417"' in ran.said
