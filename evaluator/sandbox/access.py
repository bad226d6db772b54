"""Works out how a build reaches packages: indexes, certificates, proxies and folders of wheels."""

import re
from pathlib import Path

import certifi

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.project.dependencies.model import ARCHIVES
from evaluator.sandbox.spec import SandboxSpec

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
)

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_PROXY = re.compile(r"(https?|all|no)_proxy", re.IGNORECASE)
_PASSED = re.compile(
    r"UV_(INDEX(_\w+)?|EXTRA_INDEX_URL|INSECURE_HOST|HTTP_\w+|EXCLUDE_NEWER|TORCH_BACKEND"
    r"|PYTHON_(DOWNLOADS|INSTALL_MIRROR))"
)
_CHOOSING_VERSIONS = (
    *("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY"),
    *("UV_EXCLUDE_NEWER", "UV_TORCH_BACKEND"),
)
_POETRY_LOGIN = re.compile(r"POETRY_HTTP_BASIC_(\w+_(?:USERNAME|PASSWORD))")
_FROM_PIP = {
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_DEFAULT_TIMEOUT": "UV_HTTP_TIMEOUT",
}


def index_url(spec: SandboxSpec) -> str | None:
    """Return the package index chosen by --index-url or by uv's or pip's variables."""
    usual = (
        spec.environ.get(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    )
    return spec.options.index_url or next(filter(None, usual), None)


def proxies(spec: SandboxSpec) -> dict[str, str]:
    """Return the machine's proxy variables, such as HTTPS_PROXY."""
    return {name: value for name, value in spec.environ.items() if _PROXY.fullmatch(name)}


def build_variables(spec: SandboxSpec) -> dict[str, str]:
    """Return only the variables that installing needs, since a build script can read them all."""
    environ = {name: value for name, value in spec.environ.items() if value}
    if missing := [name for name in spec.settings.build_env if name not in environ]:
        raise CannotEvaluate(f"`sandbox.build_env` lists {missing[0]}, which is not set. Set it.")
    variables = {uv: environ[pip] for pip, uv in _FROM_PIP.items() if pip in environ}
    for name, value in environ.items():
        if login := _POETRY_LOGIN.fullmatch(name):
            variables[f"UV_INDEX_{login[1]}"] = value
        elif name in spec.settings.build_env or (
            _PASSED.fullmatch(name) and name != "UV_INDEX_URL"
        ):
            variables[name] = value
    if url := index_url(spec):
        variables |= {"UV_DEFAULT_INDEX": url, "PIP_INDEX_URL": url}
    return variables | proxies(spec)


def version_sources(spec: SandboxSpec) -> str:
    """Describe the indexes and the variables that choose a build's versions, without logins."""
    variables = build_variables(spec)
    chosen = (f"{name}={variables[name]}" for name in _CHOOSING_VERSIONS if name in variables)
    return re.sub(r"//[^/]*@", "//", " ".join([index_url(spec) or "", *chosen]))


def certificates(spec: SandboxSpec) -> bytes | None:
    """Return the user's CA bundle joined with the public one, or None if the user gave none.

    Only certificates are copied, so a private key in the same file stays out of the sandbox.
    """
    usual = [Path(spec.environ[name]) for name in CERTIFICATE_VARIABLES if spec.environ.get(name)]
    bundle = spec.options.ca_bundle or next((path for path in usual if path.is_file()), None)
    if bundle is None:
        return None
    try:
        own = _CERTIFICATE.findall(bundle.read_bytes())
    except OSError as error:
        raise BadUsage(f"Cannot read the CA bundle {bundle}: {error.strerror}.") from error
    if not own:
        raise BadUsage(f"The CA bundle {bundle} holds no certificate. Give it in PEM format.")
    public = _CERTIFICATE.findall(Path(certifi.where()).read_bytes())
    return b"\n".join(dict.fromkeys([*own, *public])) + b"\n"


def wheels(spec: SandboxSpec, folders: list[Path]) -> list[Path]:
    """Return the package archives from the project, --wheels and the find-links variables."""
    usual = [Path(link) for link in _usual_links(spec) if "://" not in link]
    if (chosen := spec.options.wheels) and not _archives(chosen):
        raise BadUsage(f"--wheels: {chosen} is not a folder with wheels in it.")
    return [path for folder in (*folders, *usual, chosen) if folder for path in _archives(folder)]


def remote_links(spec: SandboxSpec) -> list[str]:
    """Return the find-links entries that are URLs and not folders."""
    return [link for link in _usual_links(spec) if "://" in link]


def _usual_links(spec: SandboxSpec) -> list[str]:
    links = spec.environ.get("UV_FIND_LINKS", "").split(",")
    return [*filter(None, links), *spec.environ.get("PIP_FIND_LINKS", "").split()]


def _archives(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.resolve().name.endswith(ARCHIVES))
