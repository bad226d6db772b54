"""Gives a trial a placeholder identity at AWS, Google Cloud and Azure.

Their clients need credentials before they will send anything, and otherwise ask the machine's
metadata address for some. A trial gets a placeholder only where it can be of use: the gateway holds
the real credentials, or a recording or the scripted model will answer. In any other run the crew's
clients find their own, as they do outside crewgate.
"""

import json
import time
from collections.abc import Collection, Mapping

from evaluator.gateway.credentials import aws_region
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.routing import placeholder_key

IDENTITY_SERVICE = "identity"
"""Takes a provider's place in the path of a request for a placeholder token."""

_OWN_AWS_IDENTITY = {"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_BEARER_TOKEN_BEDROCK"}
_GOOGLE_PROJECT = "GOOGLE_CLOUD_PROJECT"
_TOKEN_SECONDS = 24 * 3600


def identity_variables(
    clouds: Collection[str],
    environ: Mapping[str, str],
    crew_env: Mapping[str, str],
    address: str,
    token: str,
) -> dict[str, str]:
    """Return the variables that give a trial a placeholder identity at each of `clouds`.

    `address` is the gateway's host and port. A region or project in `environ` is passed on.
    """
    service = f"{address}/{token}/{IDENTITY_SERVICE}"
    variables: dict[str, str] = {}
    if "bedrock" in clouds:
        variables["AWS_EC2_METADATA_DISABLED"] = "true"
        if not aws_region(crew_env):
            region = aws_region(environ) or "us-east-1"
            variables |= {"AWS_DEFAULT_REGION": region, "AWS_REGION": region}
        if not _OWN_AWS_IDENTITY & crew_env.keys():
            key = placeholder_key("bedrock", token)
            variables |= {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": key}
    if "vertex" in clouds:
        # google-auth puts each of these between `http://` and a path of its own.
        variables |= {"GCE_METADATA_HOST": service, "GCE_METADATA_IP": f"{service}/"}
        variables["NO_GCE_CHECK"] = "false"
        if project := environ.get(_GOOGLE_PROJECT):
            variables[_GOOGLE_PROJECT] = project
    if "azure" in clouds:
        variables |= {"IDENTITY_ENDPOINT": f"http://{service}/azure", "IDENTITY_HEADER": "crewgate"}
    return variables


def identity_reply(path: str, token: str, project: str) -> ProviderReply:
    """Answer as Google's metadata server, or as Azure App Service's token endpoint, would."""
    is_azure = path.startswith("/azure")
    answer: object = project if path.endswith("/project-id") else ""
    if is_azure or path.endswith("/token"):
        answer = {
            "access_token": placeholder_key("azure" if is_azure else "vertex", token),
            "token_type": "Bearer",
            "expires_in": _TOKEN_SECONDS,
            "expires_on": str(int(time.time()) + _TOKEN_SECONDS),
        }
    elif "/service-accounts/" in path:
        answer = {"email": "placeholder@crewgate.invalid", "scopes": [], "aliases": ["default"]}
    is_text = isinstance(answer, str)
    headers = (
        ("content-type", "application/text" if is_text else "application/json"),
        ("metadata-flavor", "Google"),
    )
    body = str(answer) if is_text else json.dumps(answer)
    return ProviderReply(status=200, headers=headers, body=body.encode())
