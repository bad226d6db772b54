"""crewgate: does the crew still do the right thing, by the right route, often enough?"""

from pathlib import Path

__version__ = "1.0.0"


def bundled(name: str) -> Path:
    """Find a folder that ships with crewgate, in a wheel or in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "bundled" / name
    return in_wheel if in_wheel.exists() else package.parent / name
