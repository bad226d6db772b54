"""A stand-in for GitHub on loopback, and the environment of a job that talks to it.

Every request body and every reply is checked against GitHub's published schemas, as githubkit
models them. To grow it, add a method under `@route`.
"""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from githubkit_schemas.latest import models

REPOSITORY = "octo/crew"
TOKEN = "a-token-for-the-stand-in"
BOT = "github-actions[bot]"
HEAD = "a1b2c3d4" * 5

_ROUTES = []
_USER_LINKS = "avatar html followers following gists starred subscriptions organizations repos"


def _validate(model, data):
    model.model_validate_json(json.dumps(data), strict=True, extra="forbid")


def route(method, pattern, *, takes=None, gives=None):
    def register(handler):
        _ROUTES.append((method, re.compile(pattern), takes, gives, handler))
        return handler

    return register


@dataclass
class Reply:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def refusal(status, message, headers=None):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest"}
    _validate(models.ValidationError if status == 422 else models.BasicError, body)
    return Reply(status, body, headers or {})


FORBIDDEN = refusal(403, "Resource not accessible by integration")
HANG_UP = Reply(0)


class GitHub:
    def __init__(self, url):
        self.url = url
        self.login = BOT
        """Whose token it is. A name without `[bot]` is a person."""
        self.comments = []
        self.requests = []
        self.violations = []
        self._faults = []
        self._ids = count(1000)

    def fail(self, method, reply, *, times=1, path="", after_acting=False):
        """Give this reply to the next requests of a kind, perhaps having done what they ask."""
        self._faults += [(method, path, reply, after_acting)] * times

    def add_comment(self, body, *, author, number=7):
        comment_id = next(self._ids)
        self.comments.append(
            {
                "id": comment_id,
                "node_id": f"IC_{comment_id}",
                "url": f"{self.url}/repos/{REPOSITORY}/issues/comments/{comment_id}",
                "html_url": f"{self.url}/{REPOSITORY}/pull/{number}#issuecomment-{comment_id}",
                "issue_url": f"{self.url}/repos/{REPOSITORY}/issues/{number}",
                "body": body,
                "user": self._user(author),
                "created_at": "2026-01-01T00:00:00Z",
                "updated_at": "2026-01-01T00:00:00Z",
            }
        )
        return self.comments[-1]

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    @property
    def writes(self):
        return [method for method, path in self.requests if method != "GET" and path != "/graphql"]

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        self.requests.append((method, url.path))
        assert headers["Accept"] == "application/vnd.github+json"
        assert headers["X-GitHub-Api-Version"] == "2022-11-28"
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return refusal(401, "Bad credentials")
        given = json.loads(body) if body else dict(parse_qsl(url.query))
        for fault in self._faults:
            faulty_method, path, reply, after_acting = fault
            if method == faulty_method and url.path.endswith(path):
                self._faults.remove(fault)
                if after_acting:
                    self._act(method, url.path, given)
                return reply
        return self._act(method, url.path, given)

    def _act(self, method, path, given):
        for routed_method, pattern, takes, gives, handler in _ROUTES:
            if method == routed_method and (match := pattern.fullmatch(path)):
                if takes:
                    _validate(takes, given)
                reply = handler(self, given, *match.groups())
                if gives and reply.status < 300:
                    for item in reply.body if isinstance(reply.body, list) else [reply.body]:
                        _validate(gives, item)
                return reply
        raise AssertionError(f"The stand-in has no {method} {path}")

    @route("GET", "/user", gives=models.PublicUser)
    def _get_user(self, _):
        if self.login.endswith("[bot]"):
            return FORBIDDEN
        blank = dict.fromkeys(["name", "company", "blog", "location", "email", "hireable", "bio"])
        counts = dict.fromkeys(["public_repos", "public_gists", "followers", "following"], 0)
        dates = dict.fromkeys(["created_at", "updated_at"], "2026-01-01T00:00:00Z")
        return Reply(200, self._user(self.login) | blank | counts | dates)

    @route("POST", "/graphql")
    def _get_viewer(self, given):
        assert given == {"query": "{ viewer { login } }"}
        return Reply(200, {"data": {"viewer": {"login": self.login}}})

    @route("GET", rf"/repos/{REPOSITORY}/issues/(\d+)/comments", gives=models.IssueComment)
    def _list_comments(self, query, number):
        listed = [each for each in self.comments if each["issue_url"].endswith(f"/{number}")]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f"{self.url}/repos/{REPOSITORY}/issues/{number}/comments"
        link = {"Link": f'<{following}?per_page={size}&page={page + 1}>; rel="next"'}
        return Reply(200, listed[size * (page - 1) :][:size], link if listed[size * page :] else {})

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/issues/(\d+)/comments",
        takes=models.ReposOwnerRepoIssuesIssueNumberCommentsPostBody,
        gives=models.IssueComment,
    )
    def _create_comment(self, given, number):
        if len(given["body"]) > 65_536:
            return refusal(422, "Body is too long")
        return Reply(201, self.add_comment(given["body"], author=self.login, number=number))

    @route(
        "PATCH",
        rf"/repos/{REPOSITORY}/issues/comments/(\d+)",
        takes=models.ReposOwnerRepoIssuesCommentsCommentIdPatchBody,
        gives=models.IssueComment,
    )
    def _edit_comment(self, given, comment_id):
        comment = next((each for each in self.comments if each["id"] == int(comment_id)), None)
        if comment is None:
            return refusal(404, "Not Found")
        if len(given["body"]) > 65_536:
            return refusal(422, "Body is too long")
        comment["body"] = given["body"]
        return Reply(200, comment)

    def _user(self, login):
        url = f"{self.url}/users/someone"
        names = [*_USER_LINKS.split(), "events", "received_events"]
        return {f"{name}_url": f"{url}/{name}" for name in names} | {
            "login": login,
            "id": 1,
            "node_id": "U_1",
            "url": url,
            "gravatar_id": "",
            "type": "Bot" if login.endswith("[bot]") else "User",
            "site_admin": False,
        }


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        github = self.server.github
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            reply = github.answer(self.command, self.path, self.headers, body)
        except Exception as violation:
            github.violations.append(violation)
            reply = Reply(400)
        if reply is HANG_UP:
            return
        content = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass


@contextmanager
def serve_github():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server.github
        finally:
            server.shutdown()
    assert not server.github.violations, server.github.violations


def pull_request_event(*, head=HEAD, labels=(), changed_label=None, head_repository=REPOSITORY):
    """The fields that crewgate reads. test_job.py reads GitHub's own examples."""
    event = {
        "action": "labeled" if changed_label else "synchronize",
        "number": 7,
        "pull_request": {
            "number": 7,
            "head": {"sha": head, "ref": "edit", "repo": {"full_name": head_repository}},
            "base": {"sha": "b" * 40, "ref": "main", "repo": {"full_name": REPOSITORY}},
            "labels": [{"name": name} for name in labels],
        },
    }
    return event | ({"label": {"name": changed_label}} if changed_label else {})


def job_environment(github, folder, event=None, *, name="pull_request", run=100, attempt=1):
    """What the runner and action.yml give to entrypoint.py, with its files in `folder`."""
    files = {
        "GITHUB_EVENT_PATH": json.dumps(pull_request_event() if event is None else event),
        "GITHUB_OUTPUT": "",
        "GITHUB_STEP_SUMMARY": "",
    }
    for variable, text in files.items():
        (folder / variable).write_text(text)
    return {variable: str(folder / variable) for variable in files} | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": github.url,
        "GITHUB_SERVER_URL": github.url,
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_EVENT_NAME": name,
        "GITHUB_SHA": "c" * 40,
        "GITHUB_RUN_ID": str(run),
        "GITHUB_RUN_ATTEMPT": str(attempt),
        "CREWGATE_GITHUB_TOKEN": TOKEN,
    }


def outputs(environ):
    text = Path(environ["GITHUB_OUTPUT"]).read_text()
    return {name: value for name, _, value in re.findall(r"(?ms)^(\S+)<<(\w+)\n(.*?)\n\2$", text)}


def summary(environ):
    return Path(environ["GITHUB_STEP_SUMMARY"]).read_text()


def commands(log):
    """The lines of a log that the runner would obey."""
    obeyed, resume = [], None
    for line in re.split(r"[\r\n]", log):
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            obeyed.append(line)
    assert resume is None, "commands were never resumed"
    return obeyed
