"""Arguments that are shown while the model writes them, and the state that they predict."""

import asyncio
import json
import operator
import time

import pytest

from agui_hitl import Agent, Approval, Limits, ToolContext, ToolOutput, Toolset, tool
from agui_hitl.agui.request import read_request
from agui_hitl.agui.stream import ClientStream
from agui_hitl.core import events
from agui_hitl.core.parts import HANDED_OVER, Lease
from agui_hitl.core.predictions import is_start_of
from agui_hitl.core.values import ThreadAddress
from agui_hitl.errors import ModelError
from agui_hitl.models import CallDelta, ModelCall, Reply, TextDelta
from agui_hitl.storage import Storage
from agui_hitl.testing import MemoryStore, call
from tests.support.chat import Chat, calls_in, parse, reading, user
from tests.support.serving import eventually

POEM = "Roses are {red}, violets are blue."
WRITE = call("write", text=POEM)
PAGE_TOOL = {"name": "paint", "description": "Paint the page.", "parameters": {"type": "object"}}


@tool(approval=True, predict={"document": "text"})
def write(text: str) -> str:
    return "Written."


class Writer:
    """Writes the pieces of one call, halts until it is released, and then ends as it is told."""

    name = "writer"

    def __init__(self, name, *pieces, ending=None):
        self.deltas = [CallDelta(0, name, piece) for piece in pieces]
        self.ending = ending or Reply([ModelCall(name, "".join(pieces))])
        self.release = asyncio.Event()

    async def stream(self, request):
        deltas, self.deltas = self.deltas, []
        if not deltas:
            yield TextDelta("Done.")
            yield Reply()
            return
        for delta in deltas:
            yield delta
        await self.release.wait()
        if isinstance(self.ending, Exception):
            raise self.ending
        yield self.ending

    async def aclose(self): ...


def parses(pieces):
    try:
        json.loads("".join(pieces))
    except ValueError:
        return False
    return True


def cut_off(start, arguments):
    """The message that a client holds of a call whose stream broke off."""
    cut = {"id": start["toolCallId"], "function": {"name": "write", "arguments": arguments}}
    return {"id": start["parentMessageId"], "role": "assistant", "toolCalls": [cut]}


@pytest.fixture
async def editor(chat_with):
    async def editor(*replies, tools=(write,), **options):
        chat = await chat_with(*replies, tools=tools, **options)
        chat.state = {"document": "Old.", "font": "serif"}
        return chat

    return editor


async def stored_state(chat):
    return (await chat.service.threads.get(chat.thread_id)).state


async def test_calls_are_sent_whole_by_default(chat_with):
    chat = await chat_with(call("apply_delta", delta=5))
    assert (await chat.say("Add.")).arguments("apply_delta") == ['{"delta":5.0}']
    assert not chat.model.requests[0].streams_calls


async def test_arguments_come_first_and_the_card_has_what_will_run(chat_with, counter):
    model = Writer("apply_delta", '{"delta": ', '"5"}')
    chat = await chat_with(model=model, stream_arguments=True)
    async with reading(chat, chat.saying("Add."), until='\\"5\\"') as rest:
        assert (await chat.service.approvals.list()).items == []
        model.release.set()
        run = await rest()
    assert "".join(run.arguments("apply_delta")) == '{"delta": "5"}'
    assert chat.cards[0]["args"] == {"delta": 5.0}
    [shown] = calls_in(chat.messages, "apply_delta")
    assert shown["id"] == run.of("TOOL_CALL_START")[0]["toolCallId"]
    assert shown["function"]["arguments"] == '{"delta":5.0}'
    await chat.approve()
    assert counter.ran == [5]


async def test_a_long_document_comes_in_ever_longer_pieces(chat_with):
    model = Writer("write", '{"text": "', *["word "] * 40_000, '"}')
    model.release.set()
    chat = await chat_with(model=model, tools=[write])
    pieces = (await chat.say("Write.")).arguments("write")
    assert json.loads("".join(pieces)) == {"text": "word " * 40_000}
    assert 1_000 < len(pieces) < 1_500


async def test_text_and_several_calls_keep_their_order(chat_with, counter):
    calls = [call("apply_delta", delta=1), call("get_value"), call("apply_delta", delta=2)]
    chat = await chat_with(["First this.", *calls, "And more."], "Done.", stream_arguments=True)
    run = await chat.say("Go.")
    assert run.arguments("get_value") == ["{", "}"]
    assert chat.messages[1]["content"] == "First this.And more."
    await chat.approve()
    assert counter.ran == [1, "get", 2]


@pytest.mark.parametrize(
    "ending",
    [
        ModelError("Down."),
        Reply([ModelCall("paint", '{"colour": "red"}', truncated=True)]),
        Reply([ModelCall("paint", '{"colour": "red"}{"colour"')]),
        Reply([]),
    ],
)
async def test_a_page_never_gets_whole_arguments_of_a_call_that_is_not_valid(chat_with, ending):
    model = Writer("paint", '{"colour": ', '"red"}', " ", ending=ending)
    model.release.set()
    chat = await chat_with(model=model, stream_arguments=True)
    run = await chat.say("Paint.", tools=[PAGE_TOOL])
    assert run.arguments("paint")
    assert not parses(run.arguments("paint"))
    assert len(calls_in(chat.messages)) == len(chat.results)


async def test_a_call_that_differs_from_its_stream_is_sent_again_whole(chat_with):
    ending = Reply([ModelCall("paint", '{"colour": "blue"}')])
    model = Writer("paint", '{"colour": "red"}', ending=ending)
    model.release.set()
    chat = await chat_with(model=model, stream_arguments=True)
    run = await chat.say("Paint.", tools=[PAGE_TOOL])
    dropped, kept = run.of("TOOL_CALL_START")
    assert not parses(run.arguments("paint"))
    assert [each["id"] for each in calls_in(chat.messages)] == [kept["toolCallId"]]
    assert dropped["toolCallId"] != kept["toolCallId"]


def client_stream():
    return ClientStream(read_request(Chat(None).saying("Go."), "auto", Limits()), None)


async def test_a_reader_that_has_stalled_gets_no_call_without_its_arguments():
    stream = client_stream()
    while not stream.outbox.full:
        stream.outbox.put(events.TextContent("turn", "word"))
    for event in events.call_events("call", "paint", '{"colour": "red"}', "turn"):
        stream.event(event)
    assert events.CallStart not in map(type, await stream.outbox.take())


async def test_a_call_that_fills_the_queue_still_gets_its_arguments():
    stream, word = client_stream(), events.TextContent("turn", "word")
    while not stream.outbox.full:
        stream.outbox.put(word)
    stream.outbox.put(*(await stream.outbox.take())[1:])
    whole_call = events.call_events("call", "paint", '{"colour": "red"}', "turn")
    for event in whole_call:
        stream.event(event)
    assert (await stream.outbox.take())[-3:] == list(whole_call)


async def test_pieces_are_not_sent_again_when_a_lost_run_is_followed_in_the_log():
    stream = client_stream()
    start, piece, end = events.call_events("call", "paint", '{"colour": ', "turn")
    for event in (start, piece, start, piece, end):
        stream.event(event)
    assert (await stream.outbox.take())[1:] == [start, piece, end]


async def test_a_reload_on_another_worker_joins_the_arguments(editor, serve):
    model = Writer("write", '{"text": "Roses ', "are red", '"}')
    chat = await editor(model=model)
    other = chat.tab(await serve(Agent(model, tools=[write])))
    async with reading(chat, chat.saying("Write."), until="are red") as rest:
        joining = other.body(messages=[], state={})
        async with reading(other, joining, "are red", "/agent/default/connect") as others_rest:
            model.release.set()
            run = await others_rest()
        await rest()
    assert run.types.index("CUSTOM") < run.types.index("TOOL_CALL_START")
    assert "".join(run.arguments("write")) == '{"text": "Roses are red"}'
    assert other.state == chat.state == {"document": "Roses are red", "font": "serif"}


async def test_a_prediction_is_shown_until_a_yes_makes_it_true(editor, counter):
    chat = await editor([call("get_value"), WRITE], "Done.", tools=[write, counter.get_value])
    run = await chat.say("Write.")
    [custom] = run.of("CUSTOM")
    assert custom["name"] == "PredictState"
    assert custom["value"] == [{"state_key": "document", "tool": "write", "tool_argument": "text"}]
    assert len(run.arguments("write")) > 5
    assert run.arguments("get_value") == ["{}"]
    assert chat.state["document"] == POEM
    assert (await stored_state(chat))["document"] == "Old."

    chat.state = {}
    await chat.connect()
    assert chat.state["document"] == POEM

    await chat.answer({"approved": True, "editedArgs": {"text": "Edited."}})
    assert chat.state == await stored_state(chat) == {"document": "Edited.", "font": "serif"}


async def reject(chat):
    await chat.answer({"approved": False})


async def reject_without_history(chat):
    body = chat.answering({"approved": False})
    await chat.send(body | {"messages": body["messages"][-1:]})


async def reject_elsewhere_and_go_on(chat):
    await chat.service.approvals.decide(chat.cards[0]["id"], approved=False)
    await chat.say("Never mind.")


async def regenerate(chat):
    await chat.send(chat.body(messages=chat.messages[:1]))


async def reject_elsewhere_and_regenerate(chat):
    await chat.service.approvals.decide(chat.cards[0]["id"], approved=False)
    await regenerate(chat)


async def regenerate_unheard_and_go_on(chat):
    await regenerate(chat.tab())
    chat.messages = chat.messages[:1]
    await chat.say("Hello?")


async def go_on_in_another_tab_and_regenerate(chat):
    await chat.tab().say("Never mind.")
    await regenerate(chat)


async def regenerate_in_another_tab_and_here(chat):
    await regenerate(chat.tab())
    await regenerate(chat)


@pytest.mark.parametrize(
    "end",
    [
        reject,
        reject_without_history,
        reject_elsewhere_and_go_on,
        regenerate,
        reject_elsewhere_and_regenerate,
        regenerate_in_another_tab_and_here,
        regenerate_unheard_and_go_on,
        go_on_in_another_tab_and_regenerate,
    ],
)
async def test_a_prediction_that_the_client_sends_back_is_not_stored(editor, end):
    chat = await editor(WRITE, "Fine.", "Fine.", "Fine.")
    await chat.say("Write.")
    chat.state["font"] = "sans"
    await end(chat)
    assert chat.state == await stored_state(chat) == {"document": "Old.", "font": "sans"}

    chat.state["document"] = "Mine."
    await chat.say("I wrote it myself.")
    assert (await stored_state(chat))["document"] == "Mine."


async def test_a_stale_tab_does_not_put_its_prediction_into_a_cleared_thread(editor):
    chat = await editor(WRITE, "Fine.")
    await chat.say("Write.")
    await chat.service.threads.clear(chat.thread_id)
    await chat.say("Hello?")
    assert await stored_state(chat) == {"font": "serif"}


async def test_a_rejected_value_is_the_users_to_choose_later(editor):
    chat = await editor(WRITE, "Fine.", "Fine.", "Fine.")
    await chat.say("Write.")
    await reject(chat)
    await chat.send(chat.body(messages=[user("Hm.")]))
    await chat.send(chat.body(messages=[user("I like it after all.")], state={"document": POEM}))
    assert await stored_state(chat) == {"document": POEM}


@pytest.mark.parametrize("regenerates", [False, True])
@pytest.mark.parametrize(("held", "kept"), [("Roses", "Old."), ("Roses? No.", "Roses? No.")])
async def test_after_a_stop_the_prediction_goes_and_an_edit_stays(editor, regenerates, held, kept):
    chat = await editor(model=Writer("write", '{"text": "Roses', " are"))
    body = chat.saying("Write.")
    async with chat.http.stream("POST", "/", json=body) as response:
        chunks, text = response.aiter_text(), ""
        while not (" are" in text and text.endswith("\n\n")):
            text += await anext(chunks)
    while (await chat.service.threads.get(chat.thread_id)).status == "running":
        await asyncio.sleep(0.01)
    start = next(event for event in parse(text) if event["type"] == "TOOL_CALL_START")
    chat.messages = [*body["messages"], cut_off(start, '{"text": "Roses are')]
    chat.state["document"] = held
    await (regenerate(chat) if regenerates else chat.say("Go on."))
    assert chat.state == await stored_state(chat) == {"document": kept, "font": "serif"}
    assert calls_in(chat.messages) == []


async def stop_and_read_on(chat):
    async with reading(chat, chat.saying("Write."), until="Roses") as rest:
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
        await rest()
    assert chat.state["document"] == "Old."


@pytest.mark.parametrize("edited", ["", "Roses"])
async def test_a_client_that_has_seen_the_stop_may_empty_or_shorten(editor, edited):
    chat = await editor(model=Writer("write", '{"text": "Roses are'))
    await stop_and_read_on(chat)
    chat.state["document"] = edited
    await chat.say("I would rather start again.")
    assert (await stored_state(chat))["document"] == edited


@pytest.mark.parametrize("regenerates", [False, True])
async def test_a_stop_has_no_say_in_later_exchanges(editor, regenerates):
    chat = await editor(model=Writer("write", '{"text": "Roses are'))
    await stop_and_read_on(chat)
    await chat.say("Go on.")
    chat.state["document"] = ""
    await (chat.send(chat.body(messages=chat.messages[:-1])) if regenerates else chat.say("Go on."))
    assert (await stored_state(chat))["document"] == ""


async def test_a_toolsets_tool_predicts_too(editor):
    class Writing(Toolset):
        async def list_tools(self, context):
            return [write]

    chat = await editor(WRITE, "Fine.", WRITE, "Done.", tools=[Writing()])
    assert (await chat.say("Write.")).of("CUSTOM")
    await reject(chat)
    assert (await stored_state(chat))["document"] == "Old."
    await chat.say("Write after all.")
    await chat.approve()
    assert (await stored_state(chat))["document"] == POEM


@pytest.mark.parametrize(
    ("held", "is_start"),
    [
        ({"title": "Soup", "parts": ["Leek", "Sa"]}, True),
        ({"title": "Soup", "parts": ["Leek", "Salt"], "serves": 1}, True),
        ({"title": "Sou", "parts": ["Leek"]}, False),
        ({"title": "Soup", "parts": ["Leek", "Salt", "Oil"]}, False),
        ({"title": "Soup", "hot": True}, False),
        ("Soup", False),
    ],
)
def test_a_half_written_value_is_told_from_an_edit(held, is_start):
    whole = {"title": "Soup", "parts": ["Leek", "Salt"], "serves": 12}
    assert is_start_of(held, whole) == is_start


async def test_a_broken_stream_takes_its_prediction_back(chat_with):
    chat = await chat_with([WRITE, ModelError("Down.")], "Fine.", tools=[write])
    run = await chat.say("Write.")
    assert run.of("STATE_SNAPSHOT")[-1]["snapshot"] == {}

    # A client that lost its connection has not seen that.
    turn = cut_off(run.of("TOOL_CALL_START")[0], '{"text": "Ro')
    chat.messages, chat.state = [*chat.messages, turn], {"document": "Ro"}
    await chat.say("Hello?")
    assert chat.state == await stored_state(chat) == {}


@pytest.mark.parametrize(
    ("text", "kept"), [("raise", "Old."), ("fail", "Old."), ("tidy", "Tidied Old.")]
)
async def test_the_tool_has_the_last_word(editor, text, kept):
    @tool(approval=Approval(preview=lambda p: p.state["document"]), predict={"document": "text"})
    def write(text: str, ctx: ToolContext):
        ctx.state["document"] = f"Tidied {ctx.state['document']}"
        if text == "raise":
            raise ValueError
        return ToolOutput("Over.", failed=text == "fail")

    chat = await editor(call("write", text=text), "Done.", tools=[write])
    await chat.say("Write.")
    assert chat.cards[0]["preview"] == "Old."
    await chat.approve()
    assert chat.state["document"] == kept


@pytest.mark.parametrize("put", [operator.setitem, lambda state, k, v: state.update({k: v})])
async def test_a_tool_that_sets_the_old_value_has_the_last_word_too(editor, put):
    @tool(predict={"document": "text"})
    def write(text: str, ctx: ToolContext) -> None:
        put(ctx.state, "document", text.removesuffix("<script>"))

    chat = await editor(call("write", text="Old.<script>"), "Done.", tools=[write])
    await chat.say("Write.")
    assert chat.state == await stored_state(chat) == {"document": "Old.", "font": "serif"}


async def test_a_published_value_replaces_the_prediction_also_for_a_retry(editor):
    attempts = []

    @tool(predict={"document": "text"}, idempotent=True)
    async def write(text: str, ctx: ToolContext) -> None:
        attempts.append(ctx.state["document"])
        if ctx.state["document"] == "Old.":
            ctx.state["document"] = "Tidied."
            await ctx.publish_state()
            await eventually(lambda: len(attempts) == 2)

    storage = Storage(store := MemoryStore())
    chat = await editor(WRITE, "Done.", tools=[write], settings={"store": store})
    async with reading(chat, chat.saying("Write."), until="Tidied.") as rest:
        # Its lease is taken from the first attempt, as from a worker that has fallen silent.
        while thread := await storage.load(ThreadAddress(None, chat.thread_id)):
            thread.head.lease = Lease("another", HANDED_OVER)
            if await storage.save(thread, time.time()):
                break
        await rest()
    assert attempts == ["Old.", "Tidied."]
    assert chat.state["document"] == (await stored_state(chat))["document"] == "Tidied."


async def test_a_prediction_too_deep_for_a_request_is_not_stored(chat_with):
    @tool(predict={"tree": "tree"})
    def plant(tree: list) -> str:
        return "Planted."

    tree = json.loads("[" * 20 + "]" * 20)
    settings = {"limits": Limits(depth=16)}
    chat = await chat_with(call("plant", tree=tree), "Hm.", "Hi.", tools=[plant], settings=settings)
    await chat.say("Plant.")
    assert (await chat.say("Hello?")).text == "Hi."
    assert chat.state == {}


async def test_a_model_that_cannot_stream_calls_still_predicts(serve):
    class Whole(Writer):
        async def stream(self, request):
            yield self.ending

    chat = Chat(await serve(Agent(Whole("write", '{"text": "New."}'), tools=[write])))
    assert (await chat.say("Write.")).of("CUSTOM")
    assert chat.state == {"document": "New."}


@pytest.mark.parametrize(
    ("predict", "error"), [({"document": "body"}, "no parameter"), (["text"], "predict takes")]
)
def test_a_bad_prediction_is_refused(predict, error):
    with pytest.raises((TypeError, ValueError), match=error):
        tool(predict=predict)(write.function)


@pytest.mark.parametrize(
    ("show", "shown"),
    [(True, '{"document":"Old.","font":"serif"}'), (["font", "size"], '{"font":"serif"}')],
)
async def test_the_model_can_be_shown_the_state(editor, show, shown):
    chat = await editor("Seen.", instructions="Help.", show_state=show)
    await chat.say("Look.")
    instructions = chat.model.requests[0].instructions
    assert instructions.startswith("Help.\n\n")
    assert instructions.endswith(f"\n{shown}")
