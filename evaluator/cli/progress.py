"""Shows a run's progress on standard error: as a bar in a terminal, and as lines elsewhere."""

import contextlib
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars

from evaluator.plan import Plan
from evaluator.report.model import TrialRecord
from evaluator.report.terminal import MARKS, plain_text
from evaluator.run.case_progress import CaseProgress
from evaluator.run.progress import ProgressListener
from evaluator.run.setup import redactor_for
from evaluator.text import clip, count

_QUIET_SECONDS = 30


@contextlib.contextmanager
def display(plan: Plan) -> Iterator[ProgressListener]:
    """Yield the listener that suits where standard error goes."""
    console = Console(stderr=True, soft_wrap=True, highlight=False)
    if os.environ.get("CI") or not sys.stderr.isatty():
        yield _LineProgress(console, plan)
        return
    columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Bars(*columns, console=console, transient=True) as bars:
        yield _BarProgress(bars, plan)


def line_display(plan: Plan) -> ProgressListener:
    """Return a listener that only prints lines, for a command that decides no cases."""
    return _LineProgress(Console(stderr=True, soft_wrap=True, highlight=False), plan)


class _LineProgress(ProgressListener):
    """Prints a line for each decided case, and the totals whenever it has been quiet a while."""

    def __init__(self, console: Console, plan: Plan) -> None:
        self._console = console
        self._redactor = redactor_for(plan)
        self._cases, self._decided = len(plan.selected), 0
        self._outcomes: Counter[str] = Counter()
        self._last_line = time.monotonic()

    def say(self, line: str) -> None:
        self._console.print(plain_text(line, "dim"))

    def trial_finished(self, case: CaseProgress, record: TrialRecord) -> None:
        self._outcomes[record.outcome] += 1
        self._refresh()

    def case_decided(self, case: CaseProgress) -> None:
        self._decided += 1
        verdict, reason = case.verdict()
        name = clip(self._redactor.text(case.planned.case.name), 100)
        self._console.print(
            plain_text(*MARKS[verdict]), plain_text(f"{name}:"), plain_text(reason, "dim")
        )
        self._last_line = time.monotonic()
        self._refresh()

    def _refresh(self) -> None:
        if time.monotonic() - self._last_line > _QUIET_SECONDS:
            self._last_line = time.monotonic()
            self.say(self._status())

    def _status(self) -> str:
        outcomes = self._outcomes
        parts = [f"{self._decided} of {count(self._cases, 'case')} decided"]
        parts.append(f"{count(outcomes['pass'], 'trial')} passed")
        parts += [f"{outcomes['fail']} failed"] if outcomes["fail"] else []
        parts += [f"{outcomes['error']} not graded"] if outcomes["error"] else []
        return " · ".join(parts)


class _BarProgress(_LineProgress):
    """Keeps a progress bar with the totals below the lines."""

    def __init__(self, bars: Bars, plan: Plan) -> None:
        super().__init__(bars.console, plan)
        self._bars, self._bar = bars, bars.add_task(self._status(), total=None)

    def _refresh(self) -> None:
        status = self._status()
        self._bars.update(self._bar, total=self._cases, completed=self._decided, description=status)
