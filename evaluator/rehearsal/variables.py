"""Makes up values for the environment variables that a crew wants and a rehearsal lacks."""

import re
from collections.abc import Iterable

from evaluator.gateway.providers import BEDROCK, PROVIDERS, VERTEX
from evaluator.trace import Trace

_FROM_THE_GATEWAY = {
    name
    for provider in (*PROVIDERS, BEDROCK, VERTEX)
    for name in (*provider.key_variables, *provider.url_variables)
}
_BY_NAME = {
    r"(KEY|TOKEN|SECRET|PASSWORD)$": "crewgate-rehearsal",
    r"(DATABASE|DB|POSTGRES\w*)_UR[LI]$": "postgresql://database.invalid/rehearsal",
    r"(URL|URI|ENDPOINT|BASE|WEBHOOK)$": "https://{name}.invalid",
    r"HOST$|SERVER$": "{name}.invalid",
    r"EMBED\w*MODEL": "text-embedding-3-small",
    r"PROVIDER$": "openai",
    r"MODEL|(^|_)LLM$|DEPLOYMENT": "gpt-4o-mini",  # Every supported CrewAI knows this name.
    r"REGION": "us-east-1",
    r"API_VERSION$": "2024-06-01",
    r"TEMPERATURE$": "0",
    r"(^|_)(PORT|MAX|MIN|NUM|LIMIT|TIMEOUT|SECONDS|SIZE|COUNT|TOKENS|RETRIES|ID)(_|$)": "1000",
    r"MAIL": "someone@example.com",
}
_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\b")


def stand_ins(names: Iterable[str]) -> dict[str, str]:
    """Return a value of the likely type for each name, except those that the gateway sets."""
    return {name: _stand_in(name) for name in names if name not in _FROM_THE_GATEWAY}


def variables_in_error(trace: Trace) -> list[str]:
    """Return the names in a trial's exception that look like those of environment variables."""
    return _VARIABLE_NAME.findall(trace.raised.message if trace.raised else "")


def _stand_in(name: str) -> str:
    values = (value for pattern, value in _BY_NAME.items() if re.search(pattern, name.upper()))
    return next(values, "crewgate-rehearsal").format(name=name.lower().replace("_", "-"))
