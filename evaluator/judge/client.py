"""Ask the judge's model for JSON that fits a schema, and retry when the reply does not."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from evaluator.checks.questions import CannotJudge
from evaluator.judge.apis import JudgePrompt, OpenAIJudgeApi
from evaluator.text import clip, quote

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

TRIES = 3
_SILENT = "It said nothing. Its provider may have filtered the reply, or its tokens run out."


class RequestRejected(Exception):
    """The provider rejected the judge's request. The message is the provider's own."""


class UnusableReply(Exception):
    """A judge's reply holds no grade, and another try may. The message says what is wrong."""


Post = Callable[[dict[str, Any]], Awaitable[bytes]]
"""Sends a request body and returns the reply's body.

It raises RequestRejected, TimeoutError or CannotJudge.
"""


async def until_usable(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try again after a timeout or an unusable reply, and raise CannotJudge after the last try."""
    for _ in range(TRIES):
        try:
            return await attempt()
        except TimeoutError:
            why = "It did not answer in time. If it is only slow, raise `judge.timeout_seconds`."
        except UnusableReply as flaw:
            why = str(flaw)
    raise CannotJudge(f"The judge gave no usable reply in {TRIES} tries. {why}")


class JudgeClient:
    """Sends prompts to the judge's model and returns validated replies."""

    def __init__(self, api: OpenAIJudgeApi, post: Post) -> None:
        self._api, self._post = api, post
        self._refused: frozenset[str] = frozenset()

    async def ask(
        self, system: str, messages: Sequence[str], shape: type[M], deterministic: bool
    ) -> M:
        """Return the model's reply as an instance of `shape`, or raise CannotJudge.

        An invalid reply is sent back to the model, together with what is wrong with it.
        """
        schema = shape.model_json_schema()
        system += f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(schema)}"
        prompt = JudgePrompt(
            system=system, messages=messages, schema=schema, deterministic=deterministic
        )

        async def attempt() -> M:
            nonlocal prompt
            text = self._text(await self._deliver(prompt))
            try:
                reply = shape.model_validate(_json_in(text))
            except (ValueError, RecursionError) as error:
                flaw = describe_error(error)
            else:
                if not _is_copied(reply, messages):
                    return reply
                flaw = "The reply is copied from the prompt, and is no grade of your own."
            again = [clip(text, 1000) or "(nothing)", f"{flaw} Reply again, with only the JSON."]
            prompt = replace(prompt, messages=[*prompt.messages, *again])
            raise UnusableReply(f"{flaw} It said {quote(text, 120)}." if text.strip() else _SILENT)

        return await until_usable(attempt)

    async def _deliver(self, prompt: JudgePrompt) -> bytes:
        """Send a prompt, dropping the optional parameters that the model rejects from now on."""
        without = self._refused
        while True:
            body = self._api.body(prompt, without)
            try:
                reply = await self._post(body)
            except RequestRejected as refusal:
                without |= {"temperature" if "temperature" in str(refusal).lower() else "format"}
                if self._api.body(prompt, without) == body:
                    raise CannotJudge(
                        f"The judge refused its request. {str(refusal).rstrip('.')}. "
                        "If that was too long, lower the judge's `max_characters`."
                    ) from None
            else:
                self._refused |= without
                return reply

    def _text(self, body: bytes) -> str:
        try:
            text = self._api.text(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return ""
        return text if isinstance(text, str) else ""


def _is_copied(reply: BaseModel, messages: Sequence[str]) -> bool:
    """Whether the reply repeats the prompt's example, as weak models do, and so is no grade."""
    reason = f'"reason": {json.dumps(getattr(reply, "reason", None))}'
    return hasattr(reply, "score") and any(reason in message for message in messages)


def _json_in(text: str) -> Any:
    """Parse the JSON object in a reply, skipping code fences and any reasoning before it."""
    # Inside a reply that has begun, the tag is a quotation of the crew.
    if not text.lstrip().startswith(("{", "```")):
        text = text.partition("</think>")[2] or text
    return json.loads(text[text.find("{") : text.rfind("}") + 1], object_hook=_normalised)


def _normalised(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(verdict := fields.get("verdict"), str):
        fields["verdict"] = verdict.strip().lower()
    if isinstance(fields.get("verdicts"), dict):  # As one of DeepEval's own examples has it.
        fields["verdicts"] = [fields["verdicts"]]
    return fields


def describe_error(error: Exception) -> str:
    """Say in a sentence why a reply could not be read."""
    if not isinstance(error, ValidationError):
        return "The reply is not JSON."
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "the reply"
    return f"In `{where}`: {first['msg'].removeprefix('Value error, ')}."
