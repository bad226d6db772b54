"""Tiny packages to install, and a probe that takes the worker's place in a sandbox."""

import asyncio
import contextlib
import json
import os
import time
import zipfile

from evaluator.options import RunOptions
from evaluator.project.model import Project
from evaluator.sandbox.choose import choose_sandbox
from evaluator.suite.sandbox import SandboxSettings
from tests.support.images import engine

PROBE = b"""
import glob, importlib.metadata, json, os, subprocess, sys, time
def installed():
    return {d.name: d.version for d in importlib.metadata.distributions()}
for line in sys.stdin:
    print(json.dumps(eval(json.loads(line))), flush=True)
"""

# A build backend that needs nothing installed, so that path dependencies build offline.
BACKEND = """
import pathlib, re, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = re.search(r'name = "(.*)"', pathlib.Path("pyproject.toml").read_text())[1]
    file, info = f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{file}", "w") as wheel:
        wheel.write(f"{name}.py")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return file
"""


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def wheel(folder, name, version, *requires, code=""):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": "\n".join(metadata + [f"Requires-Dist: {line}" for line in requires]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return path


def pyproject(*dependencies, name="crew", more=""):
    listed = json.dumps(dependencies)
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {listed}\n{more}\n'


def library(folder, *dependencies, code="", more=""):
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    project = pyproject(*dependencies, name=folder.name, more=f"{more}\n{backend}")
    files = {"pyproject.toml": project, "backend.py": BACKEND, f"{folder.name}.py": code}
    return write(folder, files)


def sandbox(root, *, settings=None, network=True, environ=None, package_cache=None, **options):
    return choose_sandbox(
        Project(root=root, home=root, entry="crew.py"),
        SandboxSettings.model_validate(settings or {}),
        RunOptions(**options),
        suite_dir=root,
        network=network,
        environ={**os.environ, **(environ or {})},
        package_cache=package_cache,
    )


class Probe:
    def __init__(self, connection):
        self.connection = connection

    async def __call__(self, expression):
        """The expression's value in the sandbox, or None if the probe died."""
        self.connection.writer.write(json.dumps(expression).encode() + b"\n")
        await self.connection.writer.drain()
        line = await asyncio.wait_for(self.connection.reader.readline(), 60)
        return json.loads(line or "null")


@contextlib.asynccontextmanager
async def probing(box, said=None):
    async with box.open((said if said is not None else []).append) as connection:
        yield Probe(connection)


def ask(box, expression="installed()", said=None):
    async def once():
        async with probing(box, said) as probe:
            return await probe(expression)

    return asyncio.run(once())


def running(marker):
    """The containers in which some process has the marker in its command line."""
    found = []
    for each in engine().api.containers():
        try:
            found += [each["Id"]] if marker in str(engine().api.top(each["Id"])) else []
        except OSError:  # Another test's container has just gone.
            continue
    return found


def exists(name):
    return any(each["Id"].startswith(name) for each in engine().api.containers(all=True))


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return result
