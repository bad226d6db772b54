"""Opens a GitHub issue when a nightly run fails, and closes it when the suite recovers.

There is one issue for each suite, variant and tier.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from pydantic import AliasPath, BaseModel, Field, ValidationError

from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.github.job import GitHubJob
from evaluator.github.result_key import ResultKey
from evaluator.history.incident import IncidentState, incident_state_after
from evaluator.report import wording
from evaluator.report.markdown import render_comment
from evaluator.report.markdown.escape import code, prose
from evaluator.report.model import Report
from evaluator.suite.history import IncidentSettings
from evaluator.text import clip, count, listing

_FORMAT = 1
_MARKER = re.compile(r"<!-- crewgate-incident (\d+) (\S+) -->")
_EVIDENCE_BYTES = 40_000  # The rest of an issue's 65,536 is for the marker and the commits.
_MOST_COMMITS = 20


class _IncidentMarker(BaseModel):
    """The hidden first line of the issue. It holds the incident's state, so needs no history."""

    about: tuple[str, str, str]
    """The suite, the variant and the tier."""
    run: tuple[int, int]
    """The id and attempt number of the workflow run that last updated the issue."""
    good: str | None = Field(pattern=r"^[0-9a-f]+$")
    """The commit of the last nightly run that passed."""
    trouble: IncidentState

    @property
    def marker(self) -> str:
        return f"<!-- crewgate-incident {_FORMAT} {quote(self.model_dump_json(), ',:')} -->"


class _ApiIssue(BaseModel):
    """An issue as GitHub's API lists it. The list includes pull requests."""

    number: int
    html_url: str
    body: str | None = None
    author: str | None = Field(default=None, validation_alias=AliasPath("user", "login"))
    pull_request: Any = None


class _IssueComment(BaseModel):
    """A comment on an issue, as GitHub's API lists it."""

    body: str | None = None


@dataclass(frozen=True, kw_only=True)
class IncidentNotice:
    """A one-line message for the webhook, saying that an incident opened, changed or closed."""

    text: str
    link: str


@dataclass(frozen=True, kw_only=True)
class IncidentIssue:
    """The GitHub issue that tracks failing nightly runs of one suite, variant and tier."""

    client: GitHubClient
    job: GitHubJob
    subject: ResultKey
    settings: IncidentSettings

    def update(self, report: Report, good: str | None) -> IncidentNotice | None:
        """Open, edit or close the issue. Return a notice if the change is worth announcing.

        `good` is the commit of the last nightly run that passed.
        """
        issue, old = self._find() or (None, None)
        run = (self.job.run_id, self.job.attempt)
        if old and old.run >= run:
            return None
        trouble = incident_state_after(report, old.trouble if old else None)
        if not trouble:
            return self._close(issue, old, report) if issue and old else None
        stamp = _IncidentMarker(
            about=self._about, run=run, good=old.good if old else good, trouble=trouble
        )
        title = incident_title(report, self.subject, trouble.kind == "waiting")
        page = {"title": title, "body": "\n\n".join(self._body(stamp, report))}
        if not (issue and old):
            return IncidentNotice(text=title, link=self._open(page))
        self.client.patch(f"{self._issues}/{issue.number}", page)
        if trouble == old.trouble:
            return None
        self._add_comment(issue, f"{wording.headline(report)}. {_waiting_for(trouble, report)}")
        return IncidentNotice(text=title, link=issue.html_url)

    @property
    def _about(self) -> tuple[str, str, str]:
        return self.subject.suite, self.subject.variant, self.subject.tier

    @property
    def _issues(self) -> str:
        return f"/repos/{self.job.repository}/issues"

    def _find(self) -> tuple[_ApiIssue, _IncidentMarker] | None:
        """Find the open issue. Anyone can copy a marker, so the author is checked too."""
        path = f"{self._issues}?state=open&creator={quote(self.client.login)}"
        for issue in self.client.pages(path, _ApiIssue):
            ours = issue.author == self.client.login and not issue.pull_request
            if ours and (stamp := _marker_of(issue)) and stamp.about == self._about:
                return issue, stamp
        return None

    def _open(self, page: dict[str, str]) -> str:
        def create(**more: Any) -> Any:
            body = page | {"labels": list(self.settings.labels)} | more
            return self.client.create(self._issues, body, exists=lambda: bool(self._find()))

        try:
            created = create(assignees=list(self.settings.assignees))
        except GitHubRefused as refusal:
            if refusal.status != 422 or not self.settings.assignees:
                raise
            # The issue must still be opened if an assignee has left the team.
            names = listing(map(code, self.settings.assignees))
            created = create(body=f"{page['body']}\n\nGitHub would not assign this to {names}.")
        return str(created["html_url"]) if created else self.job.run_url

    def _close(self, issue: _ApiIssue, old: _IncidentMarker, report: Report) -> IncidentNotice:
        said = f"Resolved at {code((report.commit or '')[:7])}: {wording.headline(report)}."
        if gone := len(old.trouble.cases) - len(old.trouble.names(report)):
            said += f" The suite no longer has {count(gone, 'case')} that failed."
        closed = {"state": "closed", "state_reason": "completed"}
        self.client.patch(f"{self._issues}/{issue.number}", closed)
        self._add_comment(issue, said)
        return IncidentNotice(text=f"{_title_prefix(self.subject)}: resolved", link=issue.html_url)

    def _add_comment(self, issue: _ApiIssue, text: str) -> None:
        """Comment on the issue. A comment notifies its subscribers, whereas an edit does not."""
        path = f"{self._issues}/{issue.number}/comments"
        body = f"{text} [The run]({self.job.run_url}/attempts/{self.job.attempt})"
        self.client.create(
            path,
            {"body": body},
            exists=lambda: any(
                each.body == body for each in self.client.pages(path, _IssueComment)
            ),
        )

    def _body(self, stamp: _IncidentMarker, report: Report) -> Iterator[str]:
        yield f"{stamp.marker}\n{_waiting_for(stamp.trouble, report)}"
        if report.services_down:
            yield f"{_outage(report, code)}. An outage is not a fault in the crew."
        yield render_comment(
            report,
            run_url=self.job.run_url,
            variant=self.subject.variant,
            most_bytes=_EVIDENCE_BYTES,
        )
        yield "#### Commits since the last good night"
        yield self._commits(stamp.good, report.commit)

    def _commits(self, good: str | None, commit: str | None) -> str:
        if not (good and commit):
            return "No good night is on record."
        if good == commit:
            return f"None: {code(good[:7])} passed before, so the cause is outside the repository."
        between = f"{self.job.repository}/compare/{good}...{commit}"
        link = f"[Compare]({self.job.server_url}/{between})"
        try:
            compared = self.client.get(f"/repos/{between}")
            lines = [_commit(each) for each in compared["commits"][:_MOST_COMMITS]]
            return "\n".join([*lines, "", f"{count(compared['total_commits'], 'commit')}. {link}"])
        except (GitHubError, LookupError, TypeError):
            return f"They could not be listed. {link}"


def incident_title(report: Report, subject: ResultKey, waiting: bool = False) -> str:
    """Return the issue's title. `waiting` means that the run passed but has not shown recovery."""
    state = "not yet shown to have recovered" if waiting else wording.headline(report)
    down = f" ({_outage(report, lambda host: clip(host, 40))})" if report.services_down else ""
    return f"{_title_prefix(subject)}: {state[0].lower()}{state[1:]}{down}"


def _outage(report: Report, spell: Callable[[str], str]) -> str:
    """Say which services were down, with each host spelt for the place where it is shown."""
    hosts = report.services_down
    return f"{listing(map(spell, hosts), most=2)} {'was' if len(hosts) == 1 else 'were'} down"


def _commit(commit: Any) -> str:
    subject = commit["commit"]["message"].partition("\n")[0]
    return f"- {code(commit['sha'][:7])} {prose(subject, 80)}"


def _title_prefix(subject: ResultKey) -> str:
    suite = "" if subject.suite == "crewgate.yaml" else subject.suite
    return clip(f"crewgate {subject.tier} {suite} {subject.variant}", 150)


def _waiting_for(trouble: IncidentState, report: Report) -> str:
    """Say in one sentence what must happen for the issue to close."""
    conditions = []
    if trouble.cases:
        names = listing((code(name, 60) for name in trouble.names(report)), most=10)
        verb = "passes" if len(trouble.cases) == 1 else "pass"
        conditions.append(f"{names or count(len(trouble.cases), 'case')} {verb} again")
    if trouble.probes:
        conditions.append("no probe gets through in a whole night")
    if trouble.dropped:
        conditions.append("the pass rate is back at its baseline")
    if trouble.unchecked:
        conditions.append("a whole night is evaluated and passes")
    return f"This issue closes itself when {listing(conditions)}."


def _marker_of(issue: _ApiIssue) -> _IncidentMarker | None:
    if not (marker := _MARKER.match(issue.body or "")):
        return None
    if int(marker[1]) > _FORMAT:
        raise GitHubError(f"Issue {issue.number} is from a newer crewgate, so upgrade this one")
    try:
        return _IncidentMarker.model_validate_json(unquote(marker[2]))
    except ValidationError:
        return None
