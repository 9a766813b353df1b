"""Tools whose parameters are a JSON Schema."""

import asyncio
import copy
import functools
import socket

import pytest

from agui_hitl import Approval, Tool, ToolContext
from agui_hitl.errors import InvalidInput, OutcomeUnknown
from agui_hitl.testing import call

SCHEMA = {
    "type": "object",
    "properties": {
        "amount": {"$ref": "#/$defs/positive"},
        "to-account": {"type": "string", "default": "main"},
    },
    "required": ["amount"],
    "$defs": {"positive": {"type": "integer", "minimum": 1}},
}
INVALID = [
    ({}, "'amount' is a required property"),
    ({"amount": "5"}, "amount: '5' is not of type 'integer'"),
    ({"amount": True}, "amount: True is not of type 'integer'"),
    ({"amount": 0}, "amount: 0 is less than the minimum"),
    ({"amount": 5, "to_account": "other"}, "to_account: Extra inputs"),
]


def anything(**arguments):
    return "ran"


@pytest.fixture
def ran():
    return []


@pytest.fixture
def pay(ran):
    def pay(**arguments):
        ran.append(arguments)
        return {"paid": arguments["amount"]}

    rules = Approval(description="Pay {amount}")
    return Tool.from_schema("pay", SCHEMA, pay, description="Pay someone.", approval=rules)


async def test_the_function_gets_what_the_card_showed(chat_with, pay, ran):
    chat = await chat_with([pay], call("pay", amount=5), "Done.")
    await chat.say("Pay.")
    [spec], [card] = chat.model.requests[0].tools, chat.cards
    assert (spec.name, spec.description, spec.parameters) == ("pay", "Pay someone.", SCHEMA)
    assert (card["description"], card["parameters"], ran) == ("Pay 5", SCHEMA, [])
    await chat.approve()
    assert ran == [card["args"]] == [{"amount": 5, "to-account": "main"}]
    assert chat.results[0]["content"] == '{"paid":5}'


async def test_an_invalid_call_is_put_to_nobody(chat_with, pay, ran):
    chat = await chat_with([pay], [call("pay", **args) for args, _ in INVALID], "Sorry.")
    await chat.say("Pay.")
    assert (chat.cards, ran, set(chat.statuses)) == ([], [], {"failed"})
    for result, (_, problem) in zip(chat.results, INVALID, strict=True):
        assert problem in result["content"]


async def test_only_a_valid_edit_runs(chat_with, pay, ran):
    chat = await chat_with([pay], call("pay", amount=5), "Done.")
    await chat.say("Pay.")
    approvals, approval_id = chat.service.approvals, chat.cards[0]["id"]
    for args, problem in INVALID:
        with pytest.raises(InvalidInput, match=problem):
            await approvals.decide(approval_id, approved=True, edited_args=args)
    await chat.answer({"approved": True, "editedArgs": {"amount": 2}})
    assert ran == [{"amount": 2, "to-account": "main"}]


@pytest.mark.parametrize("annotation", [ToolContext, "ToolContext"])
async def test_the_context_comes_from_the_service_alone(chat_with, ran, annotation):
    async def note(context: annotation, **arguments):
        ran.append((arguments, context.thread_id, context.approved_by, context.approval_context))
        context.state["noted"] = True

    tool = Tool.from_schema("note", {}, note, approval=True)
    chat = await chat_with([tool], [call("note", context="x"), call("note", any=1)], "Done.")
    await chat.say("Note it.")
    await chat.answer({"approved": True, "context": {"code": 7}})
    assert chat.statuses == ["failed", "done"]
    assert ran == [({"any": 1}, chat.thread_id, "local", {"code": 7})]
    assert chat.state == {"noted": True}


async def test_a_default_that_breaks_the_schema_is_not_filled_in(chat_with, ran):
    schema = {"properties": {"memo": {"type": "string", "default": None}}}
    tool = Tool.from_schema("note", schema, lambda **arguments: ran.append(arguments))
    await (await chat_with([tool], call("note"), "Done.")).say("Note it.")
    assert ran == [{}]


def test_the_tool_has_its_own_copy_of_the_schema():
    schema = copy.deepcopy(SCHEMA)
    tool = Tool.from_schema("pay", schema, anything)
    schema["properties"].clear()
    assert tool.spec.parameters == SCHEMA
    assert tool(amount=1) == "ran"


@pytest.mark.parametrize(
    ("schema", "error", "says"),
    [
        ('{"type": "object"}', TypeError, "takes a dict"),
        ({"type": "array"}, ValueError, "must describe an object"),
        ({"properties": {"a": {"type": "text"}}}, ValueError, "not a valid JSON Schema"),
        ({"required": "a"}, ValueError, "not a valid JSON Schema"),
        ({"properties": {"a": {"pattern": "("}}}, ValueError, "not a valid JSON Schema"),
        ({"properties": {"a": {"$ref": "#/$defs/none"}}}, ValueError, "does not hold"),
        ({"properties": {"a": {"default": object()}}}, ValueError, "json_schema"),
    ],
)
def test_a_bad_schema_is_refused(schema, error, says):
    with pytest.raises(error, match=says):
        Tool.from_schema("pay", schema, anything)


async def test_a_reference_to_a_url_is_refused_and_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/amount.json"
        schema = {"properties": {"amount": {"$ref": url, "default": 1}}}
        made = asyncio.to_thread(Tool.from_schema, "pay", schema, anything)
        with pytest.raises(ValueError, match="does not hold"):
            await asyncio.wait_for(made, 60)
        with pytest.raises(BlockingIOError):
            listener.accept()


def yields(amount):
    yield amount


def takes_it_as_context(amount: ToolContext):
    return amount


@pytest.mark.parametrize(
    ("function", "error", "says"),
    [
        (lambda: None, TypeError, "does not fit"),
        (lambda total: None, TypeError, "does not fit"),
        (lambda amount, more: None, TypeError, "does not fit"),
        (lambda amount, /: None, TypeError, "does not fit"),
        ("pay", TypeError, "is a function"),
        (yields, TypeError, "yields"),
        (Tool.from_schema("inner", {}, anything, approval=True), TypeError, "wraps a tool"),
        (takes_it_as_context, ValueError, "names both"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(function, error, says):
    with pytest.raises(error, match=says):
        Tool.from_schema("pay", {"properties": {"amount": {}}, "required": ["amount"]}, function)


@pytest.mark.parametrize("name", ["", "two words", "confirm_changes"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ValueError, match="cannot name a tool"):
        Tool.from_schema(name, {}, anything)


@pytest.mark.parametrize("options", [{}, {"approval": True}, {"idempotent": True}])
async def test_a_tool_may_say_that_its_outcome_is_unknown(chat_with, ran, options):
    def wire():
        ran.append("wire")
        raise OutcomeUnknown("The bank hung up.")

    chat = await chat_with([Tool.from_schema("wire", {}, wire, **options)], call("wire"), "Hm.")
    await chat.say("Wire it.")
    if "approval" in options:
        await chat.approve()
    assert (ran, chat.statuses) == (["wire"], ["unknown"])
    assert "The bank hung up." in chat.model.requests[-1].history[-1].calls[0].told
    [listed] = (await chat.service.approvals.list(status="unknown")).items
    resolved = await chat.service.approvals.resolve(listed.id, status="done", result="It arrived.")
    assert (resolved.outcome.status, resolved.outcome.result) == ("done", "It arrived.")


def test_a_price_in_cents_is_a_multiple_of_a_cent():
    schema = {"$ref": "#/$defs/a", "$defs": {"a": {"properties": {"price": {"multipleOf": 0.01}}}}}
    parameters = Tool.from_schema("buy", schema, lambda price: price).parameters
    assert parameters.validate('{"price": 19.99}').values == {"price": 19.99}
    with pytest.raises(InvalidInput, match="not a multiple"):
        parameters.validate('{"price": 19.995}')


def test_an_argument_may_not_collide_with_what_a_partial_has_filled():
    schema = {"properties": {"name": {"type": "string"}}}
    with pytest.raises(ValueError, match="positional-only"):
        Tool.from_schema("find", schema, functools.partial(lambda name, **rest: rest, "find"))
    made = Tool.from_schema("find", schema, functools.partial(lambda name, /, **rest: rest, "find"))
    assert made.parameters.validate('{"name": "x"}').values == {"name": "x"}


INTEGER, NUMBER = {"type": "integer"}, {"type": "number"}


def parameters_for(described):
    return Tool.from_schema("pay", {"properties": {"n": described}}, anything).parameters


@pytest.mark.parametrize(
    ("described", "text", "value"),
    [
        (INTEGER, "5.0", 5),
        (INTEGER, "1e30", 10**30),
        (INTEGER, "12345678901234567891.0", 12345678901234567891),
        (INTEGER, "123456789012345678901234567890", 123456789012345678901234567890),
        (INTEGER, "0e999999999999999999999", 0),
        ({"type": ["integer", "null"]}, "5.00", 5),
        ({"anyOf": [{"type": "null"}, {"items": INTEGER, "type": "array"}]}, '"[5.0]"', [5]),
        ({"additionalProperties": INTEGER}, '{"a": -5e0}', {"a": -5}),
        (NUMBER, "5.0", 5.0),
        (NUMBER, "19.90", 19.9),
        (NUMBER, "0.10000000000000001", 0.1),
        (NUMBER, "9007199254740993.0", 9007199254740993),
    ],
)
def test_a_number_arrives_as_its_type_with_its_value(described, text, value):
    parameters = parameters_for(described)
    arguments = parameters.validate(f'{{"n": {text}}}')
    assert repr(arguments.values) == repr(parameters.restore(arguments.json).values)
    assert repr(arguments.values) == repr({"n": value})


def test_a_whole_default_of_an_integer_is_an_int():
    assert repr(parameters_for(INTEGER | {"default": 5.0}).validate("{}").values) == "{'n': 5}"


@pytest.mark.parametrize("described", [INTEGER, NUMBER, {"multipleOf": 0.01}])
@pytest.mark.parametrize(
    "text", ["5.00000000000000000001", "12345678901234567.89", "1e-999999999999999999999"]
)
def test_a_number_that_a_card_would_round_is_refused(described, text):
    with pytest.raises(InvalidInput, match=r"n: .* Round it"):
        parameters_for(described).validate(f'{{"n": {text}}}')


@pytest.mark.parametrize("exponent", ["999999999", "999999999999999999999"])
def test_a_tiny_number_is_no_int_of_a_function_either(exponent):
    def count(n: int): ...

    with pytest.raises(InvalidInput, match="n: "):
        Tool(count).parameters.validate(f'{{"n": 1e-{exponent}}}')
