from pathlib import Path

import pytest

from evaluator.errors import BadUsage
from evaluator.options import RunOptions
from tests.support.github import BOT, FORBIDDEN, HEAD, pull_request_event, refusal, summary
from tests.support.reports import Page, case, failing_case, report, unreached_case

GREEN, RED = report(case()), report(failing_case())
NIGHTLY = report(case(passed=5, trials=5), tier="nightly")
NEXT_COMMIT = "d" * 40


def headings(github):
    return [Page(body).text.strip().splitlines()[0] for body in github.bodies]


def test_a_second_run_edits_the_same_comment(github, start_job):
    start_job(run=100).publish(RED)
    start_job(run=101).publish(GREEN)
    assert github.writes == ["POST", "PATCH"]
    assert headings(github) == ["✅ 1 case passes · smoke · a1b2c3d"]


@pytest.mark.parametrize("login", [BOT, "an-app[bot]", "a-person"])
def test_a_copy_of_our_marker_is_left_alone_and_ours_is_found_on_page_two(github, start_job, login):
    github.login = login
    start_job(run=100).publish(RED)
    ours = github.comments.pop()
    copy = ours["body"].replace("run=100", "run=999")
    github.add_comment(copy, author="someone-else")
    github.add_comment(f"Quoting: {copy}", author=login)
    for _ in range(100):
        github.add_comment("+1", author="someone-else")
    github.comments.append(ours)

    start_job(run=101).publish(GREEN)

    assert github.bodies[:2] == [copy, f"Quoting: {copy}"]
    assert len(github.comments) == 103
    assert "✅" in ours["body"]


@pytest.mark.parametrize("older", [RED, report(unreached_case(), complete=False)])
def test_an_older_run_that_ends_late_leaves_the_newer_result(github, start_job, older):
    start_job(pull_request_event(head=NEXT_COMMIT), run=101).publish(GREEN)
    start_job(run=100).publish(older)
    start_job(run=100, attempt=2).publish(older)
    assert github.writes == ["POST"]


def test_re_running_an_older_job_of_the_same_commit_does_update_the_comment(github, start_job):
    start_job(run=101).publish(GREEN)
    start_job(run=100, attempt=2).publish(RED)
    assert "❌" in github.bodies[0]


def test_a_comment_that_the_first_release_wrote_is_still_understood(github, start_job):
    marker = (
        "<!-- crewgate suite=crewgate.yaml&variant=&tier=smoke&chosen_by=event&format=1&run=100"
        f"&attempt=1&commit={HEAD}&complete=True&verdict=fail&pass_rate=0.5 -->"
    )
    github.add_comment(f"{marker}\nRed", author=BOT)
    assert start_job(pull_request_event(changed_label="bug"), run=101).repeat_earlier_result() == 1


def test_a_suite_has_one_comment_whether_its_file_or_its_folder_is_named(github, start_job):
    Path("crew").mkdir()
    for config in ("crew/crewgate.yaml", "./crew"):
        start_job(options=RunOptions(config=Path(config))).publish(GREEN)
    assert github.writes == ["POST", "PATCH"]


def test_a_comment_that_is_deleted_under_us_is_written_again(github, start_job):
    start_job(run=100).publish(RED)
    github.fail("PATCH", refusal(404, "Not Found"))
    start_job(run=101).publish(GREEN)
    start_job(run=102).publish(GREEN)
    assert github.writes == ["POST", "PATCH", "POST", "PATCH"]
    assert "run=102" in github.bodies[1]


def test_each_suite_tier_and_variant_has_a_comment_of_its_own(github, start_job):
    for run in (100, 101):
        start_job(run=run).publish(GREEN)
        start_job(run=run, options=RunOptions(tier="nightly")).publish(NIGHTLY)
        start_job(run=run, options=RunOptions(config=Path("a --> b/crewgate.yaml"))).publish(GREEN)
        start_job(run=run, variant="large model").publish(GREEN)
    assert github.writes == ["POST"] * 4 + ["PATCH"] * 4
    assert all(heading.startswith("✅") for heading in headings(github))


def test_the_comment_on_a_broken_suite_gives_way_whatever_the_tier_is_called(github, start_job):
    start_job(run=100).publish_refusal(BadUsage("No such file."))
    start_job(run=101).for_tier("quick").publish(report(case(), tier="quick"))
    assert headings(github) == ["✅ 1 case passes · quick · a1b2c3d"]


def test_the_label_leaves_the_smoke_comment_until_a_new_commit_outdates_it(github, start_job):
    labels = ["bug", "crewgate:nightly"]
    start_job(run=100).publish(GREEN)
    smoke = github.bodies[0]
    start_job(pull_request_event(labels=labels), run=101).publish(NIGHTLY)
    assert github.bodies[0] == smoke
    assert "nightly" in headings(github)[1]

    for run in (102, 103):
        start_job(pull_request_event(labels=labels, head=NEXT_COMMIT), run=run).publish(NIGHTLY)
    assert github.bodies[0].count("for an earlier commit. The latest is in the `nightly`") == 1

    start_job(pull_request_event(head=NEXT_COMMIT), run=104).publish(GREEN)
    assert "earlier commit" not in "".join(github.bodies)


@pytest.mark.parametrize(("earlier", "exit_code"), [(GREEN, 0), (RED, 1)])
def test_an_unrelated_label_repeats_the_commits_verdict(github, start_job, earlier, exit_code):
    start_job(run=100).publish(earlier)
    labelled = start_job(pull_request_event(changed_label="bug"), run=101)
    assert labelled.repeat_earlier_result() == exit_code
    assert summary(labelled.job.environ) in github.bodies[0]
    assert github.writes == ["POST"]


@pytest.mark.parametrize(
    ("earlier", "event"),
    [
        (GREEN, pull_request_event(changed_label="bug", head=NEXT_COMMIT)),
        (GREEN, pull_request_event(changed_label="bug", labels=["crewgate:nightly"])),
        (GREEN, pull_request_event(changed_label="crewgate:smoke", labels=["crewgate:smoke"])),
        (GREEN, pull_request_event()),
        (report(case(), complete=False), pull_request_event(changed_label="bug")),
        (report(), pull_request_event(changed_label="bug")),
    ],
    ids=["another commit", "another tier", "our label", "no label", "cancelled", "no verdict"],
)
def test_no_other_result_is_repeated(start_job, earlier, event):
    start_job(run=100).publish(earlier)
    assert start_job(event, run=101).repeat_earlier_result() is None


def test_a_mistyped_tier_label_is_named_and_changes_nothing(start_job, capsys):
    start_job(run=100).publish(RED)
    event = pull_request_event(changed_label="crewgate:nitely", labels=["crewgate:nitely"])
    assert start_job(event, run=101).for_tier("smoke").repeat_earlier_result() == 1
    assert "::warning title=crewgate::A label asks for the tier `nitely`" in capsys.readouterr().out


def test_a_label_runs_the_suite_when_the_comment_cannot_be_read(github, start_job):
    start_job(run=100).publish(GREEN)
    github.fail("GET", FORBIDDEN)
    assert start_job(pull_request_event(changed_label="bug")).repeat_earlier_result() is None


def test_five_hundred_failures_fit_with_the_marker_and_the_totals(github, start_job):
    run = report(*(failing_case(f"case {n}", "It went wrong. " * 100) for n in range(500)))
    start_job(run=100).publish(run)
    start_job(run=101).publish(run)
    (body,) = github.bodies
    assert "run=101" in body
    assert "500 of 500 cases fail" in body
    assert "3,500 trials" in body
    assert "470 more cases" in body
