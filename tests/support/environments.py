"""The versions of CrewAI that the tests run on."""

import os

from tools.environments import environment

LATEST = os.environ.get("CREWGATE_TESTS_CREWAI", "1.15.44")
OLDER = ("0.203.2", "1.0.0", "1.9.3")


def crew_python(version=LATEST):
    return environment(f"crewai=={version}")
