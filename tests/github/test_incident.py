from pathlib import Path

import pytest

from tests.support.github import BOT, refusal, summary
from tests.support.nights import SAID, Crew
from tests.support.reports import HOSTILE, Page

BROKEN = Crew({"a": "1"})


def states(github):
    return [issue["state"] for issue in github.issues]


def test_two_weeks_of_health_a_regression_one_incident_and_a_fix(github, repository):
    repository.suite("a", "b", "c", incident={"labels": ["crew", "p1"], "assignees": "mona"})
    first, tidy, edit, fix = (digit * 40 for digit in "1234")
    github.commits = [
        (first, "Start"),
        (tidy, "Tidy"),
        (edit, "Shorten, @octocat\n\nWhy"),
        (fix, "Fix"),
    ]
    hook = f"{github.url}/hook"

    def night(ago, commit, trials=None, prompt="v1"):
        crew = Crew(trials or {}, prompt=prompt, days_ago=ago)
        job = repository.night(github, crew, GITHUB_SHA=commit, CREWGATE_WEBHOOK_URL=hook)
        assert hook not in job.output + summary(job.environ) + job.report.model_dump_json()
        return job.exit_code

    assert [night(ago, first) for ago in range(13, 6, -1)] == [0] * 7
    assert (github.issues, github.messages) == ([], [])
    assert b"passing 100%" in github.files["crewgate/badge.svg"]
    assert repository.job(github, Crew({"a": "1"}, prompt="v2")).exit_code == 1
    assert "| 35/35 | 80% | ❌ new failure |" in github.bodies[0]

    assert [night(ago, edit, {"a": "1"}, "v2") for ago in (6, 5, 4)] == [1] * 3
    (issue,) = github.issues
    assert issue["title"] == "crewgate nightly: 1 of 3 cases fails"
    assert (issue["labels"], issue["assignees"][0]["login"]) == (["crew", "p1"], "mona")
    page = Page(issue["body"])
    for said in (SAID, "since the baseline: Triage's prompt", "2222222 Tidy", "3333333 Shorten"):
        assert said in page.text
    assert "Start" not in page.text
    assert "@octocat" not in page.outside_code
    assert b"failing" in github.files["crewgate/badge.svg"]
    assert len(github.messages) == 1

    assert repository.job(github, Crew({"a": "1"}, prompt="v2")).exit_code == 0
    assert "known failure" in github.bodies[0]
    assert night(3, edit, {"a": "e"}, "v2") == 3
    assert states(github) == ["open"]
    assert repository.job(github).exit_code == 0
    assert 'Fixed: "a"' in github.bodies[0]

    assert [night(ago, fix) for ago in (2, 1, 0)] == [0] * 3
    assert states(github) == ["closed"]
    assert github.bodies[-1].startswith("Resolved at `4444444`")
    assert [message.splitlines() for message in github.messages] == [
        [f"octo/crew: crewgate nightly: {news}", issue["html_url"]]
        for news in ("1 of 3 cases fails", "1 of 3 cases could not be evaluated", "resolved")
    ]
    assert len(github.records) == 14


@pytest.mark.parametrize(
    ("crew", "variables"), [(Crew({"a": "..1"}), {}), (Crew(), {"CREWGATE_CASE": "b"})]
)
def test_a_green_night_on_which_its_case_did_not_pass_leaves_it_open(
    github, repository, crew, variables
):
    repository.night(github, BROKEN)
    assert repository.night(github, crew, **variables).exit_code == 0
    assert states(github) == ["open"]
    assert "closes itself when `a` passes again" in github.issues[0]["body"]


def test_a_case_that_was_removed_is_not_said_to_pass(github, repository):
    repository.night(github, BROKEN)
    repository.suite("b", "c")
    repository.night(github)
    assert "The suite no longer has 1 case that failed." in github.bodies[-1]


def test_a_broad_drop_opens_it_and_only_a_recovery_closes_it(github, repository):
    def night(slipping):
        return repository.night(github, Crew(dict.fromkeys(slipping, "1" + "." * 49))).exit_code

    repository.suite(*"abcdef")
    assert [night(""), night(""), night(""), night("abcdef"), night("ab")] == [0, 0, 0, 1, 0]
    assert states(github) == ["open"]
    night("")
    assert states(github) == ["closed"]


def test_a_night_that_could_not_start_is_reported_as_that(github, repository):
    repository.night(github)
    Path("crewgate.yaml").write_text("cases: 3")
    assert repository.night(github).exit_code == 2
    assert github.issues[0]["title"] == "crewgate nightly: nothing was evaluated"
    assert b"not evaluated" in github.files["crewgate/badge.svg"]
    repository.suite("a")
    repository.night(github)
    assert states(github) == ["closed"]


def test_an_older_night_that_ends_late_neither_closes_nor_opens_one(github, repository):
    repository.night(github, BROKEN, run=5)
    repository.night(github, run=4)
    assert states(github) == ["open"]
    repository.night(github, run=7)
    repository.night(github, BROKEN, run=6)
    assert states(github) == ["closed"]


def test_an_issue_that_the_first_release_opened_is_found_on_page_two(github, repository):
    marker = (
        "<!-- crewgate-incident 1 %7B%22about%22:%5B%22crewgate.yaml%22,%22%22,%22nightly%22%5D,"
        "%22run%22:%5B1,1%5D,%22good%22:null,%22trouble%22:%7B%22kind%22:%22fail%22,"
        "%22cases%22:%5B%220eb5b8d6%22%5D,%22unchecked%22:false,%22dropped%22:false%7D%7D -->"
    )
    issue = github.add_issue(author=BOT, title="", body=marker)
    for _ in range(100):
        github.add_issue(author=BOT, title="Another workflow's")
    repository.night(github, CREWGATE_CASE="b")
    assert "closes itself when `a` passes again" in issue["body"]
    repository.night(github)
    assert issue["state"] == "closed"


def test_a_lost_reply_does_not_open_a_second_issue(github, repository):
    github.fail("POST", refusal(502, "Bad Gateway"), path="/issues", after_acting=True)
    repository.night(github, BROKEN)
    assert states(github) == ["open"]


def test_somebody_elses_copy_and_a_newer_format_are_left_alone(github, repository):
    repository.night(github, BROKEN)
    github.issues[0]["user"]["login"] = "somebody"
    newer = github.add_issue(author=BOT, title="", body="<!-- crewgate-incident 2 x -->")
    assert "newer crewgate" in summary(repository.night(github, BROKEN).environ)
    newer["state"] = "closed"
    repository.night(github)
    assert states(github) == ["open", "closed"]


def test_an_unknown_assignee_or_a_dead_webhook_does_not_silence_it(github, repository):
    repository.suite("a", incident={"assignees": ["gone"]})
    night = repository.night(github, BROKEN, CREWGATE_WEBHOOK_URL=f"{github.url}/hook/s3cret")
    assert "would not assign this to `gone`" in github.issues[0]["body"]
    assert "The webhook was not told: it answered 404." in night.output
    assert "s3cret" not in night.output


def test_both_can_be_turned_off(github, repository):
    repository.suite("a", history=False, incident=False)
    assert repository.night(github, BROKEN).exit_code == 1
    assert not github.requests


@pytest.mark.slow
def test_500_failing_cases_with_hostile_names_fit_and_stay_text(github, repository):
    names = [f"{HOSTILE[:70]} {number}" for number in range(500)]
    repository.suite(*names)
    repository.night(github, Crew(dict.fromkeys(names, "1")), CREWGATE_TRIALS="1")
    page = Page(github.issues[0]["body"])
    assert "500 of 500 cases fail" in page.text
    assert "@octocat" not in page.outside_code
    assert "img" not in page.tags


def test_quarantining_the_failing_case_closes_the_incident(github, repository):
    repository.night(github, Crew({"a": "1"}))
    assert [issue["state"] for issue in github.issues] == ["open"]
    quarantine = {"until": "2999-01-01", "reason": "It wavers."}
    repository.suite({"name": "a", "quarantine": quarantine}, "b", "c")
    assert repository.night(github, Crew({"a": "1"})).exit_code == 0
    assert [issue["state"] for issue in github.issues] == ["closed"]
