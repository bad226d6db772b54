"""action.yml, its manual and the template, kept in step with the code."""

import re
from dataclasses import fields

import pytest
import yaml

from evaluator.cli.github import github as command
from evaluator.options import RunOptions
from tests.support.github import outputs
from tests.support.needs import REPOSITORY
from tests.support.reports import case, report

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
TEMPLATE = yaml.safe_load((REPOSITORY / "workflows-templates/crewgate.yml").read_text())
(RUN,) = (step for step in ACTION["runs"]["steps"] if step.get("id") == "run")


def test_every_option_is_an_input_that_reaches_the_command():
    own = {"merge", "fork_reports", "variant", "comment"}
    names = {field.name for field in fields(RunOptions)} | own
    variables = {f"CREWGATE_{n.upper()}": n.replace("_", "-") for n in names | {"webhook_url"}}
    assert {parameter.name for parameter in command.params} == names
    assert set(ACTION["inputs"]) == {*variables.values(), "github-token", "upload-artifact"}
    cached = " || steps.install.outputs.recordings"
    ours = {name: value for name, value in RUN["env"].items() if name.startswith("CREWGATE_")}
    assert {name: value.replace(cached, "") for name, value in ours.items()} == {
        variable: f"${{{{ inputs.{name} || env.{variable} }}}}"
        for variable, name in variables.items()
    } | {"CREWGATE_GITHUB_TOKEN": "${{ inputs.github-token }}"}


def test_every_output_that_the_action_reads_is_written(start_job):
    publisher = start_job()
    publisher.name_artifact()
    publisher.publish(report(case()))
    read = re.findall(r"steps\.run\.outputs\.([\w-]+)", (REPOSITORY / "action.yml").read_text())
    assert set(read) - {"recorded"} == set(outputs(publisher.job.environ))


def test_the_manual_lists_every_input_and_output():
    listed = re.findall(r"(?m)^\| `([\w-]+)` \|", (REPOSITORY / "docs/github.md").read_text())
    assert listed == [*ACTION["inputs"], *ACTION["outputs"]]


def test_a_label_neither_skips_the_templates_job_nor_cancels_it():
    jobs = TEMPLATE["jobs"]
    assert jobs["crewgate"]["if"] == f"${{{{ !({jobs['nightly']['if']}) }}}}"
    assert "label" not in jobs["crewgate"]["if"]
    cancels = TEMPLATE["concurrency"]["cancel-in-progress"]
    assert cancels == "${{ github.event.action == 'synchronize' }}"


@pytest.mark.parametrize("name", ["crewgate.yml", "crewgate-shards.yml"])
def test_only_the_default_branchs_nights_can_write_to_the_repository(name):
    workflow = yaml.safe_load((REPOSITORY / "workflows-templates" / name).read_text())
    jobs = workflow["jobs"]
    assert workflow["permissions"] == {}
    assert [job for job in jobs if jobs[job]["permissions"]["contents"] == "write"] == ["nightly"]
    assert TEMPLATE["jobs"]["nightly"]["if"] in jobs["nightly"]["if"]
