"""Provides the base class and the hash function of stored reports and history records."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    """The base class of stored records: an immutable Pydantic model that rejects NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def digest(*parts: object) -> str:
    """Return a short hash of JSON-like data, for telling whether two things are the same."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
