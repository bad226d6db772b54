"""Sorting a project's variables into those for the suite and those for the workflow."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dotenv

from evaluator.gateway.providers import PROVIDERS
from evaluator.project.outline import EntryPointOutline
from evaluator.secrets import is_secret
from evaluator.suite.document import read_text

_EXAMPLE_FILES = (".env.example", ".env.sample", ".env.template")
_MODEL_VARIABLES = ("MODEL", "MODEL_NAME", "OPENAI_MODEL_NAME")
_KEYS = {name for provider in PROVIDERS for name in provider.key_variables}
_URLS = {name for provider in PROVIDERS for name in provider.url_variables}
_ALIASES = {alias: provider.name for provider in PROVIDERS for alias in provider.aliases}
_OTHER_KEYS = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    "huggingface": ("HF_TOKEN",),
    "watsonx": ("WATSONX_APIKEY",),
}
# Kept from the crew: ours, the sandbox's own, and those that would go round the gateway or send
# a record of each trial to a third party.
_LEFT_OUT = re.compile(
    r"CREWGATE_.*|BASE_URL|API_BASE|HOME|PATH|PYTHONPATH|CREWAI_(STORAGE_DIR|TRACING_ENABLED)"
)
# A key under an innocent name: a long run of letters and digits, or a URL with a user or a query.
_OPAQUE = re.compile(r"(?=[a-z+/]*\d)(?=[\d+/]*[a-z])[a-z\d+]{16}|[\da-f-]{32}|://.*[@?]", re.I)


@dataclass(frozen=True, kw_only=True)
class ProjectVariables:
    settings: dict[str, str]
    """Written into the suite, with their values."""
    passed: tuple[str, ...]
    """Named in the suite, and given to the crew from the runner's environment."""
    unset: tuple[str, ...]
    """Read by the crew, but with no value here. Naming one in the suite would stop every run."""
    keys: tuple[str, ...]
    """The model keys that the gateway holds."""
    urls: dict[str, str]
    """Where the gateway finds the providers."""
    missing: tuple[str, ...]
    """What the gateway lacks here to reach the crew's models."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """All that the workflow takes from the repository's secrets."""
        return tuple(dict.fromkeys([*self.keys, *self.passed, *filter(is_secret, self.unset)]))


def read_variables(
    folders: Sequence[Path], outline: EntryPointOutline, environ: Mapping[str, str]
) -> ProjectVariables:
    """Values come from `.env` alone. Its example files only name secrets."""
    saved = {k: v for folder in folders for k, v in _read(folder / ".env").items() if v}
    plain = {name: value for name, value in saved.items() if not _is_private(name, value)}
    examples = [name for f in folders for file in _EXAMPLE_FILES for name in _read(f / file)]
    models = [*outline.models, *(saved[name] for name in _MODEL_VARIABLES if name in saved)]
    providers = list(dict.fromkeys(map(_provider_name, models))) or ["openai"]

    keys = _gateway_keys(providers, [*saved, *outline.variables])
    wanted = [*saved, *outline.variables, *filter(is_secret, examples)]
    own = [name for name in wanted if name not in _KEYS | _URLS and _may_pass(name)]
    own += [key for name in providers for key in _keys_round_the_gateway(name)]
    own += keys if any(map(_is_hosted, outline.fixed_urls)) else []
    named = [name for name in dict.fromkeys(own) if name not in plain]
    upstreams = [p.upstream({**environ, **saved}) for p in PROVIDERS if p.name in providers]
    return ProjectVariables(
        settings={name: plain[name] for name in own if name in plain},
        passed=tuple(name for name in named if name in saved or environ.get(name)),
        unset=tuple(name for name in named if not (name in saved or environ.get(name))),
        keys=(*keys, *(name for name in saved if name in _URLS and name not in plain)),
        urls={name: value for name, value in plain.items() if name in _URLS},
        missing=tuple(name for upstream in upstreams for name in upstream.unset),
    )


def _read(file: Path) -> dict[str, str | None]:
    text = read_text(file) if file.is_file() else ""
    return dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False)


def _is_private(name: str, value: str) -> bool:
    """A setting that is mistaken for a secret costs a minute. The other mistake costs a key."""
    return is_secret(name, value) or "${" in value or bool(_OPAQUE.search(value))


def _may_pass(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _LEFT_OUT.fullmatch(name)


def _provider_name(model: str) -> str:
    if "/" in model:
        prefix = model.partition("/")[0].lower()
        return _ALIASES.get(prefix, prefix)
    return {"claude": "anthropic", "gemini": "gemini"}.get(model.partition("-")[0], "openai")


def _gateway_keys(providers: list[str], named: list[str]) -> list[str]:
    """Those that the project names, and those of its models."""
    keys = [name for name in dict.fromkeys(named) if name in _KEYS]
    needy = (p for p in PROVIDERS if p.name in providers and p.needs_key)
    return keys + [p.key_variables[0] for p in needy if not {*p.key_variables} & {*keys}]


def _keys_round_the_gateway(provider: str) -> tuple[str, ...]:
    """A crew whose provider the gateway does not serve has to hold the key itself."""
    if any(known.name == provider for known in PROVIDERS) or not _may_pass(provider):
        return ()
    return _OTHER_KEYS.get(provider, (f"{provider.upper()}_API_KEY",))


def _is_hosted(url: str) -> bool:
    return not re.match(r"\w+://(localhost|127\.0\.0\.1)\b", url)
