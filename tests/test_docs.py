"""The manual says what the code does."""

import json
import re

import jsonschema
import pytest
import yaml

from evaluator.schema import SuiteSection
from evaluator.suite.document import read_document
from evaluator.suite.settings import SuiteFile
from tests.support.needs import REPOSITORY
from tools.reference import generated_files

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SCHEMA = json.loads((REPOSITORY / "schema/crewgate.schema.json").read_text())
VALIDATOR = jsonschema.validators.validator_for(SCHEMA)(SCHEMA)
SUITES = [
    pytest.param(block, id=f"{page.name}:{number}")
    for page in PAGES
    for number, block in enumerate(
        re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)
    )
    if isinstance(data := yaml.safe_load(block), dict)
    and data.keys() & SuiteFile.model_fields.keys()
    if "rules" not in data
]


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("block", SUITES)
def test_each_suite_in_the_docs_is_valid_and_fits_the_schema(block, tmp_path):
    if "cases" not in yaml.safe_load(block):
        block += "cases: [{name: a}]\n"
    (tmp_path / "suite.yaml").write_text(block)
    assert isinstance(
        SuiteFile.model_validate(read_document(tmp_path / "suite.yaml").data), SuiteSection
    )
    VALIDATOR.validate(yaml.safe_load(block))


def test_the_schema_refuses_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"cases": [{"name": "a", "expect": [{"delegate": "B"}]}]}, SCHEMA)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
