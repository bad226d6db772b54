"""Prints one trial as a tree in the terminal, for `crewgate show`."""

import json
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from evaluator.checks.request_spans import summarise_request
from evaluator.report.model import TrialRecord
from evaluator.report.terminal.console import MARKS, plain_text
from evaluator.text import clip, count
from evaluator.trace import Span, Trace

_COLOURS = {"agent": "bold cyan", "handoff": "bold magenta", "tool": "bold blue", "model": "dim"}
_STATUS_COLOURS = {"cached": "yellow", "stubbed": "yellow", "unfinished": "yellow"}


def print_trial(trace: Trace, record: TrialRecord | None, *, full: bool) -> None:
    """Print a trace, then its checks if `record` is given. With `full`, no text is shortened."""
    console = Console(highlight=False)
    tree = Tree(plain_text(f"{trace.case} · trial {trace.trial} · {trace.seconds:.1f} s", "bold"))
    if trace.inputs:
        tree.add(_field("inputs", trace.inputs, full))
    _add_children(tree, trace, None, full)
    for label, value in (("answer", trace.output), ("result", trace.result)):
        if value is not None:
            tree.add(_field(label, value, full))
    console.print(tree)
    remarks = (trace.reason, trace.fault, trace.refusal, *trace.notes)
    failures = (notice.message for notice in trace.notices)
    unseen = (f"Not observed: {s.reason}" for s in trace.blind_spots if s.reason != trace.reason)
    for line in filter(None, dict.fromkeys((*remarks, *failures, *unseen))):
        console.print(plain_text(line, "yellow"))
    if trace.raised:
        console.print(plain_text(trace.raised.traceback.rstrip(), "dim"))
    if trace.log and (full or trace.ending != "finished"):
        console.print(plain_text(f"\nThe crew printed:\n{trace.log.rstrip()}", "dim"))
    if record:
        console.print()
        for check in record.checks:
            where = f" (line {check.line})" if check.line else ""
            name = plain_text(f"{check.check}{where}", "bold")
            console.print(plain_text(*MARKS[check.outcome]), name, plain_text(check.message))


def _add_children(tree: Tree, trace: Trace, parent: Span | None, full: bool) -> None:
    for span in trace.children(parent):
        branch = tree.add(Text("\n").join([_title(span), *_details(span, full)]))
        _add_children(branch, trace, span, full)


def _title(span: Span) -> Text:
    name = f"to {span.name}" if span.kind == "handoff" else span.name
    title = plain_text(f"{span.kind} {clip(name, 80)}", _COLOURS.get(span.kind, ""))
    if span.status != "ok":
        title += plain_text(f" {span.status}", _STATUS_COLOURS.get(span.status, "red"))
    figures = [] if span.end is None else [f"{span.end - span.start:.2f} s"]
    figures += [count(span.usage.tokens, "token")] if span.usage else []
    figures += [f"ran {span.runs} times"] if span.runs > 1 else []
    return title + plain_text("".join(f" · {figure}" for figure in figures), "not bold dim")


def _details(span: Span, full: bool) -> Iterator[Text]:
    exchange = span.kind in ("turn", "handoff", "tool", "retrieval")
    if span.kind == "request" and not full:
        yield plain_text(clip(summarise_request(span)))
    if span.requested is not None:
        yield _field("asked for", span.requested, full)
    if span.input is not None and (full or exchange):
        yield _field("in", span.input, full)
    if span.output is not None and (full or exchange or span.kind == "agent"):
        yield _field("out", span.output, full)
    if span.error and span.error != span.output:
        yield _field("error", span.error, full)


def _field(label: str, value: object, full: bool) -> Text:
    indent = 1 if full else None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    return Text.assemble((f"{label}: ", "dim"), plain_text(text if full else clip(text)))
