"""Plans a control run: the same cases, on the commit that a change is based on."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.plan.making import make_plan
from evaluator.plan.model import Plan, PlannedCase
from evaluator.project.base_commit import BaseCheckout, BaseReference, check_out_base
from evaluator.project.files import project_files
from evaluator.sandbox.choose import find_interpreter
from evaluator.sandbox.installed import installed_folders

_JOB_FOLDERS = (".github/workflows", ".github/actions", ".circleci", ".buildkite")
_JOB_FILES = (".env", ".gitlab-ci.yml", "*-pipelines.yml", "Jenkinsfile")
_DEPENDENCY_FILES = ("pyproject.toml", "*.lock", "*requirements*.txt", "requirements/*", "setup.*")


@dataclass(frozen=True, kw_only=True)
class ControlPlan:
    """The base commit's own plan, made from its own suite and project."""

    commit: str
    plan: Plan
    twins: dict[int, PlannedCase]
    """The base commit's version of each case that the change left the same, by the case's index."""


def plan_control(plan: Plan, base: BaseReference, folder: Path) -> ControlPlan:
    """Write the base commit into `folder` and plan its run.

    Raises CannotEvaluate, with the reason, if it could not be a fair control for this change.
    """
    options, root = plan.options, plan.project.root
    ours = filter(None, (options.out, options.recordings, options.history))
    try:
        checkout = check_out_base(base, root, project_files(root, exclude=ours), folder)
        config = checkout.path_of(plan.suite.path)
    except (OSError, ValueError) as error:
        raise CannotEvaluate(f"The base commit could not be copied: {error}.") from None
    if why := _why_unfair(plan, checkout):
        raise CannotEvaluate(why)
    options = dataclasses.replace(options, config=config, tier=plan.tier_name, shard=None)
    try:
        theirs = make_plan(options, plan.environ, commit=checkout.commit)
    except BadUsage as error:
        first = str(error).partition("\n")[0].replace(f"{checkout.folder}/", "")
        raise CannotEvaluate(f"The base commit's suite cannot be run: {first}") from None
    if theirs.suite.settings.judge != plan.suite.settings.judge:
        raise CannotEvaluate("The change edits `judge`, and the new judge would grade both.")
    by_identity = {_identity(theirs, each): each for each in theirs.selected}
    twins = {
        each.index: twin
        for each in plan.selected
        if (twin := by_identity.get(_identity(plan, each)))
    }
    return ControlPlan(commit=checkout.commit, plan=theirs, twins=twins)


def _identity(plan: Plan, planned: PlannedCase) -> tuple[str, ...]:
    outline = plan.outlines[planned.index]
    return planned.case.name, outline.definition, *outline.checks_in(plan.tier_name)


def _why_unfair(plan: Plan, checkout: BaseCheckout) -> str | None:
    """Name a part of the change that the control would share, and so could wrongly excuse."""
    changed = [PurePosixPath(name) for name in sorted(checkout.changed_files)]
    if not changed:
        return f"No file that git tracks differs from {checkout.commit[:7]}."
    if checkout.changes_a_submodule:
        return "The change moves a submodule, which the base commit would have to share."
    if edited := next(filter(_sets_up_the_job, changed), None):
        return f"The change edits {edited}, and the base commit would run under that edit too."
    if python := plan.options.python:
        folders = _installed_outside_the_copy(python, plan, checkout.repository)
        for path in changed:
            if any(map(path.match, _DEPENDENCY_FILES)) or any(map(path.is_relative_to, folders)):
                return (
                    f"The change edits {path}, and with `python` both would run in one environment."
                )
    return None


def _sets_up_the_job(path: PurePosixPath) -> bool:
    return any(map(path.is_relative_to, _JOB_FOLDERS)) or any(map(path.match, _JOB_FILES))


def _installed_outside_the_copy(python: str, plan: Plan, repository: Path) -> list[Path]:
    """Return the repository's folders that a trial imports from the user's own checkout.

    A trial's copy of the project comes first on its path, so the project itself is not among them.
    """
    root, home = plan.project.root.resolve(), plan.project.home.resolve()
    folders = installed_folders(find_interpreter(python, plan.environ)) - {root, home, home / "src"}
    return [each.relative_to(repository) for each in folders if each.is_relative_to(repository)]
