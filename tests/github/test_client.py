import time

import pytest
from pydantic import BaseModel

from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused, GitHubUnavailable
from tests.support.github import (
    FORBIDDEN,
    HANG_UP,
    REPOSITORY,
    TOKEN,
    Reply,
    invalid,
    refusal,
    serve_github,
)

COMMENTS = f"/repos/{REPOSITORY}/issues/7/comments"


class Comment(BaseModel):
    body: str


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(github, waits):
    return GitHubClient(github.url, TOKEN, sleep=waits.append)


def test_a_list_is_read_to_its_last_page_a_hundred_at_a_time(github, client):
    for number in range(201):
        github.add_comment(str(number), author="someone")
    assert [comment.body for comment in client.pages(COMMENTS, Comment)] == github.bodies
    assert len(github.requests) == 3


@pytest.mark.parametrize("body", [None, {"message": "Moved"}, [{"id": 1}]])
def test_a_reply_that_is_not_the_list_is_an_outage(github, client, body):
    github.fail("GET", Reply(200, body))
    with pytest.raises(GitHubUnavailable, match="not the list"):
        client.pages(COMMENTS, Comment)


def test_the_token_does_not_follow_a_link_to_another_server(github, client):
    with serve_github() as other:
        github.fail("GET", Reply(200, [], {"Link": f'<{other.url}{COMMENTS}>; rel="next"'}))
        with pytest.raises(GitHubError, match="next page"):
            client.pages(COMMENTS, Comment)
    assert not other.requests


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (refusal(403, "Slow down", {"Retry-After": 17}), [17, 17]),
        (refusal(403, "You have exceeded a secondary rate limit"), [60, 120]),
        (refusal(429, "Too many requests"), [60, 120]),
        (refusal(502, "Server Error"), [1, 2]),
        (HANG_UP, [1, 2]),
    ],
)
def test_it_waits_as_github_asks_and_tries_again(github, client, waits, reply, expected):
    github.fail("GET", reply, times=2)
    assert client.get(COMMENTS) == []
    assert waits == expected


def used_up(seconds):
    reset = int(time.time()) + seconds
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
    return refusal(403, "API rate limit exceeded", headers)


def test_it_waits_for_an_hourly_limit_that_is_about_to_reset(github, client, waits):
    github.fail("GET", used_up(200))
    assert client.get(COMMENTS) == []
    assert waits == [pytest.approx(200, abs=30)]


def test_it_does_not_hold_a_job_for_an_hour(github, client, waits):
    github.fail("GET", used_up(3_000))
    with pytest.raises(GitHubUnavailable, match="rate limit exceeded"):
        client.get(COMMENTS)
    assert not waits


def test_its_patience_is_for_all_requests_together(github, client, waits):
    github.fail("GET", used_up(200))
    client.get(COMMENTS)
    github.fail("GET", used_up(200))
    with pytest.raises(GitHubUnavailable):
        client.get(COMMENTS)
    assert len(waits) == 1


def test_it_gives_up_on_an_outage(github, client):
    github.fail("GET", refusal(503, "Down"), times=99)
    with pytest.raises(GitHubUnavailable, match="503"):
        client.get(COMMENTS)
    assert len(github.requests) == 5


def test_a_missing_permission_is_not_retried(github, client, waits):
    github.fail("GET", FORBIDDEN)
    with pytest.raises(GitHubRefused, match="not accessible"):
        client.get(COMMENTS)
    assert not waits


def test_a_failed_validation_says_what_failed(github, client):
    with pytest.raises(GitHubRefused, match="Validation Failed: body is too long"):
        client.post(COMMENTS, {"body": "x" * 65_537})
    github.fail("POST", invalid("name", "invalid"))
    with pytest.raises(GitHubRefused, match="Validation Failed: name invalid"):
        client.post(COMMENTS, {"body": "x"})


@pytest.mark.parametrize("got_through", [True, False])
def test_a_lost_reply_to_a_post_creates_one_thing(github, client, got_through):
    github.fail("POST", HANG_UP, after_acting=got_through)
    client.create(COMMENTS, {"body": "once"}, exists=lambda: bool(client.get(COMMENTS)))
    assert github.bodies == ["once"]


@pytest.mark.parametrize("login", ["github-actions[bot]", "an-app[bot]", "a-person"])
def test_it_knows_whose_token_it_holds(github, client, login):
    github.login = login
    assert client.login == login


def test_it_finds_both_apis_on_enterprise_server(github):
    github.rest, github.graphql, github.login = "/api/v3", "/api/graphql", "an-app[bot]"
    for _ in range(101):
        github.add_comment("+1", author="someone")
    client = GitHubClient(f"{github.url}/api/v3", TOKEN)
    assert client.login == "an-app[bot]"
    assert len(client.pages(COMMENTS, Comment)) == 101


def test_a_token_that_cannot_name_itself_is_taken_for_the_jobs_own(github, client):
    github.fail("POST", FORBIDDEN, path="/graphql")
    assert client.login == "github-actions[bot]"


def test_the_runners_netrc_does_not_replace_the_token(client, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert client.get(COMMENTS) == []


def test_the_stand_in_objects_to_a_request_outside_githubs_schema():
    with pytest.raises(AssertionError, match="body"), serve_github() as github:  # noqa: SIM117
        with pytest.raises(GitHubRefused):
            GitHubClient(github.url, TOKEN).create(COMMENTS, {"text": "hi"}, exists=lambda: False)
