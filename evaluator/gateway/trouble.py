"""What a bad reply means: whose doing it is, and whether another try could mend it."""

import contextlib
import email.utils
import re
import time
from dataclasses import dataclass
from typing import Literal

from evaluator.gateway.messages import Reply
from evaluator.gateway.providers import Provider
from evaluator.gateway.replies import Reading, error_message

Kind = Literal[
    "refused",  # The request is itself wrong, which is the crew's doing. Nothing else here is.
    "throttled",
    "passing",  # The provider failed, and may do better next time.
    "lasting",  # It failed, and says that it would again.
    "misdirected",  # The key, the address or the model's name is wrong.
    "exhausted",  # The account has nothing left.
]

_CREWS_MISTAKES = {400, 413, 422}
_BAD_KEY = re.compile(r"API key (not valid|expired)|API_KEY_INVALID")  # Gemini's status is 400.
# Gemini words a minute's limit and a day's alike, and only the quota's id tells them apart.
_EXHAUSTED = re.compile(
    r"insufficient_quota|credit balance is too low|billing_hard_limit|quotaId\W+[\w-]*PerDay"
)
_SCRIPTED = re.compile(r'"type": "scripted"')
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


@dataclass(frozen=True)
class Trouble:
    kind: Kind
    message: str
    retry_after: float = 0.0


def diagnose(provider: Provider, reply: Reply, reading: Reading) -> Trouble | None:
    """None for a good reply."""
    if reply.status < 300 and reading.is_json and not reading.error:
        return None
    status, text = reply.status, reply.body.decode(errors="replace")
    if status < 300 and reading.is_json:  # Once a stream has begun, its status cannot change.
        status = reading.error_status or 500
    said = f"{provider.name} answered {status}: {error_message(reply.body)}"

    def advising(kind: Kind, suspect: str) -> Trouble:
        return Trouble(kind, f"{said.rstrip('.')}. Check {suspect}.")

    if status == 402 or _EXHAUSTED.search(text):
        return advising("exhausted", f"the quota and billing of {provider.key_variables[0]}")
    if status in (401, 403) or _BAD_KEY.search(text):
        return advising("misdirected", provider.key_variables[0])
    if status in _CREWS_MISTAKES:
        return Trouble("refused", said)
    if status in (404, 405) or (status < 400 and text.strip()):
        return advising("misdirected", f"the model's name and {provider.url_variables[0]}")
    if reply.header("x-should-retry") == "false" or _SCRIPTED.search(text):
        return Trouble("lasting", said)
    return Trouble("throttled" if status == 429 else "passing", said, retry_after(reply))


def retry_after(reply: Reply) -> float:
    """The seconds that the provider asks for, in any of its spellings."""
    with contextlib.suppress(ValueError):
        return max(0.0, float(reply.header("retry-after-ms")) / 1000)
    with contextlib.suppress(ValueError):
        return max(0.0, float(reply.header("retry-after")))
    with contextlib.suppress(ValueError, OverflowError):
        moment = email.utils.parsedate_to_datetime(reply.header("retry-after"))
        return max(0.0, moment.timestamp() - time.time())
    return float(found[1]) if (found := _RETRY_DELAY.search(reply.body)) else 0.0
