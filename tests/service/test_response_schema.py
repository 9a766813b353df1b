"""The schema of an interrupt's answer."""

import json
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from agui_hitl import Tool, tool
from agui_hitl.testing import call
from tests.support.chat import Chat


class Address(BaseModel):
    kind: Literal["address"] = "address"
    city: str


class Locker(BaseModel):
    kind: Literal["locker"]


class Route(BaseModel):
    stop: Annotated[Address | Locker, Field(discriminator="kind")]
    then: "Route | None" = None


def nested(to: list[Address], back: Annotated[Address | None, "For returns."] = None): ...
def tagged(to: Annotated[Address | Locker, Field(discriminator="kind")]): ...
def recursive(to: Route): ...


def from_schema(to, **root):
    schema = {"properties": {"to": to}, **root}
    return Tool.from_schema("ship", schema, lambda to=None: None, approval=True)


def ship(function):
    return tool(name="ship", approval=True)(function)


OSLO, NOWHERE = ({"kind": "address", "city": city} for city in ("Oslo", 1))
TEXT, TO_TEXT = {"text": {"type": "string"}}, {"$ref": "#/$defs/text"}
DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(9)}
INLINED = [
    (ship(nested), [OSLO], [NOWHERE]),
    (ship(tagged), OSLO, NOWHERE),
    (from_schema({"const": TO_TEXT}), TO_TEXT, "a"),
    (from_schema({"properties": {"enum": TO_TEXT}}, **{"$defs": TEXT}), {"enum": ""}, {"enum": 1}),
]
REFERRING = [
    (ship(recursive), {"stop": OSLO}, {"stop": OSLO, "then": {"stop": NOWHERE}}),
    (from_schema({"$ref": "#"}), {"to": {}}, {"to": 1}),
    (from_schema({"$ref": "#/definitions/text"}, definitions=TEXT), "a", 1),
    (from_schema(TO_TEXT | {"minLength": 2}, **{"$defs": TEXT}), "ab", "a"),
    (from_schema(TO_TEXT, **{"$defs": TEXT, "$id": "urn:ship"}), "a", 1),
    (from_schema({"$ref": "#a"}, **{"$defs": {"a": {"$anchor": "a", "type": "string"}}}), "a", 1),
    (from_schema({"$ref": "#/$defs/d0"}, **{"$defs": DOUBLING | {"d9": TEXT["text"]}}), "a", 1),
]


@pytest.fixture
def schema_for(serve, agent_with):
    async def schema_for(made, to):
        chat = Chat(await serve(agent_with(call("ship", to=to), tools=[made])), "interrupt")
        await chat.say("Ship.")
        return chat.interrupts[0]["responseSchema"]

    return schema_for


@pytest.mark.parametrize(("made", "good", "bad"), INLINED + REFERRING)
async def test_references_resolve_and_the_root_stays_plain(schema_for, made, good, bad):
    schema = await schema_for(made, good)
    assert set(schema) == {"type", "properties", "required"}
    assert len(json.dumps(schema)) < 2_000
    Draft202012Validator.check_schema(schema)
    fits = Draft202012Validator(schema).is_valid
    assert fits({"approved": True, "editedArgs": {"to": good}})
    assert not fits({"approved": True, "editedArgs": {"to": bad}})


@pytest.mark.parametrize(("made", "good", "bad"), INLINED)
async def test_a_client_needs_no_definitions_to_read_the_arguments(schema_for, made, good, bad):
    edit = (await schema_for(made, good))["properties"]["editedArgs"]
    fits = Draft202012Validator(edit).is_valid
    assert "$defs" not in edit
    assert (fits({"to": good}), fits({"to": bad})) == (True, False)


async def test_the_mapping_of_a_tagged_union_names_no_missing_definition(schema_for):
    assert '"#/' not in json.dumps(await schema_for(ship(tagged), OSLO))
    assert '"#/$defs' not in json.dumps(await schema_for(ship(recursive), {"stop": OSLO}))
