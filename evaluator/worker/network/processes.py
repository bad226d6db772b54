"""Points the crew's child processes, and libraries written in C, at the proxy."""

from __future__ import annotations

import base64
import json
import multiprocessing.util
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .clients import LIBRARIES, wrapping
from .link import ProxyLink

_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_ENV_POSITION = 10
"""Where `env` stands among the positional arguments of `subprocess.Popen`."""
_OFFLINE_PROGRAMS = {"uname", "ldconfig", "file", "sysctl", "lsb_release", "objdump", "gcc", "ld"}
"""Programs that the standard library runs to learn about the machine."""

_SANDBOX_BUNDLE = os.environ.get("SSL_CERT_FILE")


def redirect_processes(link: ProxyLink, settings: dict[str, Any]) -> None:
    """Give every child process the proxy's address and certificate.

    A child is free to ignore them, so crewgate is told of each one that starts.
    """
    # `putenv` leaves `os.environ` as the crew expects it, and reaches C code and `os.system`.
    for name, value in proxy_variables(settings, os.environ).items():
        os.putenv(name, value)

    def note_start(command: Any) -> None:
        if (program := _program(command)) not in _OFFLINE_PROGRAMS:
            link.recorder.send({"process": program})

    # MCP clients, among others, start a child with an environment of their own making.
    @wrapping(subprocess.Popen, "__init__")
    def _(init: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        if len(args) <= _ENV_POSITION:
            given = os.environ if kwargs.get("env") is None else kwargs["env"]
            env = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
            kwargs["env"] = env | proxy_variables(settings, env)
        init(self, *args, **kwargs)
        note_start(self.args)

    def start_noted(start: Any, command: Any, *args: Any, **kwargs: Any) -> Any:
        note_start(command)
        return start(command, *args, **kwargs)

    for name in ("system", "execv", "execve", "posix_spawn", "posix_spawnp"):
        wrapping(os, name)(start_noted)

    # multiprocessing starts a fresh interpreter through this function, and not through `Popen`:
    # https://github.com/python/cpython/blob/3.13/Lib/multiprocessing/util.py
    @wrapping(multiprocessing.util, "spawnv_passfds")
    def _(spawn: Any, path: Any, args: Any, passfds: Any) -> Any:
        if "resource_tracker" not in str(args):
            note_start(path)
        return spawn(path, args, passfds)


def proxy_variables(settings: dict[str, Any], env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to add to a child's environment.

    The password in the proxy's URL holds the settings that these replace, for the proxy to apply.
    """
    address, bundle = f"127.0.0.1:{settings['port']}", settings["bundle"]
    own = {name: env.get(name) or env.get(name.upper()) for name in _PROXY_VARIABLES}
    pinned = any(env.get(name) not in (None, bundle, _SANDBOX_BUNDLE) for name in _BUNDLE_VARIABLES)
    proxies = {
        name.removesuffix("_proxy"): value
        for name, value in own.items()
        if value and address not in value
    }
    replaced = json.dumps({"proxies": proxies, "pinned": pinned}).encode()
    password = base64.urlsafe_b64encode(replaced).decode().rstrip("=")
    url = f"http://crewgate:{password}@{address}" if proxies or pinned else f"http://{address}"
    values = {"http_proxy": url, "https_proxy": url, "no_proxy": ""}
    return {
        **values,
        **{name.upper(): value for name, value in values.items()},
        "NODE_USE_ENV_PROXY": "1",
        **({} if pinned else dict.fromkeys(_BUNDLE_VARIABLES, bundle)),
        "CREWGATE_PROXY": "" if pinned else _launch(settings),
    }


def _launch(settings: dict[str, Any]) -> str:
    """Tell a Python child's `sitecustomize` to load `joining` once it imports an HTTP library."""
    launch = {
        "bundle": str(Path(__file__).parents[3]),
        "module": f"{__package__}.joining",
        "frameworks": [*LIBRARIES, "httpx", "httpx2"],
        "proxy": {name: settings[name] for name in ("authority", "bundle", "port", "tunnels")},
    }
    return json.dumps(launch)


def _program(command: Any) -> str:
    first = command if isinstance(command, (str, bytes, os.PathLike)) else next(iter(command), "")
    return Path(next(iter(os.fsdecode(first).split()), "")).name
