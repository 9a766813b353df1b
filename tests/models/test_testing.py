"""The stand-ins that the package offers for tests."""

import asyncio
from datetime import timedelta

import httpx
import openai
import pytest

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.models import Model, ModelCall, ModelRequest
from agui_hitl.testing import ScriptedModel, StrictProvider, call, think
from tests.models.canned import HELLO, ask, done


@pytest.fixture(params=["scripted", "chat", "responses"])
def playing(request, strict, make_model):
    """A model that plays a script: directly, or from a provider by either API."""

    def play(*replies, **options):
        if request.param == "scripted":
            return ScriptedModel(*replies, **options)
        strict(*replies, **options)
        return make_model(api=request.param)

    return play


async def test_replies_come_in_order_until_they_run_out(playing):
    model = playing(" One  two\n", [think("Let me see"), "Ok", call("f", tool=1), call("g")], "")
    assert isinstance(model, Model)
    assert (await ask(model)).texts == [" One", "  two", "\n"]
    heard = await ask(model)
    assert (heard.reasoning, heard.text) == ("Let me see", "Ok")
    assert heard.calls == [("f", '{"tool": 1}'), ("g", "{}")]
    assert (await ask(model, HELLO, heard.turn())).texts == []
    with pytest.raises(ModelError, match="no reply number 4"):
        await ask(model)


@pytest.mark.parametrize("delay", [0.002, timedelta(milliseconds=2)])
async def test_a_delay_is_seconds_or_a_timedelta(playing, monkeypatch, delay):
    sleep, waits = asyncio.sleep, []
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(seconds))
    assert (await ask(playing("One two", delay=delay))).text == "One two"
    assert waits.count(0.002) >= 2


async def test_a_raw_call_is_passed_on_as_it_is(playing):
    model = playing(ModelCall("f", '{"n": 5', {"id": "call_0"}, truncated=True))
    [made] = (await ask(model)).reply.calls
    assert (made.arguments, made.truncated, made.echo["id"]) == ('{"n": 5', True, "call_0")


@pytest.mark.parametrize("code", ["model_auth", "model_rate_limit", "model_context_length"])
async def test_an_exception_fails_one_reply_at_once_or_midway(playing, code):
    error = ModelError("No", code=code)
    model = playing(error, ["Half", error], "Fine")
    with pytest.raises(ModelError) as at_once:
        await ask(model)
    stream = model.stream(ModelRequest("", [HELLO]))
    assert (await anext(stream)).text == "Half"
    with pytest.raises(ModelError) as midway:
        await anext(stream)
    assert at_once.value.code == midway.value.code == code
    assert (await ask(model)).text == "Fine"


async def test_a_script_may_be_a_function(playing):
    async def later(request):
        return call("f")

    assert (await ask(playing(lambda request: f"{len(request.tools)} tools"))).text == "0 tools"
    assert (await ask(playing(later))).calls == [("f", "{}")]


@pytest.mark.parametrize("kind", [ScriptedModel, StrictProvider])
def test_a_reply_of_the_wrong_type_is_refused_at_once(kind):
    with pytest.raises(TypeError, match="not 5"):
        kind("Hi", 5)


async def test_the_latest_requests_are_kept_as_they_were():
    model = ScriptedModel(lambda request: "ok", keep=2)
    turn = Turn("t", calls=[done()])
    for result in ["a", "b", "c", "d"]:
        await ask(model, turn)
        turn.calls[0].result = result
    assert [request.history[0].calls[0].result for request in model.requests] == ["b", "c"]

    forgetful = ScriptedModel("ok", keep=0)
    await ask(forgetful)
    assert forgetful.requests == []


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (Turn("t", calls=[Call("a", "f", "{}", "running")]), "is running"),
        (Turn("t", calls=[done(), done()]), "share an id"),
        (Turn("t", calls=[done(arguments="{")]), "not a JSON object"),
        (Message("m", "Hi", cut=True), "was cut"),
    ],
)
async def test_the_scripted_model_refuses_an_invalid_history(entry, cause):
    with pytest.raises(ModelError, match=cause):
        await ask(ScriptedModel("ok"), HELLO, entry)


USER = {"role": "user", "content": "Hi"}
FUNCTION = {"name": "f", "arguments": "{}"}
CALLING = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}],
}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": ""}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": [USER, CALLING, USER]}, "tool_call_ids did not have response messages: a"),
        ({"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]}, "preceding"),
        ({"messages": []}, "empty"),
        ({"messages": None}, "shape"),
        ({"messages": [USER], "model": ""}, "model"),
        ({"messages": [USER], "tools": []}, "non-empty"),
        ({"messages": [USER], "tools": [{"function": {"name": "a.b"}}]}, "'a.b'"),
        ({"messages": [USER], "tool_choice": "auto"}, "only allowed"),
        ({"input": [{"type": "function_call", "call_id": "a", **FUNCTION}]}, "No tool output"),
        ({"input": [USER, OUTPUT]}, "No tool call"),
        ({"input": [USER, {"type": "reasoning", "id": "r"}]}, "not persisted"),
        ({"input": [USER, {"type": "reasoning", "encrypted_content": "x"}]}, "following item"),
        ({"input": [{**USER, "id": "a"}] * 2}, "Duplicate"),
    ],
)
def test_the_provider_refuses_and_keeps_its_script(body, cause):
    with StrictProvider("Still here") as provider, httpx.Client(base_url=provider.base_url) as http:
        path = "responses" if "input" in body else "chat/completions"
        refused = http.post(path, json={"model": "m", **body})
        assert refused.status_code == 400
        assert cause in refused.json()["error"]["message"]
        assert provider.refusals == [refused.json()["error"]["message"]]
        assert "Still here" in http.post("responses", json={"model": "m", "input": "Hi"}).text


def test_the_sdk_itself_can_read_the_provider():
    with (
        StrictProvider(lambda request: [think("So"), "Hi there", call("f", n=1)]) as provider,
        openai.OpenAI(api_key="any", base_url=provider.base_url) as client,
    ):
        with client.chat.completions.stream(model="m", messages=[USER]) as stream:
            streamed = stream.get_final_completion()
        for completion in [streamed, client.chat.completions.create(model="m", messages=[USER])]:
            message = completion.choices[0].message
            assert message.content == "Hi there"
            assert message.tool_calls[0].function.arguments == '{"n": 1}'
        with client.responses.stream(model="m", input="Hi") as stream:
            streamed = stream.get_final_response()
        for response in [streamed, client.responses.create(model="m", input="Hi")]:
            assert (response.output_text, response.output[2].arguments) == ("Hi there", '{"n": 1}')
