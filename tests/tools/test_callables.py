"""Partials, objects and methods as tools, in a module whose annotations are postponed."""

from __future__ import annotations

import functools
from collections.abc import Generator
from types import MethodType
from typing import TYPE_CHECKING, Annotated

import pytest
from pydantic import BaseModel, SecretStr

from agui_hitl import Agent, Tool, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.testing import ScriptedModel, call

if TYPE_CHECKING:
    from decimal import Decimal

    from fastapi import Depends
    from not_installed import CurrentUser, Database

    import agui_hitl as hitl
    from agui_hitl import ToolContext
    from agui_hitl import ToolContext as Context


def lookup(database: Database, key: str, tenant: CurrentUser = None) -> Database:
    """Look a key up.

    Args:
        database: Private.
        key: Which one.
        tenant: Private.
    """
    return database, key, tenant


def passed_on(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


BOUND = functools.partial(lookup, "db", tenant="ours")


@pytest.mark.parametrize(
    "function",
    [
        BOUND,
        functools.partial(lookup, database="db", tenant="ours"),
        functools.partial(passed_on(functools.partial(lookup, tenant="ours")), "db"),
        functools.update_wrapper(functools.partial(lookup, "db", tenant="ours"), lookup),
        passed_on(BOUND),
    ],
)
def test_what_a_partial_has_bound_is_the_servers(function):
    made = tool(name="lookup")(function)
    assert made.spec.description == "Look a key up."
    assert made.spec.parameters["properties"] == {
        "key": {"type": "string", "description": "Which one."}
    }
    assert made.function(**made.parameters.validate('{"key": "a"}').values) == ("db", "a", "ours")
    with pytest.raises(InvalidInput, match="tenant"):
        made.parameters.validate('{"key": "a", "tenant": "theirs"}')


class Greeter:
    """Greet someone."""

    def __init__(self):
        self.kind = "warm"

    async def __call__(self, name: str, ctx: Context, /) -> str:
        return f"{self.kind} {name} {ctx.caller.id}"


async def test_an_object_and_a_partial_run_through_the_service(chat_with):
    calls = [call("Greeter", name="Ann"), call("lookup", key="a")]
    chat = await chat_with([Greeter(), BOUND], calls, "Done.")
    await chat.say("Go.")
    assert [each["content"] for each in chat.results] == ["warm Ann local", '["db","a","ours"]']
    assert chat.model.requests[0].tools[0].description == "Greet someone."


class Shop:
    class Item(BaseModel):
        name: str

    @tool(approval=True)
    def sell(self: Shop, item: Item, /) -> Shop:
        return self, item

    @tool(approval=True)
    @classmethod
    def open(cls, item: Item):
        return cls, item

    @tool(approval=True)
    @staticmethod
    def price(item: Item):
        return None, item

    @classmethod
    @tool(approval=True)
    def close(cls, item: Item):
        return cls, item

    def look(self, item: Item):
        return self, item


SHOP = Shop()


@pytest.mark.parametrize(
    ("method", "owner"),
    [
        (SHOP.sell, SHOP),
        (Shop.open, Shop),
        (SHOP.open, Shop),
        (Shop.price, None),
        (SHOP.price, None),
        (Shop.close, Shop),
        (MethodType(vars(Shop)["close"].__func__, Shop), Shop),
        (tool(approval=True)(SHOP.look), SHOP),
    ],
)
def test_a_method_keeps_its_object_and_its_gate(method, owner):
    [made] = Agent(ScriptedModel(), tools=[method]).tools.values()
    values = made.parameters.validate('{"item": {"name": "a"}}').values
    assert made.function(**values) == (owner, Shop.Item(name="a"))
    assert made.approval.when is True


@tool(approval=True)
def gated(amount: int): ...


class Holder:
    __slots__ = ("inner",)

    def __init__(self, inner):
        self.inner = inner

    def __call__(self, amount: int): ...


class GatedCall:
    @tool(approval=True)
    def __call__(self, amount: int): ...


class Shared:
    inner = gated

    def __call__(self, amount: int): ...


@pytest.mark.parametrize(
    "hiding",
    [
        functools.partial(gated, amount=1),
        functools.partial(passed_on(gated)),
        passed_on(functools.partial(gated)),
        functools.partial(lambda inner, amount: inner(amount), gated),
        gated.__call__,
        Holder(gated),
        Holder({"pay": functools.partial(gated)}),
        GatedCall(),
        Shared(),
    ],
)
def test_a_hidden_gate_is_never_dropped(hiding):
    with pytest.raises(TypeError, match="without its approval"):
        tool(name="outer")(hiding)
    with pytest.raises(TypeError, match="without its approval"):
        Tool.from_schema("outer", {}, hiding)


def plain(amount: Decimal, ctx: ToolContext): ...
def renamed(amount: Decimal, ctx: Context | None = None): ...
def dotted(amount: Decimal, ctx: hitl.RunContext): ...


@pytest.mark.parametrize("function", [plain, renamed, dotted])
def test_names_for_type_checkers_are_found(function):
    schema = {"properties": {"amount": {}}, "required": ["amount"]}
    for made in (tool(function), Tool.from_schema("f", schema, function)):
        assert made.parameters.context_name == "ctx"
        assert list(made.spec.parameters["properties"]) == ["amount"]


def test_a_local_type_is_found():
    class Local(BaseModel):
        n: int

    def run(value: list[Local]): ...

    assert tool(run).parameters.validate('{"value": [{"n": 1}]}').values == {"value": [Local(n=1)]}


def unknown(user: CurrentUser = None): ...
def injected(user: Annotated[str, Depends(plain)]): ...


@pytest.mark.parametrize("function", [unknown, injected])
def test_a_parameter_that_may_be_meant_for_injection_is_never_the_models(function):
    with pytest.raises(TypeError, match="parameter user"):
        tool(function)
    with pytest.raises(TypeError, match="parameter user"):
        Tool.from_schema("f", {"properties": {"user": {}}}, function)


class Stream:
    def __call__(self):
        yield


def opaque(n: int, shop: Shop): ...
def secret(token: SecretStr): ...
def of_class(kind: type[Shop]): ...
def lazy(rows: Generator[int, None, None]): ...
def twice(one: ToolContext, other: ToolContext): ...


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (opaque, "parameter shop .* functools.partial"),
        (secret, "parameter token .* functools.partial"),
        (of_class, "parameter kind .* Literal"),
        (lazy, "parameter rows .* list"),
        (twice, "Keep one"),
        (Shop.sell, "from an object"),
        (Greeter, "an instance"),
        (Stream(), "yields"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(function, says):
    with pytest.raises(TypeError, match=says):
        Agent(ScriptedModel(), tools=[function])


class Links:
    @staticmethod
    def plain(self):
        return self

    @staticmethod
    @tool
    async def inner(self: list[str] | str, cls=None):
        return self

    @staticmethod
    @passed_on
    def wrapped(cls):
        return cls

    def loose(self: str):
        return self


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (Links.plain, "self"),
        (Links().inner, "self"),
        (Links.wrapped, "cls"),
        (Links.loose, "self"),
        (tool(name="free")(lambda self: self), "self"),
    ],
)
async def test_self_is_an_argument_of_what_is_no_method(chat_with, function, name):
    [made] = Agent(ScriptedModel(), tools=[function]).tools.values()
    chat = await chat_with([made], call(made.name, **{name: "/a"}), "Done.")
    await chat.say("Go.")
    assert [each["content"] for each in chat.results] == ["/a"]


def test_a_tool_can_be_called_with_a_keyword_named_self():
    assert tool(Links.plain)(self="/a") == "/a"
