"""What the scripted model says when crewgate asks it to judge, or to play a user."""

import json
from typing import Any

from evaluator.scripted.request import ChatRequest
from evaluator.scripted.schemas import example

STOCK_REASON = "This is the scripted judge's stock grade."
STOCK_MESSAGE = "This is the scripted user's stock message."

_YES_IS_BAD = ("PIILeakageVerdict", "ToxicityVerdict")
_LISTS_ONLY_FAULTS = "OutOfCharacterResponseVerdicts"


def judge_reply(request: ChatRequest, grade: float, reason: str | None) -> str:
    """Fill in the schema that the judge was asked for, so that it means this grade out of 10."""
    schema, good = request.schema, grade >= 5
    if schema.get("title") == _LISTS_ONLY_FAULTS and good:
        return json.dumps({"verdicts": []})
    agrees = good != any(name in schema.get("$defs", ()) for name in _YES_IS_BAD)

    def value(name: str, field: dict[str, Any]) -> Any:
        if "maximum" in field:
            scaled = max(field.get("minimum", 0), grade * field["maximum"] / 10)
            return round(scaled) if field["type"] == "integer" else scaled
        verdict = "yes" if agrees else "no"
        return {"reason": reason or STOCK_REASON, "verdict": verdict}.get(name)

    return json.dumps(example(schema, value))


def user_reply(message: str | None) -> str:
    """Return the simulated user's next message as JSON. None ends the conversation."""
    return json.dumps({"message": message or "", "done": message is None})
