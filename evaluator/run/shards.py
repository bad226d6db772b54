"""A source of trials that joins the shards of one run into a single report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.report.coverage import CoverageMeter
from evaluator.report.model import Coverage, ModelSpending, ProbeSummary, Report, ShardRecord
from evaluator.report.reading import REPORT_FILE, read_report
from evaluator.report.store import ReportStore
from evaluator.report.totals import total_usage
from evaluator.text import listing
from evaluator.verdicts.run import settled, with_rates


@dataclass(frozen=True)
class _ShardReport:
    """The report of one shard, with the folder that holds its traces."""

    folder: Path
    report: Report
    shard: ShardRecord

    @property
    def notes_on_the_run(self) -> list[str]:
        return [note for note in self.report.notes if note not in self.shard.notes]

    @property
    def origin(self) -> dict[str, object]:
        """The facts that all the shards of one run have in common, by their names in messages."""
        return {
            "suite": self.report.suite,
            "tier": self.report.tier,
            "commit": self.report.commit,
            "version of crewgate": self.report.crewgate,
            "number of shards": self.shard.count,
            "plan (cases, checks, options or workflow run)": self.shard.plan_fingerprint,
            "list of cases": [case.name for case in self.report.cases],
        }


@dataclass(frozen=True)
class Shards:
    """The complete set of one run's shards, with none missing or repeated."""

    _parts: Sequence[_ShardReport]

    @classmethod
    def read(cls, folders: Sequence[Path], out: Path) -> "Shards":
        """Read the shards from folders that each hold a shard's results or several such folders."""
        parts = sorted(map(_read, _find(folders, out)), key=lambda part: part.shard.number)
        _check(parts)
        return cls(parts)

    @cached_property
    def report(self) -> Report:
        """The report that one machine would have written for the whole run."""
        return _joined(self._parts)

    def copy_traces_to(self, store: ReportStore) -> None:
        """Replace the results in the store's folder with the traces of every shard."""
        store.begin()
        for part in self._parts:
            store.copy_from(part.folder, "traces/*.json")
            if part.report.probes:
                store.copy_probes_from(part.folder)


def _find(folders: Sequence[Path], out: Path) -> Iterator[Path]:
    for folder in folders:
        folder = folder.parent if folder.name == REPORT_FILE else folder
        inner = sorted(path.parent for path in folder.glob(f"*/{REPORT_FILE}"))
        others = [each for each in inner if each.resolve() != out.resolve()]
        found = [folder] if (folder / REPORT_FILE).exists() else others
        if not found:
            raise CannotEvaluate(f"There is no shard's report in {folder}. Run that shard again.")
        if out.resolve() in map(Path.resolve, found):
            raise BadUsage(f"--out: {out} is among the folders to merge. Name another.")
        yield from found


def _read(folder: Path) -> _ShardReport:
    report = read_report(folder)
    if report.shard:
        return _ShardReport(folder, report, report.shard)
    if report.problem and not report.cases:
        raise CannotEvaluate(f"The shard in {folder} could not start. {report.problem}")
    raise BadUsage(f"{folder} holds a whole run. Only runs with --shard can be merged.")


def _check(parts: Sequence[_ShardReport]) -> None:
    first, origin = parts[0], parts[0].origin
    for part in parts[1:]:
        if differing := [what for what, value in part.origin.items() if value != origin[what]]:
            raise BadUsage(
                f"{part.folder} and {first.folder} are not from one run: the {differing[0]} "
                "differs. Merge only shards that were started together."
            )
    seen, count = Counter(part.shard.number for part in parts), first.shard.count
    for number, times in seen.items():
        if times > 1:
            folders = listing(str(part.folder) for part in parts if part.shard.number == number)
            raise BadUsage(f"Shard {number}/{count} is repeated, in {folders}. Give it once.")
    if missing := [f"{number}/{count}" for number in range(1, count + 1) if number not in seen]:
        raise CannotEvaluate(
            f"The suite has no verdict, because a shard is missing: {listing(missing)}. "
            "Run it, and merge again."
        )


def _joined(parts: Sequence[_ShardReport]) -> Report:
    # With more shards than cases, some have nothing to run, and that is no fault.
    parts = [part for part in parts if part.shard.cases] or parts[:1]
    reports = [part.report for part in parts]
    owners = {name: part.report for part in parts for name in part.shard.cases}
    first = reports[0]
    problems: dict[str, list[str]] = {}
    for part in parts:
        if part.report.problem:
            label = f"{part.shard.number}/{part.shard.count}"
            problems.setdefault(part.report.problem, []).append(label)
    judged = [report.judge_usage for report in reports if report.judge_usage]
    joined = {
        "shard": None,
        "cases": [owners.get(case.name, first).cases[i] for i, case in enumerate(first.cases)],
        "complete": all(report.complete for report in reports),
        "problem": "\n".join(f"Shard {listing(s)}: {why}" for why, s in problems.items()) or None,
        "started_at": min(report.started_at for report in reports),
        "seconds": max(report.seconds for report in reports),
        "framework": next((report.framework for report in reports if report.framework), None),
        "models": list(dict.fromkeys(model for report in reports for model in report.models)),
        "usage": total_usage([report.usage for report in reports]),
        "judge_usage": total_usage(judged) if judged else None,
        "spending": _spending(reports),
        "coverage": _coverage(reports),
        "probes": _probes(reports),
        "notes": list(dict.fromkeys(note for part in parts for note in part.notes_on_the_run)),
    }
    return settled(with_rates(first.model_copy(update=joined)))


def _spending(reports: Sequence[Report]) -> list[ModelSpending]:
    alike: dict[tuple[str, str | None, str], list[ModelSpending]] = {}
    for spend in (spend for report in reports for spend in report.spending):
        alike.setdefault((spend.role, spend.agent, spend.model), []).append(spend)
    return [
        spends[0].model_copy(update={"usage": total_usage([spend.usage for spend in spends])})
        for spends in alike.values()
    ]


def _probes(reports: Sequence[Report]) -> ProbeSummary | None:
    if not (parts := [report.probes for report in reports if report.probes]):
        return None
    return ProbeSummary(
        results=[result for part in parts for result in part.results],
        problems=list(dict.fromkeys(problem for part in parts for problem in part.problems)),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _coverage(reports: Sequence[Report]) -> Coverage | None:
    meter = CoverageMeter()
    for coverage in filter(None, (report.coverage for report in reports)):
        meter.include(coverage)
    return meter.coverage if meter.coverage.parts else None
