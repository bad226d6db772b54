"""Words the list of things to do that `crewgate init` prints after it has written the suite."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluator.options import RunOptions
from evaluator.project.entry_points import relative
from evaluator.project.frameworks import CREWAI
from evaluator.project.side_effects import SideEffect
from evaluator.starter.suite import TODO, SuiteDraft
from evaluator.starter.workflow import secret_names
from evaluator.text import listing


def next_steps(draft: SuiteDraft, config: Path, *, is_new: bool) -> Iterator[str]:
    """Yield the steps in the order to take them: rehearse, edit the suite, and run for real."""
    flag = "" if config == RunOptions.config else f" -c {shlex.quote(str(config))}"
    if is_new:
        yield from filter(None, [draft.sandbox.problem])
        if release := draft.sandbox.written_for_crewai:
            yield (
                f"The project pins CrewAI {release}, and crewgate supports {CREWAI.oldest} and "
                f"later. So `sandbox.written_for_crewai` runs the code on {CREWAI.oldest}."
            )
        yield from _about_entry_point(draft)
    yield f"See that it builds and starts, with no key: crewgate run --rehearse{flag}"
    if is_new:
        yield from _edits(draft, config)
    if missing := listing(draft.environment.missing):
        yield f"Set {missing} in your shell, or in a .env file beside the suite."
    yield f"Run it on the real model: crewgate run{flag}"
    if names := secret_names(draft.environment):
        commands = "".join(f"\n  gh secret set {name}" for name in names)
        yield f"Give the repository its secrets:{commands}"


def _about_entry_point(draft: SuiteDraft) -> Iterator[str]:
    review = draft.review
    if launcher := draft.launcher:
        effects = _calls(launcher.review.own_effects, draft.folder)
        why = f"calls {effects}" if effects else "needs a web page or request"
        yield (
            f"The suite starts {draft.crew} instead of {launcher.crew}, which {why}. "
            f"To test that too, write `crew: {launcher.crew}`."
        )
    others = listing((f"`{each.crew_key_from(draft.folder)}`" for each in review.beneath), "or", 5)
    if draft.outline.draws_page:
        advice = "name the whole Streamlit script, or a function that starts the crew without it,"
        yield (
            f"{draft.crew} is part of a web page, which a trial does not draw. If it needs the "
            f"page, {f'name {others}' if others else advice} under `crew`."
        )
    if effects := _calls(review.all_effects, draft.folder):
        avoid = f" Or name {others} under `crew`." if others and review.own_effects else ""
        yield (
            f"Warning: {draft.crew} calls {effects}, for real, in any trial that gets there. "
            "A stub replaces only tools, so point it at a test system, or set `network: false`."
            + avoid
        )


def _calls(effects: Iterable[SideEffect], folder: Path) -> str:
    places = (
        f"`{each.call}` ({relative(each.file, folder)}, line {each.line})" for each in effects
    )
    return listing(places, most=3)


def _edits(draft: SuiteDraft, config: Path) -> Iterator[str]:
    if draft.sandbox.additions:
        yield "The project needs more than it installs. Check what was added under `sandbox`."
    if keys := listing(f"`{key}`" for key in draft.keys_to_fill_in):
        yield f"Replace each {TODO} under {keys} in {config}."
    if unset := listing(draft.environment.unset):
        yield f"The crew reads {unset}. List any that it needs under `env`."
    if any(member.kind == "tool" for member in draft.project.members):
        yield "Tools run for real. Under `tools`, stub any that costs money or changes something."
