"""Decides which of a project's environment variables go in the suite and which in the workflow."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dotenv
from yarl import URL

from evaluator.gateway.providers import BEDROCK, PROVIDERS, VERTEX
from evaluator.project.outline import EntryPointOutline
from evaluator.secrets import is_secret
from evaluator.suite.document import read_text

_EXAMPLE_FILES = (".env.example", ".env.sample", ".env.template")
_MODEL_VARIABLES = ("MODEL", "MODEL_NAME", "OPENAI_MODEL_NAME")
_KEYS = {name for provider in PROVIDERS for name in provider.key_variables}
_URLS = {name for provider in PROVIDERS for name in provider.url_variables}
_CLOUDS = (BEDROCK, VERTEX)
_ALIASES = {alias: each.name for each in (*PROVIDERS, *_CLOUDS) for alias in each.aliases}
_OTHER_KEYS = {
    "huggingface": ("HF_TOKEN",),
    "watsonx": ("WATSONX_APIKEY",),
}
# These are never given to the crew. They belong to crewgate or the sandbox, or they would make
# model calls bypass the gateway, or they would send a record of each trial to a third party.
_LEFT_OUT = re.compile(
    r"CREWGATE_.*|BASE_URL|API_BASE|HOME|PATH|PYTHONPATH|CREWAI_(STORAGE_DIR|TRACING_ENABLED)"
)
# A value that looks like a key, whatever its variable is called: a long run of letters and digits,
# or a URL with a user or a query.
_OPAQUE = re.compile(r"(?=[a-z+/]*\d)(?=[\d+/]*[a-z])[a-z\d+]{16}|[\da-f-]{32}|://.*[@?]", re.I)


@dataclass(frozen=True, kw_only=True)
class ProjectVariables:
    """A project's environment variables, grouped by where `init` writes them."""

    settings: dict[str, str]
    """Variables that are not secret. They are written into the suite with their values."""
    passed: tuple[str, ...]
    """Secrets that the suite lists by name, so that the crew gets them from the environment."""
    unset: tuple[str, ...]
    """Variables that the crew reads but that have no value here.

    They are written as comments, because listing one with no value would stop every run.
    """
    keys: tuple[str, ...]
    """The model API keys, which the gateway holds and the crew never sees."""
    urls: dict[str, str]
    """The variables that tell the gateway where each provider is, with their values."""
    models: tuple[str, ...]
    """The models that the code or `.env` names."""
    examples: dict[str, str]
    """The values that a file such as `.env.example` suggests for settings."""
    missing: tuple[str, ...]
    """The variables that the gateway needs for the crew's models, and that are not set here."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """Every variable that the workflow takes from the repository's secrets."""
        return tuple(dict.fromkeys([*self.keys, *self.passed, *filter(is_secret, self.unset)]))


def read_variables(
    folders: Sequence[Path], outline: EntryPointOutline, environ: Mapping[str, str]
) -> ProjectVariables:
    """Sort the project's variables. Only values from `.env` are used; the examples' are shown."""
    saved = {k: v for folder in folders for k, v in _read(folder / ".env").items() if v}
    plain = {name: value for name, value in saved.items() if not _is_private(name, value)}
    files = (folder / name for folder in folders for name in _EXAMPLE_FILES)
    examples = {name: value for file in files for name, value in _read(file).items()}
    models = [*outline.models, *(saved[name] for name in _MODEL_VARIABLES if name in saved)]
    providers = list(dict.fromkeys(map(provider_name, models))) or _likely_providers(outline)
    hosts = {url: _provider_at(url) for url in outline.fixed_urls}
    providers += filter(None, hosts.values())

    cloud_keys = [key for each in _CLOUDS if each.name in providers for key in each.key_variables]
    keys = _gateway_keys(providers, [*saved, *outline.variables]) + cloud_keys
    wanted = [*saved, *outline.variables, *filter(is_secret, examples)]
    own = [name for name in wanted if name not in {*_KEYS, *_URLS, *cloud_keys} and _may_pass(name)]
    own += [key for name in providers for key in _keys_held_by_crew(name)]
    own += keys if any(_is_hosted(url) and not known for url, known in hosts.items()) else []
    named = [name for name in dict.fromkeys(own) if name not in plain]
    upstreams = [p.upstream({**environ, **saved}) for p in PROVIDERS if p.name in providers]
    return ProjectVariables(
        settings={name: plain[name] for name in own if name in plain},
        passed=tuple(name for name in named if name in saved or environ.get(name)),
        unset=tuple(name for name in named if not (name in saved or environ.get(name))),
        keys=(*keys, *(name for name in saved if name in _URLS and name not in plain)),
        urls={name: value for name, value in plain.items() if name in _URLS},
        models=tuple(models),
        examples={k: v for k, v in examples.items() if v and not _is_private(k, v)},
        missing=tuple(name for upstream in upstreams for name in upstream.unset),
    )


def _read(file: Path) -> dict[str, str | None]:
    text = read_text(file) if file.is_file() else ""
    return dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)


def _is_private(name: str, value: str) -> bool:
    """Err towards private: hiding a setting is a nuisance, but committing a key leaks it."""
    return is_secret(name, value) or "${" in value or bool(_OPAQUE.search(value))


def _may_pass(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _LEFT_OUT.fullmatch(name)


def provider_name(model: str) -> str:
    if "/" in model:
        prefix = model.partition("/")[0].lower()
        return _ALIASES.get(prefix, prefix)
    return {"claude": "anthropic", "gemini": "gemini"}.get(model.partition("-")[0], "openai")


def _likely_providers(outline: EntryPointOutline) -> list[str]:
    """Guess the provider when no model is named. If a variable names it, go by the keys read."""
    read = set(outline.variables)
    keyed = [provider.name for provider in PROVIDERS if read.intersection(provider.key_variables)]
    return keyed if keyed and read.intersection(_MODEL_VARIABLES) else ["openai"]


def _gateway_keys(providers: list[str], named: list[str]) -> list[str]:
    """Return the model keys that the project names, and those that its providers need."""
    keys = [name for name in dict.fromkeys(named) if name in _KEYS]
    needy = (p for p in PROVIDERS if p.name in providers and p.needs_key)
    return keys + [p.key_variables[0] for p in needy if not {*p.key_variables} & {*keys}]


def _keys_held_by_crew(provider: str) -> tuple[str, ...]:
    """Return the keys that the crew must hold itself, if the gateway does not serve a provider."""
    if any(known.name == provider for known in (*PROVIDERS, *_CLOUDS)) or not _may_pass(provider):
        return ()
    return _OTHER_KEYS.get(provider, (f"{provider.upper()}_API_KEY",))


def _provider_at(url: str) -> str | None:
    """Return the provider whose own address this is. The gateway adds its key to calls there."""
    try:
        return next((provider.name for provider in PROVIDERS if provider.hosts(URL(url))), None)
    except ValueError:
        return None


def _is_hosted(url: str) -> bool:
    return not re.match(r"\w+://(localhost|127\.0\.0\.1)\b", url)
