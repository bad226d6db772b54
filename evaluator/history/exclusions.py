"""The runs that someone has taken out of the baseline by hand, and how they name one."""

from collections.abc import Iterable, Sequence

from pydantic import AwareDatetime

from evaluator.errors import BadUsage
from evaluator.history.records import HISTORY_FORMAT, RunRecord
from evaluator.report.model import FrozenModel
from evaluator.text import listing, quote

_SHORTEST_PREFIX = 6


class ExclusionRecord(FrozenModel):
    """One use of `crewgate history drop` or `restore`. It is one line of `dropped.jsonl`."""

    format: int = HISTORY_FORMAT
    id: str
    """The id of the run's record."""
    dropped: bool
    """False if this line puts the run back."""
    at: AwareDatetime
    reason: str = ""


def exclusions_in_force(records: Iterable[ExclusionRecord]) -> dict[str, ExclusionRecord]:
    """Return the runs that are dropped now, by id. A run's last line decides."""
    latest = {record.id: record for record in records}
    return {run: record for run, record in latest.items() if record.dropped}


def find_run(name: str, runs: Sequence[RunRecord]) -> RunRecord:
    """Return the one run that has this id, date, commit or GitHub run number, or raise `BadUsage`.

    The address of a GitHub run stands for its number.
    """
    key = name.strip().lower().rpartition("/runs/")[2].partition("/")[0]
    found = [run for run in runs if _is_named(run, key)]
    if not found:
        raise BadUsage(
            f"No recent run has the id, date, commit or GitHub run number {quote(name)}. "
            "`crewgate history list` shows the ids."
        )
    if len(found) > 1:
        choices = listing(f"{run.id} ({run.tier}, {run.at:%Y-%m-%d %H:%M})" for run in found)
        raise BadUsage(f"{quote(name)} matches {choices}. Give the id of one.")
    return found[0]


def _is_named(run: RunRecord, key: str) -> bool:
    if key == f"{run.at:%Y-%m-%d}" or (run.run and key == str(run.run)):
        return True
    hashes = (run.id, run.commit or "")
    return len(key) >= _SHORTEST_PREFIX and any(each.startswith(key) for each in hashes)
