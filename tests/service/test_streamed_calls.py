"""Arguments that are shown while the model writes them, and the state that they predict."""

import asyncio
import json

import pytest

from agui_hitl import Agent, Approval, ToolContext, ToolOutput, tool
from agui_hitl.errors import ModelError
from agui_hitl.models import CallDelta, ModelCall, Reply, TextDelta
from agui_hitl.testing import call
from tests.support.chat import Chat, calls_in, reading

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


@pytest.mark.parametrize(
    "end",
    [
        reject,
        reject_without_history,
        reject_elsewhere_and_go_on,
        regenerate,
        reject_elsewhere_and_regenerate,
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


async def test_a_broken_stream_takes_its_prediction_back(chat_with):
    chat = await chat_with([WRITE, ModelError("Down.")], "Fine.", tools=[write])
    run = await chat.say("Write.")
    assert run.of("STATE_SNAPSHOT")[-1]["snapshot"] == {}

    # A client that lost its connection has not seen that.
    start = run.of("TOOL_CALL_START")[0]
    cut = {"id": start["toolCallId"], "function": {"name": "write", "arguments": '{"text": "Ro'}}
    turn = {"id": start["parentMessageId"], "role": "assistant", "toolCalls": [cut]}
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
