import json
import re
from pathlib import Path

import pytest

from evaluator.errors import BadSuite, FileMistake
from evaluator.github.runner import commands_stopped
from evaluator.options import RunOptions
from tests.support.github import FORBIDDEN, commands, outputs, pull_request_event, summary
from tests.support.reports import (
    ANSWERED_ALONE,
    HOSTILE,
    Page,
    case,
    failing_case,
    hostile_case,
    report,
    unreached_case,
)


def test_outputs_carry_the_result(start_job):
    publisher = start_job()
    publisher.publish(report(case(), failing_case()))
    assert outputs(publisher.job.environ) == {
        "verdict": "fail",
        "evaluated": "true",
        "pass-rate": "0.125",
        "cost-usd": "0.04",
        "report": ".crewgate/report.json",
    }


def test_an_unknown_number_is_an_empty_output(start_job):
    publisher = start_job()
    publisher.publish(report(problem="The build failed."))
    written = outputs(publisher.job.environ)
    assert (written["verdict"], written["pass-rate"], written["cost-usd"]) == ("error", "", "")


def test_a_failing_case_is_annotated_on_its_line_and_a_flaky_one_only_warns(start_job, capsys):
    flaky = case("wobbly", passed=2, trials=3, flaky=True)
    start_job().publish(report(case(), failing_case("status, urgent", reason="50%"), flaky))
    assert commands(capsys.readouterr().out) == [
        "::error file=crewgate.yaml,line=12,title=status%2C urgent%3A fail"
        f"::{ANSWERED_ALONE} (7 of 7 trials)%0A50%25",
        "::warning file=crewgate.yaml,line=4,title=wobbly%3A flaky::flaky",
    ]


def test_annotations_beyond_the_runners_limit_are_counted(start_job, capsys):
    start_job().publish(report(*[failing_case()] * 25))
    obeyed = commands(capsys.readouterr().out)
    assert len(obeyed) == 10
    assert obeyed[-1].endswith("::16 more errors in the job summary.")


def test_a_problem_is_annotated_once_and_not_on_every_case(start_job, capsys):
    start_job().publish(report(*[unreached_case()] * 3, problem="The build failed."))
    expected = "::error title=Nothing was evaluated::The build failed."
    assert commands(capsys.readouterr().out) == [expected]


def test_a_bad_suite_is_reported_everywhere_without_its_secrets(github, start_job, capsys):
    publisher = start_job(variables={"SERVICE_TOKEN": "hunter2hunter2"})
    mistake = FileMistake(Path.cwd() / "crewgate.yaml", 3, "Unknown key `hunter2hunter2`.")
    publisher.publish_refusal(BadSuite([mistake]))
    said = "Unknown key `[redacted]`."
    annotation = f"::error file=crewgate.yaml,line=3,title=crewgate::{said}"
    assert commands(capsys.readouterr().out) == [annotation]
    assert "Nothing was evaluated" in github.bodies[0]
    assert said in github.bodies[0]
    assert said in json.loads(Path(outputs(publisher.job.environ)["report"]).read_text())["problem"]


@pytest.mark.parametrize(("repository", "cause"), [("octo/crew", "job needs"), ("a/fork", "fork")])
def test_a_403_names_the_permission_and_leaves_the_summary(
    github, start_job, capsys, repository, cause
):
    github.fail("POST", FORBIDDEN)
    publisher = start_job(pull_request_event(head_repository=repository))
    publisher.publish(report(case()))
    (warning,) = commands(capsys.readouterr().out)
    assert re.match(f"::warning .*{cause}.*`pull-requests: write`", warning)
    assert "1 case passes" in summary(publisher.job.environ)


@pytest.mark.parametrize("token", ["", "expired", "two\nlines", "“quoted”"])
def test_a_missing_or_bad_token_names_the_input(start_job, capsys, token):
    start_job(variables={"CREWGATE_GITHUB_TOKEN": token}).publish(report(case()))
    (warning,) = commands(capsys.readouterr().out)
    assert "`github-token`" in warning


@pytest.mark.parametrize(
    "job", [{"event": {"schedule": "23 3 * * *"}, "name": "schedule"}, {"comment": False}]
)
def test_with_nowhere_to_comment_github_is_not_called(github, start_job, job):
    publisher = start_job(**job)
    publisher.publish(report(case()))
    assert not github.requests
    assert "1 case passes" in summary(publisher.job.environ)


def test_model_text_stays_text_in_the_comment_and_the_log(github, start_job, capsys):
    with commands_stopped():
        print(HOSTILE)
    start_job().publish(report(hostile_case()))
    (annotation,) = commands(capsys.readouterr().out)
    assert annotation.startswith("::error file=crewgate.yaml,line=12,title=@octocat")
    assert "##[" not in annotation
    page = Page(github.bodies[0])
    assert "@octocat" in page.text
    assert "@octocat" not in page.outside_code
    assert "img" not in page.tags


def test_the_folder_to_upload_is_named_without_dots(start_job, tmp_path):
    publisher = start_job(options=RunOptions(out=Path("../results")))
    publisher.name_artifact()
    assert outputs(publisher.job.environ)["out"] == str(tmp_path.parent / "results")


def test_jobs_of_one_run_get_different_and_valid_artifact_names(start_job):
    names = []
    for job in (
        {},
        {"options": RunOptions(tier="night:ly")},
        {"options": RunOptions(config=Path("a/crewgate.yaml"))},
        {"options": RunOptions(config=Path("a/other.yaml"))},
        {"variant": "openai/gpt-4o"},
    ):
        publisher = start_job(**job)
        publisher.name_artifact()
        names.append(outputs(publisher.job.environ)["artifact"])
    assert names[0] == "crewgate-smoke"
    assert len(set(names)) == 5
    assert all(re.fullmatch(r"[\w.-]+", name) for name in names)
