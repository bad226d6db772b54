"""The model providers that the gateway knows, with their variables and how their URLs are built."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

from yarl import URL

UrlBuilder = Callable[[str, str, str], str]
"""Builds the URL to call from the provider's address, the client's path and the model's name."""

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
_API_SUFFIX = re.compile(r"(/openai/deployments/[^/]*|(/v1(beta)?)?(/openai)?(/v1)?)$")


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
    host_pattern: str = ""
    """Matches the provider's own hosts, where `default_url` does not name them all."""

    def hosts(self, url: URL) -> bool:
        """Return whether the URL is at one of this provider's own hosts."""
        if self.default_url and _origin(url) == _origin(URL(self.default_url)):
            return True
        return url.scheme == "https" and bool(re.fullmatch(self.host_pattern, url.host or " "))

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

    def owns(self, url: URL) -> bool:
        """Return whether this provider's key belongs to the URL.

        A custom address counts with its path, because one host may serve many accounts.
        """
        if not self.custom_url:
            return bool(self.provider.default_url) and self.provider.hosts(url)
        try:
            own = self.target("/", {}, "")
        except ValueError:
            return False
        folder = _API_SUFFIX.sub("", own.path.rstrip("/")) + "/"
        is_within = url.path.startswith(folder) and ".." not in url.parts
        return is_within and _origin(url) == _origin(own)

    def target(self, path: str, query: Mapping[str, str], model: str) -> URL:
        """Return the provider's URL for a request that a client sent to the gateway."""
        base, _, own_query = self.url.partition("?")
        url = URL(self.provider.locate(base.rstrip("/"), _escaped(path), _escaped(model)))
        return url.with_query(own_query).update_query(query)


def machine_proxy(origin: URL) -> str | None:
    """Return the machine's HTTP proxy for a server. A model on loopback is reached directly."""
    if _LOOPBACK.fullmatch(origin.host or "") or proxy_bypass(origin.host_port_subcomponent or ""):
        return None
    proxy = getproxies().get(origin.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _origin(url: URL) -> tuple[str, str, int | None]:
    host = url.host or ""
    return url.scheme, "localhost" if host in ("127.0.0.1", "::1") else host, url.port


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
        host_pattern=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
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
        host_pattern=r"aiplatform\.googleapis\.com",  # Vertex AI's express mode takes this key.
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

# The address of these two depends on a region, so their calls are recognised and not redirected.
BEDROCK = ModelProvider(
    name="bedrock",
    default_url=None,
    key_variables=("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    aliases=("aws",),
    host_pattern=r"bedrock-runtime(-fips)?\.[a-z]{2}(-[a-z]+)+-\d\.(amazonaws\.com|api\.aws)",
)
VERTEX = ModelProvider(
    name="vertex",
    default_url=None,
    key_variables=("GOOGLE_APPLICATION_CREDENTIALS",),
    url_variables=("GOOGLE_VERTEX_BASE_URL",),
    aliases=("vertex_ai", "vertex_ai_beta"),
    host_pattern=r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com",
)

_FAMILIES = {"claude": ("anthropic",), "gemini": ("gemini",), "gpt": ("openai", "azure")}


def likely_providers(model: str) -> tuple[str, ...]:
    """Return the providers that may serve a model with no prefix, the most likely first."""
    return _FAMILIES.get(model.partition("-")[0], ())
