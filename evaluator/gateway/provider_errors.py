"""Classifies a provider's error replies by whose fault they are and whether a retry could help."""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from evaluator.gateway.destinations import Destination
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.replies import ReplySummary
from evaluator.text import clip

ProviderErrorKind = Literal[
    "refused",  # The request is wrong. This is the only kind that is the crew's fault.
    "throttled",
    "transient",  # The provider failed, and a retry may succeed.
    "permanent",  # The provider failed, and a retry would fail too.
    "misconfigured",  # The key, the address or the model's name is wrong.
    "exhausted",  # The account has no quota or credit left.
]

_Diagnosis = tuple[ProviderErrorKind, str]
"""The kind of an error, and the advice to give with it."""

_REFUSED: _Diagnosis = "refused", ""
_THROTTLED: _Diagnosis = "throttled", ""
_BAD_KEY: _Diagnosis = "misconfigured", "Check {key}."
_BAD_ADDRESS: _Diagnosis = "misconfigured", "Check the model's name and {address}."
_EXHAUSTED: _Diagnosis = "exhausted", "Check the quota and billing of {key}."

_BY_STATUS = {
    **dict.fromkeys((400, 413, 422), _REFUSED),
    **dict.fromkeys((401, 403), _BAD_KEY),
    **dict.fromkeys((404, 405, 410), _BAD_ADDRESS),
    402: _EXHAUSTED,
    429: _THROTTLED,
}
# For these errors the status is misleading, so the message decides. The first match is used.
_BY_MESSAGE: dict[str, _Diagnosis] = {
    # OpenRouter: a 403 from its moderation, and a 402 while calls in flight hold the credit.
    r"flagged_input": _REFUSED,
    r"in_flight_budget": _THROTTLED,
    # DashScope: only this link tells its per-minute limit from OpenAI's "out of quota" message.
    r"#token-limit": _THROTTLED,
    # OpenAI: both are 429s. The second is a request larger than the whole per-minute limit.
    r"insufficient_quota|billing_hard_limit": _EXHAUSTED,
    r"Request too large for .* tokens per min": ("permanent", "Check the rate limits of {key}."),
    # Anthropic: 400s and a 429.
    r"credit balance is too low|API usage limits|monthly spend limit": _EXHAUSTED,
    # Gemini: only the quota's id tells a daily limit from a per-minute one. The others are 400s.
    r"quotaId\W+[\w-]*PerDay": _EXHAUSTED,
    r"API key (not valid|expired)|API_KEY_INVALID": _BAD_KEY,
    r"FAILED_PRECONDITION": ("misconfigured", "Check the region and billing of {key}."),
    # Groq and others answer 400 for a model that they have withdrawn.
    r"model_decommissioned|model_not_found|has reached the end of its life": _BAD_ADDRESS,
    # Bedrock: a 429 for a daily limit, and 400s for a model that cannot be called by that name.
    r"Too many tokens per day": _EXHAUSTED,
    r"model identifier is invalid|on-demand throughput isn.{1,6}t supported": _BAD_ADDRESS,
}
_STATUS_BY_NAME = {
    429: re.compile(r"rate_limit_\w+|too_many_requests|throttlingException"),
    400: re.compile(
        r"invalid_(request_error|prompt)|context_length_exceeded|\w*(policy|image)\w*"
        r"|validationException"
    ),
}
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


@dataclass(frozen=True)
class ProviderError:
    """A failed model call: its kind, a message for the user and any wait that was asked for."""

    kind: ProviderErrorKind
    message: str
    retry_after: float = 0.0


def diagnose(
    to: Destination, reply: ProviderReply, summary: ReplySummary, *, expects_json: bool = True
) -> ProviderError | None:
    """Classify a reply as an error, or return None if it succeeded."""
    status, error = reply.status, summary.error or {}
    if status < 300 and (summary.is_json or not expects_json):
        if not error:
            return None
        status = _status_in_error(error)
    # Only the error is searched: what a model had streamed before it may be about anything.
    text = json.dumps(error, ensure_ascii=False) if error else reply.body.decode(errors="replace")
    said = f"{to.name} answered {status}: "
    said += clip(str(error.get("message") or text), 500) or "no message"
    kind, advice = _classify(reply, status, text)
    if (kind, advice) == _BAD_KEY and to.key_advice:
        return ProviderError(kind, f"{said.rstrip('.')}. {to.key_advice}")
    if advice := advice.format(key=to.key_variable, address=to.address_variable):
        return ProviderError(kind, f"{said.rstrip('.')}. {advice}")
    if kind != "refused" and reply.header("x-should-retry") == "false":
        return ProviderError("permanent", said)
    return ProviderError(kind, said, retry_after(reply))


def _classify(reply: ProviderReply, status: int, text: str) -> _Diagnosis:
    for words, meaning in _BY_MESSAGE.items():
        if re.search(words, text):
            return meaning
    if status < 400 and text.strip() and not reply.is_stream:  # A web page, or a redirect.
        return _BAD_ADDRESS
    return _BY_STATUS.get(status, ("transient", ""))


def _status_in_error(error: Mapping[str, Any]) -> int:
    """Find the status inside an error object. A stream that fails part-way has already sent 200."""
    if isinstance(code := error.get("code"), int) and 400 <= code < 600:
        return code
    for status, name in _STATUS_BY_NAME.items():
        if any(name.fullmatch(str(error.get(field))) for field in ("code", "type")):
            return status
    return 500


def retry_after(reply: ProviderReply) -> float:
    """Return the seconds that the provider asks us to wait, from a header or from the body."""
    with contextlib.suppress(ValueError):
        return max(0.0, float(reply.header("retry-after-ms")) / 1000)
    with contextlib.suppress(ValueError):
        return max(0.0, float(reply.header("retry-after")))
    with contextlib.suppress(ValueError, OverflowError):
        moment = email.utils.parsedate_to_datetime(reply.header("retry-after"))
        return max(0.0, moment.timestamp() - time.time())
    return float(found[1]) if (found := _RETRY_DELAY.search(reply.body)) else 0.0
