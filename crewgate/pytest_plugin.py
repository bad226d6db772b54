"""The pytest plugin. It adds two options, and imports nothing more unless `--crewgate` is given."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crewgate")
    group.addoption("--crewgate", metavar="SUITE", action="append", help="Test each case of SUITE.")
    group.addoption(
        "--crewgate-flags",
        metavar="FLAGS",
        default="",
        help="Flags of `crewgate run`, as in --crewgate-flags='--tier nightly'.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("crewgate"):
        from crewgate._pytest_cases import SuitePlugin

        config.pluginmanager.register(SuitePlugin(config), "crewgate-suite")
    elif config.getoption("crewgate_flags"):
        raise pytest.UsageError("--crewgate-flags needs --crewgate SUITE, or no case would run.")
