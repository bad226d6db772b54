"""The support example, and what the cases that are imported from its traces must do."""

import shutil

import yaml

from tests.support.needs import REPOSITORY

EXAMPLE = REPOSITORY / "examples/support-crew"
SCRIPT = yaml.safe_load((EXAMPLE / "scripted-model.yaml").read_text())["rules"]


def copy_example(folder):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def assert_imported_cases_tell_healthy_from_broken(lab, delegating, *, imported):
    """`delegating` are those of the imported cases that came from a question about an order."""
    triage, billing = "Support Triage Specialist", "Billing Resolver"
    for case in delegating:
        assert case["inputs"]["customer_message"] == "Is order A1092 still pending cancellation?"
        assert list(case["tools"].values()) == [{"returns": "Order A1092 is pending cancellation."}]
        assert case["expect"] == [
            {"route": [triage, billing]},
            {"delegates": {"from": triage, "to": billing, "carrying": ["A1092"]}},
            {"calls": {"tool": next(iter(case["tools"])), "with": {"order_id": "A1092"}}},
        ]

    healthy = lab.run(script=SCRIPT, tag=("imported",))
    assert healthy.report.verdicts["pass"] == imported, healthy.said
    prompt = lab.folder / "src/support_crew/config/agents.yaml"
    prompt.write_text(prompt.read_text().replace("Hand every question", "Answer any question"))
    broken = lab.run(script=SCRIPT, case=tuple(case["name"] for case in delegating))
    assert broken.report.verdicts["fail"] == len(delegating), broken.said
