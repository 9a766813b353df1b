"""A history that overflows the model's context is shown in part, and the thread goes on."""

import copy
import json
from contextlib import AsyncExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl import Agent, Service
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.errors import ModelError
from agui_hitl.models import ModelRequest, OpenAIModel
from agui_hitl.models.openai.validity import is_json_object
from agui_hitl.runner.overflow import NOTICE, smaller_requests
from agui_hitl.testing import ScriptedModel, call
from tests.models.canned import done
from tests.support.chat import Chat
from tests.support.serving import serving

TOO_LONG = ModelError("Too long.", code="model_context_length")
CONTEXT = 10_000


async def read(size: int) -> str:
    """Read a file."""
    return "r" * size


def small_context(request):
    if len(json.dumps(request.messages)) > CONTEXT:
        return TOO_LONG
    said = request.messages[-1]["content"]
    return call("read", size=int(said[5:])) if said.startswith("Read ") else "ok"


@pytest.fixture
async def chat_with(sqlite_url):
    async with AsyncExitStack() as stack:

        async def chat_with(model):
            service = Service(Agent(model, instructions="Help.", tools=[read]), store=sqlite_url)
            return Chat(await stack.enter_async_context(serving(service)))

        yield chat_with


async def test_old_results_go_first_and_the_thread_keeps_them(strict, chat_with, api):
    provider = strict(small_context)
    chat = await chat_with(OpenAIModel("m", api=api))
    for size in (7_000, 300, 3_000):
        assert (await chat.say(f"Read {size}")).text == "ok"
    shown = provider.requests[-1].messages
    old, small, new = (m["content"] for m in shown if m["role"] == "tool")
    assert "[Cut here" in old
    assert (len(small), len(new)) == (300, 3_000)
    assert shown[0]["content"] == f"Help.\n\n{NOTICE}"
    await chat.connect()
    assert [len(m["content"]) for m in chat.messages if m["role"] == "tool"] == [7_000, 300, 3_000]
    assert provider.refusals == []


@pytest.mark.parametrize("huge", ["Read 90000", "x" * 90_000], ids=["result", "message"])
async def test_one_huge_entry_costs_nothing_else_later(strict, chat_with, huge):
    provider = strict(small_context)
    chat = await chat_with(OpenAIModel("m"))
    for text in ("I am Ada.", huge, "Who am I?"):
        assert (await chat.say(text)).text == "ok"
    shown = [message["content"] for message in provider.requests[-1].messages]
    assert (shown[1], shown[-1]) == ("I am Ada.", "Who am I?")


async def test_any_model_is_asked_a_bounded_number_of_times(chat_with):
    model = ScriptedModel(lambda request: TOO_LONG)
    run = await (await chat_with(model)).say("x" * 90_000)
    assert run.error == "model_context_length"
    assert "instructions and the tools" in run.last["message"]
    assert 2 < len(model.requests) <= 10


async def test_a_reply_that_has_begun_is_not_asked_for_again(chat_with):
    model = ScriptedModel(["Well", TOO_LONG])
    run = await (await chat_with(model)).say("x" * 9_000)
    assert (run.error, len(model.requests)) == ("model_context_length", 1)


def test_older_exchanges_go_whole_and_system_messages_stay():
    history = [Message("s", "Be kind.", "system")]
    for n in range(10):
        history += [Message(f"m{n}", "q" * 500), Turn(f"t{n}", "a" * 500)]
    history.append(Message("last", "Well?"))
    first, *_ = smaller_requests(ModelRequest("", history))
    assert first.history == [history[0], *history[7:]]


def test_the_latest_message_keeps_its_image_while_anything_else_can_go():
    image = {"type": "image", "source": {"type": "data", "value": "A" * 10**6}}
    history = [Message("a", "q" * 20_000), Turn("t", "ok"), Message("b", [image])]
    first, *_, last = smaller_requests(ModelRequest("", history))
    assert first.history[-1] == history[-1]
    assert "left out" in last.history[-1].content[0]["text"]


texts = st.sampled_from([0, 5, 900, 40_000]).map(lambda size: "x" * size)
document = {"type": "document", "source": {"type": "url", "value": "https://files.invalid/a"}}
contents = texts | texts.map(lambda text: [{"type": "text", "text": text}, document])
calls = st.builds(done, arguments=texts.map(lambda a: json.dumps({"a": a})), result=contents)
entries = st.builds(Message, st.just("m"), contents, st.sampled_from(["user", "system"])) | (
    st.builds(Turn, st.just("t"), texts, st.lists(calls, max_size=2), texts)
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(entries, max_size=8))
def test_any_history_becomes_small_and_stays_valid(rest):
    history = [Message("first", "Hi"), *rest]
    stored = copy.deepcopy(history)
    shown = history
    for request in smaller_requests(ModelRequest("", history)):
        shown = request.history
        assert is_user(next(e for e in shown if isinstance(e, Turn) or e.role == "user"))
        made = [call for entry in shown if isinstance(entry, Turn) for call in entry.calls]
        assert all(is_json_object(call.arguments) for call in made)
    assert repr(shown).count("x") < 3_000
    assert history == stored


def test_the_images_of_old_results_make_way_with_a_note():
    image = {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}}
    turns = [
        Turn(f"t{n}", calls=[Call(f"c{n}", "look", "{}", "done", result=[image])]) for n in range(8)
    ]
    request = ModelRequest("", [Message("m", "Look."), *turns], [])
    results = [turn.calls[0].result for turn in next(smaller_requests(request)).history[1:]]
    assert results[0] == "[An attachment (image) was left out: it is too large.]"
    assert results[-1] == [image]
