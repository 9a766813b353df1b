"""A secret cannot be shown on a card, so a tool that offers the model one hears of it at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import pytest
from pydantic import (
    BaseModel,
    Field,
    PlainSerializer,
    Secret,
    SecretBytes,
    SecretStr,
    field_serializer,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from agui_hitl import Tool


class Login(BaseModel):
    type: Literal["login"]
    metadata: SecretStr | None = None


class Chain(BaseModel):
    type: Literal["chain"]
    next: "Chain | None" = None
    login: Login


@dataclass
class Key:
    value: SecretBytes


class Headers(TypedDict):
    default: SecretStr


class Pair(NamedTuple):
    password: SecretStr


class Pin(Secret[int]): ...


class Shown(BaseModel):
    token: SecretStr

    @field_serializer("token")
    def show(self, token):
        return token.get_secret_value()


def taking(kind, *default):
    def use(count: int, given: kind): ...

    use.__defaults__ = default
    return Tool(use).parameters


@pytest.mark.parametrize(
    ("declared", "path"),
    [
        ((int | SecretBytes,), ""),
        ((Annotated[SecretStr, Field(min_length=8)],), ""),
        ((dict[str, Sequence[SecretStr]],), ""),
        ((Secret[int],), ""),
        ((Pin,), ""),
        ((Pair,), ".*"),
        ((list[Key],), ".value"),
        ((Headers,), ".default"),
    ],
)
def test_a_secret_is_refused_wherever_it_is(declared, path):
    with pytest.raises(TypeError, match=f"parameter given{path} is a secret.*functools.partial"):
        taking(*declared)


@pytest.mark.parametrize(
    ("declared", "path"),
    [
        ((SecretStr, SecretStr("a")), ""),
        ((SecretStr | None, None), ""),
        ((Login,), ".metadata"),
        ((Chain,), ".login.metadata"),
        ((Annotated[Chain | Login, Field(discriminator="type")],), ".*metadata"),
    ],
)
def test_one_that_may_be_left_out_gets_a_warning(declared, path):
    with pytest.warns(UserWarning, match=f"parameter given{path} is a secret.*functools.partial"):
        taking(*declared)


def test_a_secret_that_a_serializer_shows_runs():
    shown = Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]
    text = '{"count":1,"given":["a",{"token":"b"}]}'
    assert taking(tuple[shown, Shown]).validate(text).json == text


def test_a_secret_that_the_model_is_not_offered_keeps_its_default():
    parameters = taking(SkipJsonSchema[SecretStr], SecretStr("a"))
    arguments = parameters.restore(parameters.validate('{"count": 1}').json)
    assert (arguments.json, arguments.values["given"]) == ('{"count":1}', SecretStr("a"))
