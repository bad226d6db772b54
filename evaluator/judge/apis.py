"""The judge's request and reply, in the format of each provider's API."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

_MAX_REPLY_TOKENS = 4096


@dataclass(frozen=True, kw_only=True)
class JudgePrompt:
    """A request for JSON from the judge's model, before it is put in a provider's format."""

    system: str
    messages: Sequence[str]
    """The user's and the model's messages in turn, starting and ending with the user's."""
    schema: dict[str, Any]
    deterministic: bool
    """Whether to ask for temperature 0. Otherwise the provider's default applies."""

    def temperature(self, without: Collection[str]) -> dict[str, int]:
        return {"temperature": 0} if self.deterministic and "temperature" not in without else {}

    def turns(self, model_role: str = "assistant") -> list[tuple[str, str]]:
        return [(model_role if i % 2 else "user", text) for i, text in enumerate(self.messages)]


@dataclass(frozen=True, kw_only=True)
class OpenAIJudgeApi:
    """Writes the judge's requests for OpenAI's chat API, which most providers also speak."""

    model: str

    @property
    def path(self) -> str:
        return "/chat/completions"

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def body(self, prompt: JudgePrompt, without: Collection[str]) -> dict[str, Any]:
        """Build the request, leaving out the options in `without`: `temperature` or `format`."""
        turns = [("system", prompt.system), *prompt.turns()]
        body: dict[str, Any] = {"model": self.model, "messages": _messages(turns)}
        body |= prompt.temperature(without)
        if "format" not in without:
            schema = {"name": prompt.schema["title"], "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def text(self, reply: Any) -> Any:
        content = reply["choices"][0]["message"]["content"]
        return _joined(content) if isinstance(content, list) else content


class AzureJudgeApi(OpenAIJudgeApi):
    """Writes the judge's requests for Azure OpenAI, which has its own path and key header."""

    @property
    def path(self) -> str:
        return "/openai/v1/chat/completions"

    def headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}


class AnthropicJudgeApi(OpenAIJudgeApi):
    """Writes the judge's requests for Anthropic's Messages API."""

    @property
    def path(self) -> str:
        return "/v1/messages"

    def headers(self, key: str) -> dict[str, str]:
        # The version after this, 2026-10-21, refuses `temperature` for every model.
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def body(self, prompt: JudgePrompt, without: Collection[str]) -> dict[str, Any]:
        return {
            "model": self.model,
            "max_tokens": _MAX_REPLY_TOKENS,
            "system": prompt.system,
            "messages": _messages(prompt.turns()),
            **prompt.temperature(without),
        }

    def text(self, reply: Any) -> Any:
        return _joined(reply["content"])


class GeminiJudgeApi(OpenAIJudgeApi):
    """Writes the judge's requests for Google's Gemini API."""

    @property
    def path(self) -> str:
        return f"/v1beta/models/{quote(self.model.removeprefix('models/'))}:generateContent"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def body(self, prompt: JudgePrompt, without: Collection[str]) -> dict[str, Any]:
        shaped = {} if "format" in without else {"responseMimeType": "application/json"}
        return {
            "systemInstruction": {"parts": [{"text": prompt.system}]},
            "contents": [{"role": r, "parts": [{"text": t}]} for r, t in prompt.turns("model")],
            "generationConfig": {**prompt.temperature(without), **shaped},
        }

    def text(self, reply: Any) -> Any:
        return _joined(reply["candidates"][0]["content"]["parts"])


def judge_api_for(provider: str, model: str) -> OpenAIJudgeApi:
    """Return the request format that a provider expects."""
    own = {"anthropic": AnthropicJudgeApi, "azure": AzureJudgeApi, "gemini": GeminiJudgeApi}
    return own.get(provider, OpenAIJudgeApi)(model=model)


def _messages(turns: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"role": role, "content": text} for role, text in turns]


def _joined(parts: list[dict[str, Any]]) -> str:
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))
