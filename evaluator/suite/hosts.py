"""The suite's `hosts` section, which says what happens to a trial's requests to each host."""

from typing import Annotated

from pydantic import AfterValidator

from evaluator.worker.hosts import HostMode, HostPattern


def _distinct_patterns(hosts: dict[str, HostMode]) -> dict[str, HostMode]:
    first: dict[HostPattern, str] = {}
    for text, mode in hosts.items():
        other = first.setdefault(HostPattern.parse(text), text)
        if hosts[other] != mode:
            raise ValueError(f"`{other}` and `{text}` are the same host: keep one of them")
    return hosts


Hosts = Annotated[dict[str, HostMode], AfterValidator(_distinct_patterns)]
