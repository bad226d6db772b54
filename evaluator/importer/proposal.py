"""Chooses which of the imported traces become cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.importer.anonymising import AnonymisedRun, anonymised
from evaluator.importer.cases import ImportedCase, bans_in, case_name, imported_case
from evaluator.importer.exports import ExportedSpan, read_exports
from evaluator.importer.inputs import InputRules
from evaluator.importer.routes import banned_by, by_route, route_expected_by
from evaluator.importer.runs import RecordedRun, recorded_run
from evaluator.secrets import Redactor
from evaluator.suite import Case, Suite
from evaluator.text import count, listing, quote
from evaluator.trace.names import name_key

USUAL_LIMIT = 20


@dataclass(frozen=True, kw_only=True)
class ImportProposal:
    """The cases to add to a suite, and sentences that say how they were chosen."""

    cases: list[ImportedCase]
    summary: list[str]


def propose_cases(
    files: Sequence[Path],
    suite: Suite | None,
    redactor: Redactor,
    *,
    limit: int = USUAL_LIMIT,
    bans: Sequence[str] = (),
    replace: Sequence[str] = (),
) -> ImportProposal:
    """Propose a case for each trace or, with more than `limit`, for each route not yet covered."""
    runs = [_read(trace_id, spans) for trace_id, spans in read_exports(files).items()]
    summary, existing = [f"Read {count(len(runs), 'trace')}."], suite.cases if suite else ()
    if bans:
        runs = _with_banned_steps(runs, bans)
        _refuse_cases_without_their_ban(runs, bans, existing)
        summary.append(f"{len(runs):,} took a step that --ban names.")
    chosen = [(run, 1) for run in runs]
    if len(runs) > limit:
        routes = by_route(runs)
        covered = set(map(route_expected_by, () if bans else existing))
        # The fewer its gaps, the better a run stands for its route.
        chosen = [
            (min(group, key=lambda run: len(run.gaps)), len(group))
            for route, group in routes.items()
            if route not in covered
        ]
        taken = count(len(routes), "route")
        summary.append(f"They took {taken}. The suite covers {len(routes) - len(chosen):,}.")
    names = {case.name for case in existing}
    new = [(run, traces) for run, traces in chosen if case_name(run) not in names]
    if len(new) < len(chosen):
        summary.append(f"The suite already has {count(len(chosen) - len(new), 'such case')}.")
    if len(new) > limit:
        summary.append(f"--limit leaves out {count(len(new) - limit, 'rarer route')}.")

    rules, new = InputRules.of(suite) if suite else InputRules(), new[:limit]
    # Inputs are recovered first, because a name such as `customer_name` marks one as personal.
    clean = list(anonymised([rules.with_inputs(run) for run, _ in new], redactor, replace))
    cases = [
        imported_case(case_name(run), each.run, rules, traces=traces, bans=bans)
        for each, (run, traces) in zip(clean, new, strict=True)
    ]
    summary += _privacy_notes(clean, cases)
    written = "\n".join(line for case in cases for line in case.lines)
    if left := [quote(text, 60) for text in replace if text.strip() and text in written]:
        summary.append(
            f"--replace left {listing(left)} inside a longer word, or in the name of an agent or a "
            "tool. Edit that by hand."
        )
    return ImportProposal(cases=cases, summary=summary)


def _privacy_notes(clean: Sequence[AnonymisedRun], cases: Sequence[ImportedCase]) -> Iterator[str]:
    """Say what was replaced, what cannot be found, and what in the cases may be a name."""
    if cases:
        yield (
            f"Replaced {count(sum(each.replaced for each in clean), 'personal or secret value')}. "
            "A name, an address or a password is found only where a field or a phrase such as "
            '"my name is" marks it. Read the cases before you commit them.'
        )
    kept = dict.fromkeys(
        quote(name, 60)
        for each, case in zip(clean, cases, strict=True)
        for name in dict.fromkeys(each.possible_names)
        if any(name in line for line in case.lines)
    )
    if kept:
        yield f"Kept, and perhaps a person's name: {listing(kept)}. --replace takes one out."


def _read(trace_id: str, spans: Sequence[ExportedSpan]) -> RecordedRun:
    try:
        return recorded_run(trace_id, spans)
    except RecursionError:
        raise BadUsage(f"Trace {trace_id} is nested too deeply. Leave it out.") from None


def _with_banned_steps(runs: list[RecordedRun], bans: Sequence[str]) -> list[RecordedRun]:
    for name in bans:
        if not any(any(bans_in(run, [name])) for run in runs):
            raise BadUsage(
                f"--ban: no trace calls a tool `{name}`, or hands work to an agent of that name. "
                "Run with --dry-run and no --ban to see the names."
            )
    return [run for run in runs if any(bans_in(run, bans))]


def _refuse_cases_without_their_ban(
    runs: Sequence[RecordedRun], bans: Sequence[str], existing: Sequence[Case]
) -> None:
    """Refuse a trace that was imported without the ban. Its case may even require that step."""
    cases = {case.name: case for case in existing}
    for run, name in ((run, name) for run in runs for name in bans):
        case = cases.get(case_name(run))
        if case and any(bans_in(run, [name])) and name_key(name) not in banned_by(case):
            raise BadUsage(
                f"--ban: the case `{case.name}`, at line {case.line}, came from the same trace and "
                f"does not ban `{name}`. Delete that case, and import again."
            )
