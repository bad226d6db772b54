import os

import pytest
from hypothesis import settings

from evaluator.gateway.providers import PROVIDERS
from tests.support.environments import LATEST, OLDER, crew_python
from tests.support.lab import NO_METADATA_LOOKUP, Lab, Zygotes

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


def pytest_configure():
    """The tests may themselves be running on GitHub, or beside someone's real keys."""
    urls = {name for provider in PROVIDERS for name in provider.url_variables}
    for name in list(os.environ):
        if (
            name.startswith(("GITHUB_", "AWS_", "AZURE_", "GOOGLE_"))
            or name.endswith("_API_KEY")
            or name in urls
        ):
            del os.environ[name]
    os.environ.update(NO_METADATA_LOOKUP)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"zygotes", "run_code"} & set(item.fixturenames):
            item.add_marker("crew")


@pytest.fixture(scope="session")
def zygotes():
    with Zygotes() as started:
        yield started


@pytest.fixture
def lab(tmp_path, zygotes):
    """A project's folder, to be run on the latest CrewAI."""
    return Lab(tmp_path, zygotes, crew_python())


@pytest.fixture(params=[*OLDER, LATEST])
def crewai_version(request):
    return request.param


@pytest.fixture
def every_lab(tmp_path, zygotes, crewai_version):
    """The same, on each supported version in turn."""
    return Lab(tmp_path, zygotes, crew_python(crewai_version))
