"""What every part of a report, and of the history, is made from."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def digest(*parts: object) -> str:
    """A short fingerprint of JSON-like data."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
