"""Keeps one pull request comment for each suite and tier, and edits it in place."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from pydantic import AliasPath, BaseModel, Field, ValidationError

from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.github.result_key import ResultKey
from evaluator.report.markdown.escape import code
from evaluator.report.model import RunVerdict

_MARKER = re.compile(r"<!-- crewgate (\S+) -->\s*")
_OUTDATED = "> [!NOTE]\n> This result is for an earlier commit."


class CommentMarker(ResultKey):
    """The hidden first line of a comment. It identifies the suite, the run and the result."""

    format: int = Field(default=1, le=1)
    run: int
    attempt: int
    commit: str = ""
    complete: bool
    verdict: RunVerdict
    pass_rate: str = ""

    @property
    def marker(self) -> str:
        # Percent-encoded, so that no value can end the HTML comment.
        return f"<!-- crewgate {urlencode(self.model_dump())} -->"

    def may_replace(self, other: "CommentMarker") -> bool:
        """Whether this result should overwrite the comment that has the `other` marker.

        A later run has a greater id. A re-run keeps its old id, but wins all the same if it is
        complete and for the same commit, because someone has just asked for it.
        """
        rerun = self.attempt > 1 and self.complete and self.commit == other.commit
        return rerun or (self.run, self.attempt) >= (other.run, other.attempt)


class _ApiComment(BaseModel):
    """A comment as GitHub's API lists it."""

    id: int
    body: str | None = None
    author: str | None = Field(default=None, validation_alias=AliasPath("user", "login"))


@dataclass(frozen=True, kw_only=True)
class PostedComment:
    """A comment that crewgate posted earlier, split into its marker and its visible text."""

    id: int
    stamp: CommentMarker
    text: str


@dataclass(frozen=True, kw_only=True)
class PullRequestComments:
    """Finds, creates and edits crewgate's comments on one pull request."""

    client: GitHubClient
    repository: str
    number: int

    def find(self, subject: ResultKey) -> PostedComment | None:
        return _latest(self._ours(), subject)

    def publish(self, stamp: CommentMarker, text: str) -> bool:
        """Create or edit the marker's comment. Return False if it already has a newer result."""
        comments = self._ours()
        current = _latest(comments, stamp)
        if current and not stamp.may_replace(current.stamp):
            return False
        if not (current and self._edit(current.id, stamp, text)):
            self.client.create(
                self._path,
                {"body": f"{stamp.marker}\n{text}"},
                exists=lambda: self.find(stamp) is not None,
            )
        for comment in comments:
            if _is_left_behind(comment, stamp):
                note = f"{_OUTDATED} The latest is in the {code(stamp.tier)} comment."
                self._edit(comment.id, comment.stamp, f"{note}\n\n{comment.text}")
        return True

    @property
    def _path(self) -> str:
        return f"/repos/{self.repository}/issues/{self.number}/comments"

    def _ours(self) -> list[PostedComment]:
        """List crewgate's comments. Anyone can copy a marker, so the author is checked too."""
        return [
            comment
            for item in self.client.pages(self._path, _ApiComment)
            if (comment := _parse_comment(item)) and item.author == self.client.login
        ]

    def _edit(self, comment_id: int, stamp: CommentMarker, text: str) -> bool:
        """Rewrite a comment. Return False if someone has just deleted it."""
        path = f"/repos/{self.repository}/issues/comments/{comment_id}"
        try:
            self.client.patch(path, {"body": f"{stamp.marker}\n{text}"})
        except GitHubRefused as refusal:
            if refusal.status != 404:
                raise
            return False
        return True


def remedy_for(error: GitHubError, *, from_fork: bool = False) -> str:
    """Return advice to append to the error, with a leading space, or "" if there is none."""
    status = error.status if isinstance(error, GitHubRefused) else None
    if status == 401:
        return " Check the `github-token` input."
    if status not in (403, 404):
        return ""
    if from_fork:
        return " A fork's token cannot have `pull-requests: write`."
    return " The job needs `pull-requests: write`, and an unlocked conversation."


def _parse_comment(item: _ApiComment) -> PostedComment | None:
    if not (marker := _MARKER.match(item.body or "")):
        return None
    try:
        stamp = CommentMarker.model_validate(dict(parse_qsl(marker[1])))
    except ValidationError:
        return None
    return PostedComment(id=item.id, stamp=stamp, text=marker.string[marker.end() :])


def _latest(comments: list[PostedComment], subject: ResultKey) -> PostedComment | None:
    matching = (comment for comment in comments if subject.shares_comment(comment.stamp))
    return max(matching, key=lambda each: (each.stamp.run, each.stamp.attempt), default=None)


def _is_left_behind(comment: PostedComment, latest: CommentMarker) -> bool:
    """Whether a comment is outdated for good, because a label moved the job to another tier."""
    old = comment.stamp
    return (
        latest.shares_suite(old)
        and not latest.shares_comment(old)
        and "input" not in (latest.chosen_by, old.chosen_by)
        and old.commit != latest.commit
        and old.run < latest.run
        and not comment.text.startswith(_OUTDATED)
    )
