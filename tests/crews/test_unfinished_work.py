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
