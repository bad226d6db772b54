"""The providers' chat APIs that the scripted model speaks, one module each."""

import re

from evaluator.scripted.apis.anthropic import AnthropicMessages, BedrockInvoke
from evaluator.scripted.apis.base import ChatApi
from evaluator.scripted.apis.bedrock import BedrockConverse
from evaluator.scripted.apis.gemini import GeminiContent
from evaluator.scripted.apis.ollama import OllamaChat, OllamaGenerate
from evaluator.scripted.apis.openai import OpenAIChat
from evaluator.scripted.apis.responses import OpenAIResponses

_BY_PATH: dict[str, ChatApi] = {
    r"/chat/completions$": OpenAIChat(),
    r"/responses$": OpenAIResponses(),
    r"/messages$": AnthropicMessages(),
    r"/anthropic/models/(?!count-tokens).+:(streamR|r)awPredict$": AnthropicMessages(),
    r"anthropic\..+/invoke(-with-response-stream)?$": BedrockInvoke(),
    r":(streamG|g)enerateContent$": GeminiContent(),
    r"/converse(-stream)?$": BedrockConverse(),
    r"/api/chat$": OllamaChat(),
    r"/api/generate$": OllamaGenerate(),
}


def chat_api_at(path: str) -> ChatApi | None:
    """Return the API that a request's path belongs to, whatever comes before it in the path."""
    return next((api for pattern, api in _BY_PATH.items() if re.search(pattern, path)), None)
