"""Proposes a suite's `hosts` section from the requests that a crew was seen to make."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from evaluator.checks.request_spans import requests_in
from evaluator.starter.yaml_text import comment, indent, inline
from evaluator.trace import Trace
from evaluator.trial.outages import is_incidental
from evaluator.worker.hosts import LOCALHOST, HostPattern, canonical_host, host_label

_ADVICE = (
    "The crew contacted these hosts. With `record`, requests are live at night, and a replay "
    "answers them from the recording without sending them."
)


@dataclass
class ObservedHost:
    """What the observed trials did at one host."""

    methods: set[str] = field(default_factory=set)
    """An empty string stands for a connection that could not be read."""
    trials: set[tuple[str, int]] = field(default_factory=set)
    is_model: bool = False


def hosts_section(traces: Sequence[Trace]) -> list[str]:
    """Return the section as lines of YAML, or no lines if the crew contacted no service."""
    seen = _observed_hosts(traces)
    # A port that changes with each trial belongs to a server that the crew starts for itself.
    stable = {
        host: use
        for host, use in seen.items()
        if not host.startswith(LOCALHOST) or len(use.trials) > 1 or len(traces) == 1
    }
    if all(use.is_model for use in stable.values()):
        return []
    rules = [_rule(host, use) for host, use in sorted(stable.items())]
    block = '# "*": block  # Refuse every other host.'
    return ["", *comment(_ADVICE), "hosts:", *indent([*rules, block])]


def _observed_hosts(traces: Iterable[Trace]) -> dict[str, ObservedHost]:
    seen: dict[str, ObservedHost] = defaultdict(ObservedHost)
    for trace in traces:
        for span, request in requests_in(trace.spans):
            host = host_label(canonical_host(request.host), request.port)
            if _is_valid(host) and not is_incidental(span, request, trace.tool_calls):
                seen[host].methods.add(request.method)
                seen[host].trials.add((trace.case, trace.trial))
                seen[host].is_model |= request.model_call
    return seen


def _is_valid(host: str) -> bool:
    """A model may have made up the host, so it need not be one that a suite can name."""
    try:
        return not HostPattern.parse(host).is_wildcard
    except ValueError:
        return False


def _rule(host: str, use: ObservedHost) -> str:
    if use.is_model:
        return f"{inline(host)}: live  # The model, whose calls are always recorded."
    if "" in use.methods:
        return f"{inline(host)}: live  # It cannot be recorded, as its traffic cannot be read."
    methods = ", ".join(sorted(method for method in use.methods if method.isalpha()))
    return f"{inline(host)}: record  # {methods}"
