"""The inputs that crews, flows and agents take."""

import re
from collections.abc import Mapping
from typing import Any

from ...arguments import convert_input, quoted_names, require_inputs
from ...errors import CannotStartCrew

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_\-]*)}")  # As CrewAI interpolates.
_READ_BY_EVERY_FLOW = {"id", "crewai_trigger_payload"}


def placeholders(crew: Any) -> list[str]:
    """Unlike `Crew.fetch_inputs`, this skips JSON braces and looks at `output_file`."""
    fields = [(task, ("description", "expected_output", "output_file")) for task in crew.tasks]
    fields += [(agent, ("role", "goal", "backstory")) for agent in crew.agents]
    texts = (template(owner, field) for owner, owned in fields for field in owned)
    return [name for text in texts for name in _PLACEHOLDER.findall(text)]


def template(owner: Any, field: str) -> str:
    """As the user wrote it, before the inputs were filled in."""
    return str(getattr(owner, f"_original_{field}", None) or getattr(owner, field, "")).strip()


def filled(text: str, inputs: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: str(inputs.get(found[1], found[0])), text)


def require_placeholders(crew: Any, inputs: Mapping[str, Any]) -> None:
    require_inputs(placeholders(crew), inputs, "The crew", given=inputs)


def state_of(flow: Any) -> Any:
    """On 1.9, `flow.state` is a proxy that hides the state's type."""
    return getattr(flow, "_state", flow.state)


def state_fields(flow: Any) -> dict[str, Any] | None:
    """The fields of a flow's state, or None when it takes any."""
    state = type(state_of(flow))
    if not hasattr(state, "model_fields") or state.model_config.get("extra") == "allow":
        return None
    fields: dict[str, Any] = state.model_fields
    return fields


def state_from(flow: Any, inputs: Mapping[str, Any], strict: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs as the state's types. A flow would drop one of `strict` that it does not know."""
    fields = state_fields(flow)
    if fields is None:
        return dict(inputs)
    if unknown := sorted(strict.keys() - fields.keys() - _READ_BY_EVERY_FLOW):
        known = quoted_names(name for name in fields if name != "id") or "no fields"
        raise CannotStartCrew(f"The flow's state has no {quoted_names(unknown)}. It has {known}.")
    unset = [name for name in fields if not hasattr(state_of(flow), name)]
    require_inputs(unset, inputs, "The flow", given=inputs)
    return {
        name: _scalar(name, value, fields[name].annotation) if name in fields else value
        for name, value in inputs.items()
        if name in fields or name in _READ_BY_EVERY_FLOW
    }


def _scalar(name: str, value: Any, annotation: Any) -> Any:
    # The flow builds nested models for itself, with its own validators.
    return convert_input(name, value, annotation) if isinstance(value, int | float) else value
