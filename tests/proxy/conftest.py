"""Plain functions that use real HTTP libraries, run in the real local sandbox."""

import os
import textwrap

import pytest
import yaml

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.report.reading import read_trace
from tests.support.shop import Shop
from tools.environments import environment

CLIENTS = """
import asyncio, http.client, json, os, socket, ssl, subprocess, sys, urllib.request

def with_urllib(url):
    return urllib.request.urlopen(url).read().decode()

def with_requests(url, **options):
    import requests
    return requests.get(url, **options).text

def with_httpx(url, **options):
    import httpx
    return httpx.get(url, **options).text

def with_async_httpx(url, **options):
    import httpx
    async def get():
        async with httpx.AsyncClient(**options) as client:
            return (await client.get(url)).text
    return asyncio.run(get())

def with_aiohttp(url, trust_env=True, **options):
    import aiohttp
    async def get():
        async with aiohttp.ClientSession(trust_env=trust_env) as client:
            return await (await client.get(url, **options)).text()
    return asyncio.run(get())

def with_botocore(url):
    import botocore.config, botocore.session
    origin, bucket, key = url.rsplit("/", 2)
    client = botocore.session.get_session().create_client(
        "s3", "eu-west-1", endpoint_url=origin,
        aws_access_key_id="stand-in", aws_secret_access_key="stand-in",
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )
    return client.get_object(Bucket=bucket, Key=key)["Body"].read().decode()

def with_child(url, env=None):
    code = f"import urllib.request as u; print(u.urlopen({url!r}).read().decode(), end='')"
    return subprocess.check_output([sys.executable, "-c", code], env=env, text=True)

def in_child(call):
    code = f"from clients import *; print({call}, end='')"
    return subprocess.check_output([sys.executable, "-c", code], text=True)

def raised(call, *args, **options):
    try:
        call(*args, **options)
    except Exception as error:
        return type(error).__name__

def run(code):
    names = dict(globals())
    *statements, last = code.strip().split("\\n")
    exec("\\n".join(statements), names)
    return str(eval(last, names))
"""


def clients_python():
    return environment("aiohttp", "boto3", "httpx", "mcp", "openai", "requests")


class CaseResult:
    """The first trial of one case."""

    def __init__(self, case, out):
        self.case, self.record = case, case.records[0]
        self.trace = read_trace(out / self.record.trace)
        self.outcome, self.output = self.record.outcome, self.trace.output
        self.requests = self.trace.find("request")
        self.said = " ".join(check.message for check in self.record.checks)


@pytest.fixture
def shop():
    with Shop().serve() as served:
        yield served


@pytest.fixture
def run_code(tmp_path):
    """Run a case for each piece of code, whose last line is its answer. Returns them by name."""

    def run(codes, *, expect=(), suite=None, environ=None, **options):
        cases = [
            {
                "name": name,
                "inputs": {"code": textwrap.dedent(code)},
                "expect": expect.get(name, []) if isinstance(expect, dict) else list(expect),
            }
            for name, code in codes.items()
        ]
        whole = {"crew": "clients.py:run", "expect": [{"output": {"excludes": "wrong"}}]}
        (tmp_path / "clients.py").write_text(CLIENTS)
        (tmp_path / "crewgate.yaml").write_text(
            yaml.safe_dump(whole | (suite or {}) | {"cases": cases})
        )
        defaults = {"python": str(clients_python()), "trials": 1, "out": tmp_path / ".crewgate"}
        options = RunOptions(config=tmp_path / "crewgate.yaml", **defaults | options)
        run.report = Pipeline().run(make_plan(options, {"PATH": os.defpath} | (environ or {})))
        return {c.name: CaseResult(c, options.out) for c in run.report.cases if c.records}

    return run
