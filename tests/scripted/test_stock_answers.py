"""Stock answers fit whatever shape a request asks for."""

import enum
import json
import uuid
from datetime import date, datetime
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, HttpUrl

from evaluator.scripted.request import ChatRequest
from evaluator.scripted.schemas import example
from evaluator.scripted.stock import next_handoff, stock_reply


class Mood(enum.Enum):
    CALM = "calm"


class Section(BaseModel):
    title: str
    children: list["Section"]
    parent: "Section | None"


class Demanding(BaseModel):
    order: str = Field(pattern=r"^[A-Z]\d{4}$")
    essay: str = Field(min_length=500)
    code: str = Field(max_length=3)
    share: float = Field(gt=0, lt=1)
    debt: int = Field(lt=-5)
    dozens: int = Field(multiple_of=12, gt=30)
    score: int = Field(ge=1, le=10)
    tags: set[str] = Field(min_length=3)
    nothing: list[int] = Field(max_length=0)
    pair: tuple[int, str]
    kind: Literal["only"]
    mood: Mood
    note: Annotated[str, Field(min_length=20)] | None
    by_name: dict[str, int]
    day: date
    moment: datetime
    identity: uuid.UUID
    link: HttpUrl
    outline: Section
    needs_revision: bool
    is_valid: bool


def test_an_example_passes_the_models_own_validation():
    value = example(Demanding.model_json_schema())
    jsonschema.validate(value, Demanding.model_json_schema())
    made = Demanding.model_validate(value)
    assert (made.score, made.needs_revision, made.is_valid) == (10, False, True)
    assert value == example(Demanding.model_json_schema())


def test_geminis_capitals_and_a_nullable_type_are_read():
    fields = {"n": {"type": "INTEGER"}, "m": {"type": ["null", "boolean"]}}
    assert example({"type": "OBJECT", "properties": fields}) == {"n": 1, "m": True}


def asked(prompt, *earlier, **body):
    return ChatRequest({"messages": [{"role": "user", "content": prompt}, *earlier], **body})


@pytest.mark.parametrize(
    "prompt",
    [
        'in the following format: {\n  "valid": bool,\n  "tags": Optional[List[str]]\n}\n\nEnsure',
        'the following OpenAPI schema: {"json_schema": {"schema": {"properties": {"valid": '
        '{"type": "boolean"}, "tags": {"type": "array"}}}}}\n\nIMPORTANT',
    ],
)
def test_a_schema_that_is_only_in_the_prompt_is_followed(prompt):
    assert json.loads(stock_reply(asked(prompt)).say) == {"valid": True, "tags": ["scripted"]}


def test_each_coworker_is_delegated_to_once_though_a_role_holds_a_comma():
    offer = (
        "Delegate a specific task to one of the following coworkers: Writer, Senior\n, Editor\n"
        "\nThe input to this tool should be"
    )
    turns = [next_handoff(asked(offer, *n * [{"role": "assistant"}])) for n in range(3)]
    assert [t and t.call.arguments["coworker"] for t in turns] == ["Writer, Senior", "Editor", None]
    assert next_handoff(asked(f"{offer} {turns[0].call.arguments['task']}")) is None


def test_a_transfer_is_taken_only_once():
    tools = [{"function": {"name": "transfer_to_billing", "parameters": {}}}]
    taken = {"role": "assistant", "tool_calls": [{"function": {"name": "transfer_to_billing"}}]}
    assert next_handoff(asked("Hi", tools=tools)).call.tool == "transfer_to_billing"
    assert next_handoff(asked("Hi", taken, tools=tools)) is None


def test_a_tool_is_called_by_the_ascii_name_that_crewai_offers():
    request = asked("Hi", tools=[{"function": {"name": "look_up_v2_groe_co"}}])
    assert request.offered_name("Look-up (v2): größe & co.") == "look_up_v2_groe_co"


def test_replies_that_an_api_joins_into_one_message_are_each_counted():
    offer = (
        "Delegate a specific task to one of the following coworkers: A, B, C\n"
        "The input to this tool"
    )
    action = 'Action: Delegate work to coworker\nAction Input: {"a": 1}\nObservation: Done.'
    messages = [
        {"role": "user", "content": offer},
        {"role": "assistant", "content": [{"text": action}, {"text": action}]},
    ]
    reply = next_handoff(ChatRequest({"messages": messages}))
    assert reply.call.model_dump(by_alias=True)["with"]["coworker"] == "C"


def test_a_role_that_is_a_sentence_with_commas_is_one_coworker():
    role = "An expert on sights, food, and hotels."
    offer = f"Delegate a specific task to one of the following coworkers: {role}, Clerk"
    messages = [{"role": "user", "content": f"{offer}\nThe input to this tool"}]
    reply = next_handoff(ChatRequest({"messages": messages}))
    assert reply.call.model_dump(by_alias=True)["with"]["coworker"] == role
