"""A stand-in for GitHub on loopback, and the environment of a job that talks to it.

Every request body and every reply is checked against GitHub's published schemas, as githubkit
models them. To grow it, add a method under `@route`.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from githubkit_schemas.latest import models

REPOSITORY = "octo/crew"
TOKEN = "a-token-for-the-stand-in"
BOT = "github-actions[bot]"
HEAD = "a1b2c3d4" * 5

_ROUTES = []
_BY_ID = "/repositories/1"
_THEN = "2026-01-01T00:00:00Z"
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


def refusal(status, message, headers=None, **more):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", **more}
    _validate(models.ValidationError if status == 422 else models.BasicError, body)
    return Reply(status, body, headers or {})


def invalid(field, code, **more):
    return refusal(422, "Validation Failed", errors=[{"field": field, "code": code, **more}])


TOO_LONG = invalid("body", "custom", message="body is too long (maximum is 65536 characters)")
FORBIDDEN = refusal(403, "Resource not accessible by integration")
HANG_UP = Reply(0)


class GitHub:
    def __init__(self, url):
        self.url = url
        self.login = BOT
        """Whose token it is. A name without `[bot]` is a person."""
        self.rest, self.graphql = "", "/graphql"
        """Where the APIs are. On Enterprise Server that is `/api/v3` and `/api/graphql`."""
        self.comments = []
        self.issues = []
        self.pulls = []
        self.branches = {}
        """Each is a mapping of paths to contents."""
        self.commits = []
        """The default branch's, as pairs of a hash and a message, oldest first."""
        self.members = {"mona"}
        self.messages = []
        """What the webhook at `/hook` was sent."""
        self._objects = {}
        self.requests = []
        self.violations = []
        self.faults = []
        self._ids = count(1000)

    def fail(self, method, reply, *, times=1, path="", after_acting=False):
        """Give this reply to the next requests of a kind, perhaps having done what they ask."""
        self.faults += [(method, path, reply, after_acting)] * times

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

    def add_issue(self, *, author, **fields):
        number = len(self.issues) + 20
        links = ("url", "repository_url", "labels_url", "comments_url", "events_url", "html_url")
        self.issues.append(
            dict.fromkeys(links, f"{self.url}/{REPOSITORY}/issues/{number}")
            | {"id": number, "node_id": "I_1", "number": number, "user": self._user(author)}
            | {"state": "open", "labels": [], "milestone": None, "locked": False, "comments": 0}
            | {"closed_at": None, "created_at": _THEN, "updated_at": _THEN}
            | fields
        )
        return self.issues[-1]

    @property
    def files(self):
        return self.branches["crewgate-history"]

    @property
    def records(self):
        weeks = (content for path, content in sorted(self.files.items()) if "/runs/" in path)
        return [json.loads(line) for content in weeks for line in content.splitlines()]

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    @property
    def writes(self):
        return [
            method for method, path in self.requests if method != "GET" and path != self.graphql
        ]

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        if url.path.startswith("/hook"):
            assert "Authorization" not in headers
            self.messages.append(json.loads(body)["text"])
            return Reply(200 if url.path == "/hook" else 404, "ok")
        self.requests.append((method, url.path))
        assert headers["Accept"] == "application/vnd.github+json"
        assert headers["X-GitHub-Api-Version"] == "2022-11-28"
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return refusal(401, "Bad credentials")
        given = json.loads(body) if body else dict(parse_qsl(url.query))
        for fault in self.faults:
            faulty_method, path, reply, after_acting = fault
            if method == faulty_method and url.path.endswith(path):
                self.faults.remove(fault)
                if after_acting:
                    self._act(method, url.path, given)
                return reply
        return self._act(method, url.path, given)

    def _act(self, method, path, given):
        if (method, path) == ("POST", self.graphql):
            return self._get_viewer(given)
        path = path.removeprefix(self.rest).replace(_BY_ID, f"/repos/{REPOSITORY}")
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

    def _get_viewer(self, given):
        assert given == {"query": "{ viewer { login } }"}
        return Reply(200, {"data": {"viewer": {"login": self.login}}})

    @route("GET", rf"/repos/{REPOSITORY}/issues/(\d+)/comments", gives=models.IssueComment)
    def _list_comments(self, query, number):
        listed = [each for each in self.comments if each["issue_url"].endswith(f"/{number}")]
        return self._page(listed, f"issues/{number}/comments", query)

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/issues/(\d+)/comments",
        takes=models.ReposOwnerRepoIssuesIssueNumberCommentsPostBody,
        gives=models.IssueComment,
    )
    def _create_comment(self, given, number):
        if len(given["body"]) > 65_536:
            return TOO_LONG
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
            return TOO_LONG
        comment["body"] = given["body"]
        return Reply(200, comment)

    @route("GET", rf"/repos/{REPOSITORY}/issues", gives=models.Issue)
    def _list_issues(self, query):
        wanted = (query["state"], query["creator"])
        listed = [each for each in self.issues if (each["state"], each["user"]["login"]) == wanted]
        return self._page(listed[::-1], "issues", query)

    @route("GET", rf"/repos/{REPOSITORY}/pulls")
    def _list_pulls(self, query):
        """Only the fields that crewgate reads, each checked to be in GitHub's schema."""
        head = models.PullRequestSimple.model_fields["head"].annotation
        assert {"number", "head"} <= models.PullRequestSimple.model_fields.keys()
        assert {"sha", "label"} <= head.model_fields.keys()
        assert query["state"] == "open"
        listed = [pull for pull in self.pulls if pull["head"]["label"] == query["head"]]
        return self._page(listed, "pulls", query)

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/issues",
        takes=models.ReposOwnerRepoIssuesPostBody,
        gives=models.Issue,
    )
    def _create_issue(self, given):
        logins = given.get("assignees", [])
        if len(given["body"]) > 65_536:
            return TOO_LONG
        if len(given["title"]) > 256:
            return invalid("title", "custom", message="title is too long")
        if not self.members.issuperset(logins):
            return invalid("assignees", "invalid")
        assignees = [self._user(login) for login in logins]
        return Reply(201, self.add_issue(author=self.login, **given | {"assignees": assignees}))

    @route(
        "PATCH",
        rf"/repos/{REPOSITORY}/issues/(\d+)",
        takes=models.ReposOwnerRepoIssuesIssueNumberPatchBody,
        gives=models.Issue,
    )
    def _edit_issue(self, given, number):
        (issue,) = (each for each in self.issues if each["number"] == int(number))
        if len(given.get("body", "")) > 65_536:
            return TOO_LONG
        issue.update(given)
        return Reply(200, issue)

    @route("GET", rf"/repos/{REPOSITORY}/compare/(\w+)\.\.\.(\w+)", gives=models.CommitComparison)
    def _compare(self, _, base, head):
        hashes = [sha for sha, _ in self.commits]
        if not {base, head} <= set(hashes):
            return refusal(404, "Not Found")
        span = self.commits[hashes.index(base) : hashes.index(head) + 1]
        first, *rest = (self._commit(*each) for each in span)
        links = ("url", "html_url", "permalink_url", "diff_url", "patch_url")
        counts = {"ahead_by": len(rest), "behind_by": 0, "total_commits": len(rest)}
        commits = {"base_commit": first, "merge_base_commit": first, "commits": rest}
        return Reply(200, dict.fromkeys(links, self.url) | counts | commits | {"status": "ahead"})

    @route("GET", rf"/repos/{REPOSITORY}/contents/(.+)", gives=models.ContentFile)
    def _get_file(self, query, path):
        if (content := self.branches.get(query["ref"], {}).get(path)) is None:
            return refusal(404, "Not Found")
        links = dict.fromkeys(["url", "git_url", "html_url", "download_url"], self.url)
        file = self._blob(content) | links | {"type": "file", "name": path, "path": path}
        withheld = {"encoding": "none", "content": ""} if len(content) > 2**20 else {}
        return Reply(200, file | withheld | {"_links": {"git": None, "html": None, "self": path}})

    @route("GET", rf"/repos/{REPOSITORY}/git/blobs/(\w+)", gives=models.Blob)
    def _get_blob(self, _, sha):
        return Reply(200, self._blob(self._objects[sha]) | {"url": self.url, "node_id": "B_1"})

    @route(
        "PUT",
        rf"/repos/{REPOSITORY}/contents/(.+)",
        takes=models.ReposOwnerRepoContentsPathPutBody,
        gives=models.FileCommit,
    )
    def _put_file(self, given, path):
        if (files := self.branches.get(given["branch"])) is None:
            return refusal(404, f"Branch {given['branch']} not found")
        if path in files and "sha" not in given:
            return refusal(422, '"sha" wasn\'t supplied.')
        if path in files and given["sha"] != self._store(files[path]):
            return refusal(409, f"{path} does not match {given['sha']}")
        files[path] = base64.b64decode(given["content"])
        return Reply(200, {"content": None, "commit": {}})

    @route("GET", rf"/repos/{REPOSITORY}/git/ref/heads/(.+)", gives=models.GitRef)
    def _get_ref(self, _, name):
        return Reply(200, self._ref(name)) if name in self.branches else refusal(404, "Not Found")

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/git/trees",
        takes=models.ReposOwnerRepoGitTreesPostBody,
        gives=models.GitTree,
    )
    def _create_tree(self, given):
        sha = self._store({each["path"]: each["content"].encode() for each in given["tree"]})
        return Reply(201, {"sha": sha, "truncated": False, "tree": []})

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/git/commits",
        takes=models.ReposOwnerRepoGitCommitsPostBody,
        gives=models.GitCommit,
    )
    def _create_commit(self, given):
        assert not given["parents"]
        who = {"date": _THEN, "email": "bot@example.com", "name": self.login}
        unsigned = dict.fromkeys(["signature", "payload", "verified_at"])
        return Reply(
            201,
            {"sha": self._store(given), "node_id": "C_1", "url": self.url, "html_url": self.url}
            | {"author": who, "committer": who, "message": given["message"], "parents": []}
            | {"tree": {"sha": given["tree"], "url": self.url}}
            | {"verification": {"verified": False, "reason": "unsigned", **unsigned}},
        )

    @route(
        "POST",
        rf"/repos/{REPOSITORY}/git/refs",
        takes=models.ReposOwnerRepoGitRefsPostBody,
        gives=models.GitRef,
    )
    def _create_ref(self, given):
        if (name := given["ref"].removeprefix("refs/heads/")) in self.branches:
            return refusal(422, "Reference already exists")
        self.branches[name] = dict(self._objects[self._objects[given["sha"]]["tree"]])
        return Reply(201, self._ref(name))

    def _page(self, listed, path, query):
        """GitHub's links name the repository by its id."""
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f"{self.url}{self.rest}{_BY_ID}/{path}?{urlencode(query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if listed[size * page :] else {}
        return Reply(200, listed[size * (page - 1) :][:size], link)

    def _store(self, thing):
        sha = hashlib.sha1(repr(thing).encode()).hexdigest()
        self._objects[sha] = thing
        return sha

    def _blob(self, content):
        text = base64.encodebytes(content).decode()
        sha = self._store(content)
        return {"sha": sha, "size": len(content), "encoding": "base64", "content": text}

    def _ref(self, name):
        target = {"type": "commit", "sha": HEAD, "url": self.url}
        return {"ref": f"refs/heads/{name}", "node_id": "R_1", "url": self.url, "object": target}

    def _commit(self, sha, message):
        common = {"url": self.url, "author": None, "committer": None}
        tree = {"sha": sha, "url": self.url}
        inner = common | {"message": message, "comment_count": 0, "tree": tree}
        links = dict.fromkeys(["html_url", "comments_url"], self.url)
        return common | links | {"sha": sha, "node_id": "C_1", "commit": inner, "parents": []}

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


class _Server(HTTPServer):
    request_queue_size = 32  # Room for several writers at once.


@contextmanager
def serve_github():
    with _Server(("127.0.0.1", 0), _Handler) as server:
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
