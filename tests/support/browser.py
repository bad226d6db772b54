"""Debian's Chromium, which stands in for the one that Playwright would download."""

import shutil
from pathlib import Path

from tests.support.needs import need


def chromium():
    found = shutil.which("chromium")
    need(found, "there is no `chromium` on the PATH")
    return found


def browser_environ():
    """The variables with which a run finds it."""
    return {"PATH": str(Path(chromium()).parent)}
