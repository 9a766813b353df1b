"""A number in a call's arguments keeps every digit on its way from the model."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import call
from tests.models.canned import HELLO, ask, event, finish, fragment

ARGUMENTS = '{"amount": 12345678901234567.89, "lines": [{"price": 19.90}, 1E2, 0.5], "to": "é"}'


def stream_as_object(canned, api, arguments):
    item = {"type": "function_call", "name": "f", "arguments": "HERE"}
    chunk = fragment(0, "a", "f", "HERE") if api == "chat" else event("output_item.done", item=item)
    ending = finish() if api == "chat" else event("completed", response={})
    canned.streams(json.dumps(chunk).replace('"HERE"', arguments), ending)


@pytest.mark.parametrize(("sent", "read"), [("é", "é"), ("\\u00e9", "é"), ("\\ud83d", "\ufffd")])
async def test_arguments_that_come_as_an_object(canned, make_model, api, sent, read):
    stream_as_object(canned, api, ARGUMENTS.replace("é", sent))
    assert (await ask(make_model(api=api))).calls == [("f", ARGUMENTS.replace("é", read))]


async def test_an_object_too_deep_to_write_is_a_model_error(canned, make_model, api):
    stream_as_object(canned, api, '{"a":' * 800 + "1" + "}" * 800)
    with pytest.raises(ModelError) as raised:
        await ask(make_model(api=api))
    assert raised.value.code == "model_bad_response"


async def test_calls_that_differ_only_in_a_late_digit_are_two_calls(canned, model):
    one, other = '{"n": 12345678901234567.89}', '{"n": 12345678901234567.88}'
    canned.streams(fragment(name="f", arguments=one), fragment(name="f", arguments=other), finish())
    assert (await ask(model)).calls == [("f", one), ("f", other)]


async def test_a_scripted_decimal_goes_through_the_provider_and_back(strict, make_model, api):
    made = call("f", amount=Decimal("12345678901234567.89"), prices=[Decimal("19.90")])
    arguments = '{"amount": 12345678901234567.89, "prices": [19.90]}'
    provider, model = strict(made, "Done"), make_model(api=api)
    heard = await ask(model)
    assert heard.calls == [("f", arguments)]
    await ask(model, HELLO, heard.turn())
    assert provider.requests[1].messages[1]["tool_calls"][0]["function"]["arguments"] == arguments


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text('a"é\ud83d', max_size=3)
values = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(leaves, inner)
)


@settings(derandomize=True, deadline=None)
@given(values)
def test_any_other_scripted_value_is_written_as_the_json_module_writes_it(value):
    assert call("f", value=value).arguments == json.dumps({"value": value})
