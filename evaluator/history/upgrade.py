"""Matches results that were stored under a case's earlier fingerprints to the case as it is now.

Fingerprints in format 1 could include the case's tags, which say nothing about what a trial does.
"""

import dataclasses
from collections.abc import Mapping

from evaluator.history.archive import History
from evaluator.history.records import RunRecord
from evaluator.report.model import CaseOutline


def with_current_fingerprints(past: History, outlines: Mapping[str, CaseOutline]) -> History:
    """Return the history with today's fingerprint in place of each equivalent earlier one."""
    current = {
        (name, definition): outline.definition
        for name, outline in outlines.items()
        if outline.earlier_fingerprints
        for definition in outline.definitions
    }
    if not current:
        return past
    return dataclasses.replace(past, runs=[_renamed(run, current) for run in past.runs])


def _renamed(run: RunRecord, current: Mapping[tuple[str, str], str]) -> RunRecord:
    renamed = {
        name: case.model_copy(update={"definition": current[name, case.definition]})
        for name, case in run.cases.items()
        if (name, case.definition) in current
    }
    return run.model_copy(update={"cases": run.cases | renamed})
