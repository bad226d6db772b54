"""Reads what GitHub tells a job about itself and about the event that started it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import AliasPath, BaseModel, Field

from evaluator.errors import BadUsage
from evaluator.plan import LABEL_PREFIX


class _PullRequestLabel(BaseModel):
    """A label in an event's payload."""

    name: str


class _PullRequest(BaseModel):
    """The pull request in an event's payload."""

    number: int
    head: str = Field(validation_alias=AliasPath("head", "sha"))
    base: str | None = Field(default=None, validation_alias=AliasPath("base", "sha"))
    head_repository: str | None = Field(
        default=None, validation_alias=AliasPath("head", "repo", "full_name")
    )
    labels: list[_PullRequestLabel] = []


class _EventPayload(BaseModel):
    """The fields that crewgate needs from the file at `GITHUB_EVENT_PATH`."""

    pull_request: _PullRequest | None = None
    label: _PullRequestLabel | None = None
    merge_group_base: str | None = Field(
        default=None, validation_alias=AliasPath("merge_group", "base_sha")
    )
    default_branch: str | None = Field(
        default=None, validation_alias=AliasPath("repository", "default_branch")
    )


@dataclass(frozen=True, kw_only=True)
class GitHubJob:
    """The GitHub Actions job that crewgate is running in, and the event that started it."""

    environ: Mapping[str, str] = field(repr=False)
    event: str
    repository: str
    api_url: str
    server_url: str
    run_id: int
    attempt: int
    run_url: str
    commit: str | None
    """The commit under test. On a pull request this is the head, not the merge commit."""
    base_commit: str | None = None
    """The commit that a pull request or a merge group is based on."""
    default_branch: str | None = None
    pull_request: int | None = None
    from_fork: bool = False
    labels: tuple[str, ...] = ()
    changed_label: str | None = None
    """The label that was added or removed, if that is what started the job."""

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> "GitHubJob":
        if not environ.get("GITHUB_EVENT_NAME"):
            raise BadUsage(
                "GITHUB_EVENT_NAME is not set, so this is not a GitHub Actions job. "
                "Use `crewgate run` anywhere else."
            )
        event = _read_event(environ.get("GITHUB_EVENT_PATH"))
        pull = event.pull_request
        repository = environ.get("GITHUB_REPOSITORY", "")
        server = environ.get("GITHUB_SERVER_URL") or "https://github.com"
        run_id = _number(environ, "GITHUB_RUN_ID")
        # A schedule runs only on the default branch, and its event may not name the repository.
        nightly = environ["GITHUB_EVENT_NAME"] == "schedule"
        return cls(
            environ=environ,
            event=environ["GITHUB_EVENT_NAME"],
            repository=repository,
            api_url=environ.get("GITHUB_API_URL") or "https://api.github.com",
            server_url=server,
            run_id=run_id,
            attempt=_number(environ, "GITHUB_RUN_ATTEMPT"),
            run_url=f"{server}/{repository}/actions/runs/{run_id}",
            commit=pull.head if pull else environ.get("GITHUB_SHA"),
            base_commit=pull.base if pull else event.merge_group_base,
            default_branch=environ.get("GITHUB_REF_NAME") if nightly else event.default_branch,
            pull_request=pull.number if pull else None,
            from_fork=pull is not None and pull.head_repository != repository,
            labels=tuple(label.name for label in pull.labels) if pull else (),
            changed_label=event.label.name if pull and event.label else None,
        )

    @property
    def on_default_branch(self) -> bool:
        """Whether the job can be trusted to be running the default branch's code.

        Events such as `workflow_run` have the default branch's ref too, but may check out anyone's
        code.
        """
        has_its_ref = self.environ.get("GITHUB_REF") == f"refs/heads/{self.default_branch}"
        trusted = self.event in ("push", "workflow_dispatch")
        return self.event == "schedule" or (trusted and has_its_ref)

    @property
    def has_no_secrets(self) -> bool:
        """Whether GitHub withholds the repository's secrets, as from forks and Dependabot."""
        by_dependabot = self.environ.get("GITHUB_ACTOR") == "dependabot[bot]"
        return self.from_fork or (self.pull_request is not None and by_dependabot)

    @property
    def tests_a_change(self) -> bool:
        """Whether the job tests a pull request or an entry in the merge queue."""
        return self.pull_request is not None or self.event == "merge_group"

    @property
    def labelled_tiers(self) -> list[str]:
        """The tiers that the pull request's `crewgate:<tier>` labels ask for."""
        ours = (label for label in self.labels if label.startswith(LABEL_PREFIX))
        return [label.removeprefix(LABEL_PREFIX) for label in ours]

    def asks_for_trials(self, tier: str) -> bool:
        """Whether the suite should run. It need not if an unrelated label started the job.

        A job that someone re-ran always runs the suite.
        """
        return self.changed_label in (None, LABEL_PREFIX + tier) or self.attempt > 1


def _read_event(path: str | None) -> _EventPayload:
    try:
        return (
            _EventPayload.model_validate_json(Path(path).read_bytes()) if path else _EventPayload()
        )
    except (OSError, ValueError) as error:
        raise BadUsage(f"GITHUB_EVENT_PATH does not hold a GitHub event: {error}") from None


def _number(environ: Mapping[str, str], name: str) -> int:
    text = environ.get(name) or "1"
    if not text.isdecimal():
        raise BadUsage(f"{name} must be a whole number, and is {text!r}.")
    return int(text)
