"""The versions of CrewAI that the tests run on."""

import os

from tools.environments import environment

LATEST = os.environ.get("CREWGATE_TESTS_CREWAI", "1.15.44")
OLDER = ("0.203.2", "1.0.0", "1.9.3")
LEGACY = ("0.102.0", "0.134.0", "0.186.1")
"""With no event bus, with its first one, and with today's. Only a few tests run on these."""


def crew_python(version=LATEST):
    return environment(f"crewai=={version}")


def oldest_python():
    """The oldest supported CrewAI, with the libraries that projects of its time often have."""
    return environment("crewai==0.100.1", "langchain-groq==0.3.8", "streamlit==1.41.1")
