"""Arguments that fit the schema run, and what is stored reads back as what runs."""

# ruff: noqa: RUF013

import dataclasses
import json
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from math import inf
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    Strict,
    StrictInt,
    computed_field,
)
from typing_extensions import TypedDict

from agui_hitl import Tool, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.testing import call

T = TypeVar("T")
UNSET = object()
REQUIRED = object()


class Mode(Enum):
    FAST = "fast"
    UNSET = 1


class Address(BaseModel):
    city: str
    postcode: str = None
    country: str = "NO"
    radius: float = inf
    lines: list[str] = Field(default_factory=tuple)


class Renamed(BaseModel):
    a: int = Field(validation_alias="in")
    b: int = Field(2, serialization_alias="out")
    c: int = Field(3, validation_alias=AliasChoices("first", "second"))


class Pathed(BaseModel):
    a: int = Field(validation_alias=AliasPath("deep", 0))


class Order(BaseModel, extra="forbid"):
    price: int
    account: str = Field(exclude=True)

    @computed_field
    def total(self) -> int:
        return self.price * 2


class Priced(BaseModel):
    fee: Decimal = 0


class Exact(BaseModel):
    model_config = ConfigDict(strict=True)
    on: date
    pair: tuple[int, int]
    limit: int = None


class Box(BaseModel, Generic[T]):
    item: T


@dataclasses.dataclass
class Point:
    x: int
    y: int = None
    z: int = 7


class Options(TypedDict):
    to: Address


class Pair(NamedTuple):
    left: int
    right: int


Printed = Annotated[date, PlainSerializer(lambda day: day.strftime("%d %B"))]
OSLO = {"city": "Oslo", "country": "NO"}

DEFAULTS = [
    # The annotation, the default, what a card shows, and what the function gets.
    (int, None, None, None),
    (StrictInt, None, None, None),
    (Address, None, None, None),
    (int, 0.5, 0.5, 0.5),
    (Annotated[int, Field(gt=0)], -1, -1, -1),
    (date, "today", "today", "today"),
    (float, inf, "Infinity", inf),
    (float | None, -inf, "-Infinity", -inf),
    (Any, inf, "Infinity", inf),
    (Any, (1, 2), [1, 2], (1, 2)),
    (Any, Path("out"), "out", Path("out")),
    (Sequence[str], (), [], ()),
    (Path, Path("out"), "out", Path("out")),
    (Path, ".", ".", Path()),
    (list[str], (), [], []),
    (Decimal, 0.1, "0.1", Decimal("0.1")),
    (Mode, Mode.FAST, "fast", Mode.FAST),
    (Address, Address(city="Oslo"), OSLO, Address(city="Oslo")),
    (Path, "", UNSET, ""),
    (datetime, 0, UNSET, 0),
    (str, UNSET, UNSET, UNSET),
    (Any, UNSET, UNSET, UNSET),
    (int, Mode.UNSET, UNSET, Mode.UNSET),
    (Any, Mode.FAST, UNSET, Mode.FAST),
]

VALUES = [
    # The annotation, what the model sends, and what a card shows.
    (int, 3, 3),
    (Literal["a", "b"], "b", "b"),
    (Mode, "fast", "fast"),
    (Path, "a/b", "a/b"),
    (Decimal, "1.50", "1.50"),
    (Annotated[date, Strict()], "2030-01-02", "2030-01-02"),
    (Printed, "2030-01-02", "2030-01-02"),
    (Iterable[int], [1, 2], [1, 2]),
    (Collection[int] | None, [1, 2], [1, 2]),
    (Pair, [1, 2], [1, 2]),
    (Address, {"city": "Oslo"}, OSLO),
    (list[Address], [{"city": "Oslo", "radius": 2.5}], [OSLO | {"radius": 2.5}]),
    (dict[int, Address], {"1": {"city": "Oslo"}}, {"1": OSLO}),
    (Box[Address], {"item": {"city": "Oslo"}}, {"item": OSLO}),
    (Options, {"to": {"city": "Oslo"}}, {"to": OSLO}),
    (Point, {"x": 1}, {"x": 1, "z": 7}),
    (Point | Address, {"city": "Oslo"}, OSLO),
    (Renamed, {"in": 1, "b": 5, "first": 6}, {"in": 1, "b": 5, "first": 6}),
    (Renamed, {"in": 1, "second": 6}, {"in": 1, "b": 2, "first": 6}),
    (Pathed, {"a": 1}, {"a": 1}),
    (Order, {"price": 2, "account": "x"}, {"price": 2, "account": "x"}),
    (Exact, {"on": "2030-01-02", "pair": [1, 2]}, {"on": "2030-01-02", "pair": [1, 2]}),
    (Annotated[int, Field(exclude=True)], 4, 4),
    (Annotated[int, Field(alias="other")], 4, 4),
]


def taking(kind, default=REQUIRED):
    def run(value: kind, other: int = 0): ...

    if default is not REQUIRED:
        run.__defaults__ = (default, 0)
    return tool(run).parameters


@pytest.mark.parametrize(("kind", "default", "shown", "gets"), DEFAULTS)
def test_a_default_reaches_the_function(kind, default, shown, gets):
    parameters = taking(kind, default)
    proposed = parameters.validate("{}")
    card = json.loads(proposed.json)
    assert card.get("value", UNSET) == shown
    edited = parameters.validate(json.dumps(card | {"other": 1}))
    for arguments in (proposed, parameters.restore(proposed.json), edited):
        assert repr(arguments.values["value"]) == repr(gets)
    json.dumps(parameters.schema, allow_nan=False)


@pytest.mark.parametrize(("kind", "given", "shown"), VALUES)
@pytest.mark.parametrize("as_a_string", [False, True])
def test_a_value_that_fits_the_schema_runs(kind, given, shown, as_a_string):
    if as_a_string and isinstance(given, list | dict):
        given = json.dumps(given)
    parameters = taking(kind)
    proposed = parameters.validate(json.dumps({"value": given}))
    assert json.loads(proposed.json)["value"] == shown
    assert parameters.restore(proposed.json) == proposed


@pytest.mark.parametrize(
    ("kind", "default", "text"),
    [
        (int, 5, '{"value": null}'),
        (int, None, '{"value": "many"}'),
        (float, 1.0, '{"value": "Infinity"}'),
        (float, inf, '{"value": "NaN"}'),
        (Address, None, '{"value": {"city": "Oslo", "radius": "NaN"}}'),
        (StrictInt, None, '{"value": "1"}'),
        (list[int], (), '{"value": "[1, 2"}'),
        (list[int], (), '{"value": "[\\"a\\"]"}'),
        (Pathed, None, '{"p1": 1}'),
    ],
)
def test_an_odd_default_lets_nothing_else_through(kind, default, text):
    with pytest.raises(InvalidInput):
        taking(kind, default).validate(text)


@pytest.mark.parametrize(
    ("kind", "default", "text"),
    [(Decimal, 0, "{}"), (bool, 0, "{}"), (Priced, None, '{"value":{}}')],
)
def test_a_number_as_the_default_of_another_type_survives_a_pause(kind, default, text):
    parameters = taking(kind, default)
    proposed = parameters.validate(text)
    assert parameters.restore(proposed.json).values == proposed.values


def test_a_default_from_a_factory_is_made_once():
    numbers = iter(range(100))

    def run(
        limit: int = None, serial: int = Field(default_factory=lambda: next(numbers)), x=UNSET
    ): ...

    parameters = tool(run).parameters
    proposed = parameters.validate("{}")
    assert parameters.restore(proposed.json) == proposed


def test_a_string_is_unpacked_at_any_depth_and_keeps_its_digits():
    text = json.dumps({"value": json.dumps({"item": "[12345678901234567.89]"})})
    arguments = taking(Box[list[Decimal]]).validate(text)
    assert arguments.values["value"].item == [Decimal("12345678901234567.89")]


@pytest.mark.parametrize("kind", [str, Any, str | list[int]])
def test_a_string_stays_one_where_a_string_fits(kind):
    assert taking(kind).validate('{"value": "[1]"}').values["value"] == "[1]"


def test_a_schema_tool_unpacks_strings_too():
    ids = {"anyOf": [{"type": "array"}, {"type": "null"}]}
    schema = {"properties": {"ids": ids, "note": {"type": "string"}}}
    parameters = Tool.from_schema("remove", schema, lambda **_: None).parameters
    assert parameters.validate('{"ids": "[1]", "note": "[1]"}').json == '{"ids":[1],"note":"[1]"}'


async def test_defaults_survive_a_pause_and_an_edit(chat_with):
    got = []

    @tool(approval=True)
    def find(text: str, /, limit: int = None, most: float = inf, size=(1, 2), note: str = UNSET):
        got.append((text, limit, most, size, note))

    chat = await chat_with([find], call("find", text="a"), "Done.")
    await chat.say("Go.")
    shown = chat.cards[0]["args"]
    assert shown == {"text": "a", "limit": None, "most": "Infinity", "size": [1, 2]}
    await chat.answer({"approved": True, "editedArgs": shown | {"text": "b"}})
    assert got == [("b", None, inf, (1, 2), UNSET)]


@pytest.mark.parametrize(
    ("kind", "default", "text", "schema_hash", "stored"),
    [
        (int, None, '{"value": 1}', "83a159adbc6a82b5", '{"value":1,"other":0}'),
        (float, inf, '{"value": 1}', "ecd21a8377b591b8", '{"value":1.0,"other":0}'),
        (Path, ".", '{"value": "."}', "14b5404272449745", '{"value":".","other":0}'),
        (Iterable[int] | None, None, "{}", "574c5384c6fd2ba0", '{"value":null,"other":0}'),
        (Annotated[int, "In cents."], 5, "{}", "a7bf68b1bad5f35a", '{"value":5,"other":0}'),
        (Annotated[int, Field(exclude=True)], 5, "{}", "a7bf68b1bad5f35a", '{"other":0}'),
    ],
)
def test_what_the_first_release_stored_is_unchanged(kind, default, text, schema_hash, stored):
    parameters = taking(kind, default)
    assert (parameters.schema_hash, parameters.validate(text).json) == (schema_hash, stored)


@pytest.mark.parametrize(
    ("kind", "default", "text", "stored"),
    [
        (Decimal, 0, "{}", '{"value":0,"other":0}'),
        (Point, None, '{"value": {"x": 1, "y": 2}}', '{"value":{"x":1,"y":2,"z":7},"other":0}'),
    ],
)
def test_so_are_arguments_whose_schema_differs_between_pydantics(kind, default, text, stored):
    assert taking(kind, default).validate(text).json == stored


def test_an_iterable_within_a_container_gets_a_list():
    def plot(rows: dict[str, list[Iterable[int]]]): ...

    parameters = tool(plot).parameters
    stored = parameters.validate('{"rows": {"a": [[1, 2]]}}').json
    assert parameters.restore(stored).values == {"rows": {"a": [[1, 2]]}}


@pytest.mark.parametrize(
    ("kind", "gets"),
    [
        (Annotated[str, Field(default="")], ""),
        (Annotated[list[int], "Sizes.", Field(default_factory=list)], []),
    ],
)
def test_a_default_in_the_annotation_counts(kind, gets):
    parameters = taking(kind)
    assert "required" not in parameters.schema
    assert parameters.restore(parameters.validate("{}").json).values["value"] == gets


class Loose(BaseModel):
    size: float
    extra: Any


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        (Any, "%s"),
        (Any, '{"a":[%s]}'),
        (dict, '{"a":%s}'),
        (list[Any] | None, "[%s]"),
        (tuple[float, Any], "[0.5,%s]"),
        (Loose, '{"size":0.5,"extra":%s}'),
    ],
)
def test_no_number_is_rounded_where_any_value_may_stand(kind, shape):
    def validated(number):
        return taking(kind).validate(f'{{"value":{shape % number}}}').json

    assert shape % "19.9" in validated("19.90")
    for whole in ("123456789012345678901234", "123456789012345678901234.0"):
        assert shape % "123456789012345678901234" in validated(whole)
    with pytest.raises(InvalidInput, match=r"^value.*Round it to 0\.12345678901234568\."):
        validated("0.1234567890123456789012")


def test_a_float_is_rounded_as_its_type_says():
    given = '{"value":{"size":0.1234567890123456789012,"extra":null}}'
    assert taking(Loose).validate(given).values["value"].size == 0.12345678901234568
