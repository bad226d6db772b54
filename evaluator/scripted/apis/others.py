"""Fixed answers to the requests that are no conversation: embeddings, images and token counts."""

import base64
import random
import re
import struct
from collections.abc import Callable
from typing import Any

from evaluator.scripted.apis.base import Json
from evaluator.scripted.reply import MODEL_NAME, estimate_tokens

_ONE_PIXEL_PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def fixed_answer(path: str, body: Json) -> Json | None:
    """Return the reply to such a request, or None if the path is not one that is known."""
    answers = (answer for pattern, answer in _BY_PATH.items() if re.search(pattern, path))
    return next(({"model": MODEL_NAME} | answer(body) for answer in answers), None)


def _openai_embeddings(body: Json) -> Json:
    texts = _listed(body.get("input"))
    size = body.get("dimensions") or (3072 if "large" in body.get("model", "") else 1536)
    # OpenAI's own client asks for base64, and is several times slower to read a list of numbers.
    encode = _in_base64 if body.get("encoding_format") == "base64" else list
    data = [
        {"object": "embedding", "index": index, "embedding": encode(_vector(text, size))}
        for index, text in enumerate(texts)
    ]
    tokens = estimate_tokens(texts)
    usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
    return {"object": "list", "data": data, "usage": usage}


def _in_base64(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _gemini_embedding(body: Json) -> Json:
    return {"values": _vector(body.get("content"), body.get("outputDimensionality") or 768)}


def _vertex_embeddings(body: Json) -> Json:
    def embed(instance: Any) -> Json:
        counted = {"token_count": estimate_tokens(instance), "truncated": False}
        return {"embeddings": {"values": _vector(instance, 768), "statistics": counted}}

    return {"predictions": list(map(embed, _listed(body.get("instances"))))}


def _titan_embedding(body: Json) -> Json:
    text, size = body.get("inputText"), body.get("dimensions") or 1024
    return {"embedding": _vector(text, size), "inputTextTokenCount": estimate_tokens(text)}


def _images(body: Json) -> Json:
    image = {"b64_json": _ONE_PIXEL_PNG, "url": f"data:image/png;base64,{_ONE_PIXEL_PNG}"}
    return {"created": 0, "data": [image | {"revised_prompt": body.get("prompt")}]}


def _token_count(body: Json) -> Json:
    return dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), estimate_tokens(body))


_BY_PATH: dict[str, Callable[[Json], Json]] = {
    r"/api/embeddings$": lambda body: {"embedding": _vector(body.get("prompt"), 768)},
    r"/api/embed$": lambda body: {"embeddings": [_vector(t, 768) for t in _listed(body["input"])]},
    r"/embeddings$": _openai_embeddings,
    r":embedContent$": lambda body: {"embedding": _gemini_embedding(body)},
    r":batchEmbedContents$": lambda b: {"embeddings": list(map(_gemini_embedding, b["requests"]))},
    r"embedding[^/]*:predict$": _vertex_embeddings,
    r"titan-embed.*/invoke$": _titan_embedding,
    r"/images/generations$": _images,
    r"(count[_-]?[tT]okens(:rawPredict)?|/input_tokens)$": _token_count,
    r"/models$": lambda _: {"object": "list", "data": [{"id": MODEL_NAME, "object": "model"}]},
    r"/api/tags$": lambda _: {"models": [{"name": MODEL_NAME, "model": MODEL_NAME}]},
    r"/api/show$": lambda _: {"template": "", "model_info": {}},
}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _vector(text: object, size: int) -> list[float]:
    """Make an embedding close to every other, so that a search finds whatever was stored."""
    noise = random.Random(str(text))
    return [round((1 + noise.uniform(-0.2, 0.2)) / size**0.5, 6) for _ in range(size)]
