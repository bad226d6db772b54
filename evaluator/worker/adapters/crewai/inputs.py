"""Works out which inputs CrewAI's crews and flows take, and checks a case's inputs against them."""

import re
from collections.abc import Mapping
from typing import Any

from ...arguments import convert_input, quoted_names, require_inputs
from ...errors import CannotStartCrew

# The same pattern that CrewAI interpolates.
_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_\-]*)}")
_READ_BY_EVERY_FLOW = {"id", "crewai_trigger_payload"}


def placeholders(crew: Any) -> list[str]:
    """List the `{placeholders}` in a crew's tasks and agents.

    Unlike `Crew.fetch_inputs`, this skips JSON braces and includes `output_file`.
    """
    fields = [(task, ("description", "expected_output", "output_file")) for task in crew.tasks]
    fields += [(agent, ("role", "goal", "backstory")) for agent in crew.agents]
    texts = (template(owner, field) for owner, owned in fields for field in owned)
    return [name for text in texts for name in _PLACEHOLDER.findall(text)]


def template(owner: Any, field: str) -> str:
    """Return a field of an agent or task as the user wrote it, before inputs were filled in.

    Every supported version keeps that text in a private `_original_` attribute:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/agents/agent_builder/base_agent.py
    """
    return str(getattr(owner, f"_original_{field}", None) or getattr(owner, field, "")).strip()


def filled(text: str, inputs: Mapping[str, Any]) -> str:
    """Fill in the placeholders that have an input, and leave the others as they are."""
    return _PLACEHOLDER.sub(lambda found: str(inputs.get(found[1], found[0])), text)


def require_placeholders(crew: Any, inputs: Mapping[str, Any]) -> None:
    """Raise if the crew has a placeholder that the inputs do not fill."""
    require_inputs(placeholders(crew), inputs, "The crew", given=inputs)


def state_of(flow: Any) -> Any:
    """Return a flow's state object. In 1.9, the public `flow.state` is a proxy that hides its type.

    The object itself is in `_state`:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/flow/flow.py
    """
    return getattr(flow, "_state", flow.state)


def state_fields(flow: Any) -> dict[str, Any] | None:
    """Return the fields of a flow's state, or None when the state accepts any field."""
    state = type(state_of(flow))
    if not hasattr(state, "model_fields") or state.model_config.get("extra") == "allow":
        return None
    fields: dict[str, Any] = state.model_fields
    return fields


def state_from(flow: Any, inputs: Mapping[str, Any], strict: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the inputs to the types of a flow's state.

    An input in `strict` that the state does not have is an error, because the flow would silently
    drop it.
    """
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
