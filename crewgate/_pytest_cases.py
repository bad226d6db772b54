"""Gives pytest one test for each case of a suite, and runs the selected cases' trials together."""

import dataclasses
import glob
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from crewgate._running import (
    RunResult,
    describe_case,
    describe_run,
    parse_options,
    plan_for,
    run_plan,
)
from evaluator.errors import CannotEvaluate, CrewgateError
from evaluator.plan import Plan
from evaluator.plan.model import PlannedCase
from evaluator.run.setup import redactor_for
from evaluator.text import escape_for_log


class SuitePlugin:
    """Adds a suite's cases to the tests that pytest has collected."""

    def __init__(self, config: pytest.Config) -> None:
        if config.getoption("dist", "no") != "no":
            raise pytest.UsageError(
                "--crewgate already runs trials in parallel, and each xdist worker would run them "
                "all again. Add `-n 0`."
            )
        config.addinivalue_line("markers", "crewgate: a case of a crewgate suite")
        suites = [f"--config={suite}" for suite in config.getoption("crewgate")]
        try:
            options = parse_options(suites, config.getoption("crewgate_flags"))
            self._plan = plan_for(options)
        except CrewgateError as error:
            raise pytest.UsageError(escape_for_log(str(error))) from None
        if not self._plan.selected:
            raise pytest.UsageError(
                f"No case of {options.config} runs in the {self._plan.tier_name} tier with these "
                "flags. Change --crewgate-flags."
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """Add the cases before any other plugin's hook, so that `-k` and `-m` select among them."""
        path = Path(self._plan.suite.path).absolute()
        suite = SuiteFile.from_parent(session, path=path, nodeid=path.name, plan=self._plan)
        items[:0] = session.genitems(suite)
        yield
        left_out = [test.planned.skipped for test in items if isinstance(test, CaseTest)]
        if items and len(left_out) == len(items) and all(left_out):
            raise pytest.UsageError(
                f"No selected case would run, so nothing would be tested. {left_out[0]} "
                "Change -k or --crewgate-flags."
            )


class SuiteFile(pytest.File):
    """A suite. Its trials all run when the first of its tests asks for the result."""

    def __init__(self, *, plan: Plan, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plan = plan
        self._result: RunResult | CrewgateError | None = None

    def collect(self) -> Iterator["CaseTest"]:
        redactor = redactor_for(self._plan)  # The report knows a case by its redacted name.
        for planned in self._plan.cases:
            yield CaseTest.from_parent(
                self, name=redactor.text(planned.case.name), planned=planned, suite=self
            )

    def result(self) -> RunResult | CrewgateError:
        """Run the selected cases once only, even if that raises, since trials cost money."""
        if self._result is None:
            self._result = CannotEvaluate("The run broke off. The first case's error says why.")
            self._result = self._run()
        return self._result

    def _run(self) -> RunResult | CrewgateError:
        tests = (item for item in self.session.items if isinstance(item, CaseTest))
        names = [test.planned.case.name for test in tests if not test.planned.skipped]
        plan = self._plan
        try:
            if len(names) < len(plan.selected):
                chosen = tuple(map(glob.escape, names))
                plan = plan_for(dataclasses.replace(plan.options, case=chosen))
            return run_plan(plan)
        except CrewgateError as error:
            return error


class CaseTest(pytest.Item):
    """One case. It passes only if the gate passed it."""

    def __init__(self, *, planned: PlannedCase, suite: SuiteFile, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.planned, self._suite = planned, suite
        self.add_marker("crewgate")
        self.extra_keyword_matches.update(planned.case.settings.tags)
        if planned.skipped:
            self.add_marker(pytest.mark.skip(reason=planned.skipped))

    def setup(self) -> None:
        """Report a case that could not be evaluated, which pytest then counts as an error."""
        if self.config.getoption("setuponly", False):  # As with --setup-plan, no test will run.
            return
        result = self._suite.result()
        if isinstance(result, CrewgateError):
            pytest.fail(escape_for_log(str(result)), pytrace=False)
        report = result.report
        self._case = next((case for case in report.cases if case.name == self.name), None)
        self._evidence = describe_case(self._case, result.folder) if self._case else ""
        no_case_is_to_blame = not (result.passed or any(case.blocking for case in report.cases))
        if (
            not self._case
            or self._case.verdict == "skipped"
            or (self._case.verdict == "error" and self._case.blocking)
            or no_case_is_to_blame
        ):
            pytest.fail(f"{self._evidence}\n{describe_run(report)}".strip(), pytrace=False)

    def runtest(self) -> None:
        assert self._case
        if self._case.blocking:
            pytest.fail(self._evidence, pytrace=False)
        if self._case.verdict != "pass":
            # With --runxfail, a call of `pytest.xfail` would return, and the test would pass.
            raise pytest.xfail.Exception(self._evidence)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.planned.case.line - 1, self.name
