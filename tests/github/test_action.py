"""action.yml, its manual and the template, kept in step with the code."""

import os
import re
import subprocess
from dataclasses import fields

import pytest
import yaml

from evaluator.cli.github import github as command
from evaluator.options import RunOptions
from tests.support.github import outputs
from tests.support.needs import REPOSITORY
from tests.support.nights import Crew
from tests.support.reports import case, report

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
TEMPLATE = yaml.safe_load((REPOSITORY / "workflows-templates/crewgate.yml").read_text())
NAMES, RUN = (step for step in ACTION["runs"]["steps"] if step.get("id") in ("names", "run"))


def test_every_option_is_an_input_that_reaches_the_command():
    own = {"merge", "fork_reports", "variant", "comment"}
    names = {field.name for field in fields(RunOptions)} | own
    variables = {f"CREWGATE_{n.upper()}": n.replace("_", "-") for n in names | {"webhook_url"}}
    of_the_action = {"cache-packages", "upload-artifact"}
    assert {parameter.name for parameter in command.params} == names
    assert set(ACTION["inputs"]) == {*variables.values(), "github-token", *of_the_action}
    cached = " || steps.names.outputs.recordings"
    ours = {name: value for name, value in RUN["env"].items() if name.startswith("CREWGATE_")}
    assert {name: value.replace(cached, "") for name, value in ours.items()} == {
        variable: f"${{{{ inputs.{name} || env.{variable} }}}}"
        for variable, name in variables.items()
    } | {
        "CREWGATE_GITHUB_TOKEN": "${{ inputs.github-token }}",
        "CREWGATE_PACKAGE_CACHE": "${{ steps.names.outputs.packages }}",
    }


def test_every_output_that_the_action_reads_is_written(start_job):
    publisher = start_job()
    publisher.name_artifact()
    publisher.publish(report(case()))
    read = re.findall(r"steps\.run\.outputs\.([\w-]+)", (REPOSITORY / "action.yml").read_text())
    assert set(read) - {"recorded", "packages"} == set(outputs(publisher.job.environ))


@pytest.mark.parametrize(
    ("event", "ref", "use"),
    [
        ("schedule", "main", "fills"),
        ("push", "main", "fills"),
        ("pull_request", "main", "reads"),
        ("merge_group", "queue", "reads"),
        ("push", "topic", None),
        ("workflow_dispatch", "topic", None),
        ("issue_comment", "main", None),
        ("workflow_run", "main", None),
    ],
)
def test_only_the_default_branch_fills_the_package_cache_and_it_never_reads_it(
    github, repository, event, ref, use
):
    caches = []

    class CrewThatIsBuilt(Crew):
        def evaluate(self, session):
            caches.append(cache := session.plan.package_cache)
            if cache and cache.on_saved:
                cache.on_saved("key-versions")
            return super().evaluate(session)

    payload = None if event == "pull_request" else {"repository": {"default_branch": "main"}}
    job = repository.job(
        github,
        CrewThatIsBuilt({}),
        payload,
        name=event,
        GITHUB_REF=f"refs/heads/{ref}",
        CREWGATE_PACKAGE_CACHE="packages",
        CREWGATE_WRITE_HISTORY="false",
    )
    assert [cache and ("fills" if cache.on_saved else "reads") for cache in caches] == [use]
    assert outputs(job.environ).get("packages") == ("key-versions" if use == "fills" else None)
    assert cache_role(repository.folder, event, ref) == (use or "")


def test_no_packages_are_cached_for_pull_request_target_or_when_that_is_turned_off(tmp_path):
    assert cache_role(tmp_path, "pull_request_target", "main") == ""
    assert cache_role(tmp_path, "schedule", "main", caches="false") == ""


def cache_role(folder, event, ref, caches="true"):
    """What the action's own script decides, for the steps that restore and save."""
    given = {"GITHUB_EVENT_NAME": event, "GITHUB_REF": f"refs/heads/{ref}", "CACHES": caches}
    given |= {"DEFAULT_BRANCH": "main", "GITHUB_OUTPUT": str(output := folder / "names")}
    script = ["bash", "-eo", "pipefail", "-c", NAMES["run"]]
    subprocess.run(script, cwd=REPOSITORY, env={"PATH": os.environ["PATH"], **given}, check=True)
    return re.findall(r"(?m)^role=(.*)", output.read_text())[-1]


def test_the_manual_lists_every_input_and_output():
    listed = re.findall(r"(?m)^\| `([\w-]+)` \|", (REPOSITORY / "docs/github.md").read_text())
    assert listed == [*ACTION["inputs"], *ACTION["outputs"]]


def test_a_label_neither_skips_the_templates_job_nor_cancels_it():
    jobs = TEMPLATE["jobs"]
    assert jobs["crewgate"]["if"].startswith("github.event_name != 'workflow_dispatch' || ")
    assert "label" not in jobs["crewgate"]["if"]
    cancels = TEMPLATE["concurrency"]["cancel-in-progress"]
    assert cancels == "${{ github.event.action == 'synchronize' }}"


def template(name):
    workflow = yaml.safe_load((REPOSITORY / f"workflows-templates/{name}.yml").read_text())
    return workflow | {"on": workflow[True]}  # YAML 1.1 reads `on` as a boolean.


@pytest.mark.parametrize("name", ["crewgate", "crewgate-shards"])
def test_only_the_default_branchs_nights_can_write_to_the_repository(name):
    check, night = template(name), template(f"{name}-nightly")
    jobs = [*check["jobs"].items(), *night["jobs"].items()]
    assert check["permissions"] == night["permissions"] == {}
    assert [key for key, job in jobs if job["permissions"]["contents"] == "write"] == ["nightly"]
    on_main = "github.ref_name == github.event.repository.default_branch"
    assert f"github.event_name == 'schedule' || {on_main}" in night["jobs"]["nightly"]["if"]
    assert set(night["on"]) == {"schedule", "workflow_dispatch"}


@pytest.mark.parametrize("name", ["crewgate", "crewgate-shards"])
def test_a_disabled_schedule_cannot_take_the_pull_requests_check_with_it(name):
    assert set(template(name)["on"]) == {"pull_request", "merge_group", "workflow_dispatch"}
    assert template(name)["name"] != template(f"{name}-nightly")["name"]


@pytest.mark.parametrize(
    ("trials", "shard", "evaluated"),
    [("1", "1/3", "true"), ("e", "1/3", "false"), (".", "4/4", "true"), (".", "9/3", "false")],
    ids=["a failure", "an outage", "no case to run", "refused"],
)
def test_only_a_shard_that_was_not_evaluated_is_left_to_re_run(
    github, repository, trials, shard, evaluated
):
    result = repository.job(github, Crew({"a": trials}), CREWGATE_SHARD=shard)
    assert outputs(result.environ)["evaluated"] == evaluated
    for name in ("crewgate-shards", "crewgate-shards-nightly"):
        *_, action, guard = template(name)["jobs"]["shard"]["steps"]
        assert f"steps.{action['id']}.outputs.evaluated != 'true'" in guard["if"]
        assert guard["run"] == "exit 1"
