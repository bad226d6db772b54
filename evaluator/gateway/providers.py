"""The model providers that the gateway knows, with their variables and how their URLs are built."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.request import getproxies, proxy_bypass

from yarl import URL

UrlBuilder = Callable[[str, str, str], str]
"""Builds the URL to call from the provider's address, the client's path and the model's name."""

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")


def _appended(base: str, path: str, _: str) -> str:
    return base + path


def _anthropic(base: str, path: str, _: str) -> str:
    """Accept both forms of the address: Anthropic's client takes a host, and LiteLLM a full URL."""
    return re.sub(r"/v1(/messages)?$", "", base) + "/v1" + path.removeprefix("/v1")


def _gemini(base: str, path: str, _: str) -> str:
    """Add the API version if it is missing. Google's client sends it, and LiteLLM does not."""
    if not path.startswith(("/v1", "/upload")):
        path = ("/v1beta" if path.startswith(("/models", "/cached")) else "/v1beta/openai") + path
    return re.sub(r"/v1(beta)?(/openai)?$", "", base) + path


def _ollama(base: str, path: str, _: str) -> str:
    """Accept a bare host, as OLLAMA_HOST may be. Ollama's API is under /api, OpenAI's under /v1."""
    if "://" not in base:
        base = f"http://{base}" if ":" in base.rpartition("]")[2] else f"http://{base}:11434"
    return base.removesuffix("/v1") + (path if path.startswith(("/api/", "/v1/")) else f"/v1{path}")


def _azure(base: str, path: str, model: str) -> str:
    """Add the deployment to the path.

    CrewAI adds it only when the address is Azure's, and in a trial the address is the gateway's.
    """
    root = re.sub(r"/openai(/.*)?$", "", base)
    if path.startswith("/openai/"):
        return root + path
    if base == root and (URL(base).host or "").endswith(".openai.azure.com"):
        return f"{root}/openai/deployments/{model.removeprefix('azure/')}{path}"
    return base.removesuffix(path) + path


@dataclass(frozen=True, kw_only=True)
class ModelProvider:
    """A model provider, such as OpenAI, and the environment variables that configure it."""

    name: str
    default_url: str | None
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    """The gateway reads these to find the provider, and sets them in a trial to its own address."""
    needs_key: bool = True
    aliases: tuple[str, ...] = ()
    """Other prefixes that stand for this provider in a model's name, as `claude/` does."""
    locate: UrlBuilder = _appended

    def upstream(self, environ: Mapping[str, str]) -> "ProviderEndpoint":
        """Read this provider's address and key from the environment."""

        def first(names: tuple[str, ...]) -> str | None:
            # GitHub passes a secret that was never set as an empty string.
            return next((value for n in names if (value := environ.get(n, "").strip())), None)

        return ProviderEndpoint(self, first(self.url_variables), first(self.key_variables))


@dataclass(frozen=True)
class ProviderEndpoint:
    """The address and key that this machine's environment gives for one provider."""

    provider: ModelProvider
    custom_url: str | None
    key: str | None

    @property
    def url(self) -> str:
        return (self.custom_url or self.provider.default_url or "").rstrip("/")

    @property
    def is_set_up(self) -> bool:
        return bool(self.custom_url or self.key)

    @property
    def unset(self) -> list[str]:
        """The variables that must still be set. A server at a custom address may need no key."""
        provider = self.provider
        key = [provider.key_variables[0]] if provider.needs_key and not self.is_set_up else []
        return key if self.url else [*key, provider.url_variables[0]]

    @cached_property
    def proxy(self) -> str | None:
        """The machine's HTTP proxy for this provider. A model on loopback is reached directly."""
        url = self.target("/", {}, "")
        if _LOOPBACK.fullmatch(url.host or "") or proxy_bypass(url.host_port_subcomponent or ""):
            return None
        proxy = getproxies().get(url.scheme)
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy

    def target(self, path: str, query: Mapping[str, str], model: str) -> URL:
        """Return the provider's URL for a request that a client sent to the gateway."""
        base, _, own_query = self.url.partition("?")
        url = URL(self.provider.locate(base.rstrip("/"), _escaped(path), _escaped(model)))
        return url.with_query(own_query).update_query(query)


def _escaped(text: str) -> str:
    return URL.build(path=text).raw_path


def _compatible(name: str, url: str) -> ModelProvider:
    """Describe an OpenAI-compatible provider. CrewAI reads `*_BASE_URL`, LiteLLM `*_API_BASE`."""
    prefix = name.upper()
    return ModelProvider(
        name=name,
        default_url=url,
        key_variables=(f"{prefix}_API_KEY",),
        url_variables=(f"{prefix}_BASE_URL", f"{prefix}_API_BASE"),
    )


PROVIDERS = (
    _compatible("openai", "https://api.openai.com/v1"),
    ModelProvider(
        name="azure",
        default_url=None,
        key_variables=("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        url_variables=("AZURE_ENDPOINT", "AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
        aliases=("azure_openai",),
        locate=_azure,
    ),
    ModelProvider(
        name="anthropic",
        default_url="https://api.anthropic.com",
        key_variables=("ANTHROPIC_API_KEY",),
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
        aliases=("claude",),
        locate=_anthropic,
    ),
    ModelProvider(
        name="gemini",
        default_url="https://generativelanguage.googleapis.com",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
        aliases=("google",),
        locate=_gemini,
    ),
    _compatible("groq", "https://api.groq.com/openai/v1"),
    _compatible("openrouter", "https://openrouter.ai/api/v1"),
    _compatible("deepseek", "https://api.deepseek.com/v1"),
    _compatible("cerebras", "https://api.cerebras.ai/v1"),
    _compatible("dashscope", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    _compatible("deepinfra", "https://api.deepinfra.com/v1/openai"),
    _compatible("nvidia_nim", "https://integrate.api.nvidia.com/v1"),
    _compatible("sambanova", "https://api.sambanova.ai/v1"),
    ModelProvider(
        name="ollama",
        default_url="http://localhost:11434",
        key_variables=("OLLAMA_API_KEY",),
        url_variables=("OLLAMA_HOST", "OLLAMA_API_BASE"),
        needs_key=False,
        aliases=("ollama_chat",),
        locate=_ollama,
    ),
    ModelProvider(
        name="hosted_vllm",
        default_url="http://localhost:8000/v1",
        key_variables=("VLLM_API_KEY", "HOSTED_VLLM_API_KEY"),
        url_variables=("VLLM_BASE_URL", "HOSTED_VLLM_API_BASE"),
        needs_key=False,
    ),
)

_FAMILIES = {"claude": ("anthropic",), "gemini": ("gemini",), "gpt": ("openai", "azure")}


def likely_providers(model: str) -> tuple[str, ...]:
    """Return the providers that may serve a model with no prefix, the most likely first."""
    return _FAMILIES.get(model.partition("-")[0], ())
