"""Clients that omit, reuse or make up ids: nothing is lost, doubled or run again."""

import copy
import itertools
import json
import random
from uuid import uuid4

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.agui import alignment, identity
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import DIALECTS, calls_in, tool_message

USER_IDS = ["own", "omitted", "reused", "fresh", "numbered"]
REPLY_IDS = ["ours", "omitted", "reused", "fresh", "numbered", "own"]


def say(text, id=None, role="user"):
    return {"role": role, "content": text} | ({"id": id} if id else {})


def reply(text, id=None):
    return say(text, id, "assistant")


class Desk:
    """A service whose model pays when it is told to, and otherwise numbers its replies."""

    def __init__(self):
        self.paid, self.replies = 0, 0
        self.model = ScriptedModel(self.reply)
        self.service = Service(Agent(self.model, tools=[self.pay]), store="memory://")
        self.thread = "thread"

    @tool(approval=True)
    async def pay(self) -> str:
        self.paid += 1
        return "paid"

    def reply(self, request):
        last = request.history[-1]
        if not isinstance(last, Turn) and last.content == "Pay":
            return call("pay")
        self.replies += 1
        return f"r{self.replies}"

    async def post(self, body):
        events = self.service.run({"threadId": self.thread, **copy.deepcopy(body)})
        seen = [e.model_dump(mode="json", by_alias=True, exclude_none=True) async for e in events]
        assert seen[-1]["type"] == "RUN_FINISHED", seen[-1]
        return seen

    async def send(self, *messages, run=None):
        """Returns the stored thread's texts, joined by spaces."""
        await self.post({"runId": run or uuid4().hex, "messages": list(messages)})
        return " ".join(await self.texts())

    async def texts(self):
        messages = (await self.service.threads.get(self.thread)).model_dump()["messages"]
        assert len({message["id"] for message in messages}) == len(messages)
        return [message["content"] for message in messages if message.get("content")]


@pytest.fixture
async def desk():
    desk = Desk()
    async with desk.service:
        yield desk


class Client:
    """Keeps its own list from the streamed events, or takes the snapshots."""

    def __init__(self, chance):
        self.chance = chance
        self.user_ids, self.reply_ids = chance.choice(USER_IDS), chance.choice(REPLY_IDS)
        self.dialect = chance.choice(DIALECTS)
        # With some ids kept and some made afresh, a regenerate looks like another tab's message.
        self.adopts = chance.choice([0, 0, 1] if self.user_ids == "fresh" else [0, 0, 0.5, 1])
        self.messages, self.interrupts = [], []

    def body(self, **fields):
        version = {"protocolVersion": "1.0"} if self.dialect == "interrupt" else {}
        messages = [self.named(index, each) for index, each in enumerate(self.messages)]
        return {"runId": uuid4().hex, "messages": messages, **version, **fields}

    def named(self, index, message):
        message = dict(message)
        style = self.user_ids if message["role"] == "user" else self.reply_ids
        if not message.pop("adopted", False):
            own = f"own-{message['id']}"
            ids = {"omitted": None, "reused": message["role"], "fresh": uuid4().hex, "own": own}
            message["id"] = (ids | {"ours": message["id"], "numbered": str(index)})[style]
        return {key: value for key, value in message.items() if value is not None}

    def take(self, events):
        self.interrupts = events[-1].get("outcome", {}).get("interrupts", [])
        for event in events:
            match event["type"]:
                case "TEXT_MESSAGE_START":
                    self.messages.append(reply("", event["messageId"]))
                case "TEXT_MESSAGE_CONTENT":
                    self.messages[-1]["content"] += event["delta"]
                case "TOOL_CALL_START":
                    function = {"name": event["toolCallName"], "arguments": "{}"}
                    calls = [{"id": event["toolCallId"], "function": function}]
                    turn = reply(None, event["parentMessageId"])
                    self.messages.append(turn | {"toolCalls": calls})
                case "TOOL_CALL_RESULT":
                    call_id = event["toolCallId"]
                    assert all(each.get("toolCallId") != call_id for each in self.messages)
                    result = tool_message(call_id, event["content"], id=event["messageId"])
                    self.messages.append(result)
        if self.chance.random() < self.adopts:
            snapshot = [e for e in events if e["type"] == "MESSAGES_SNAPSHOT"][-1]
            self.messages = [each | {"adopted": True} for each in snapshot["messages"]]

    def approving(self):
        if self.interrupts:
            answer = {"status": "resolved", "payload": True}
            return self.body(resume=[answer | {"interruptId": self.interrupts[0]["id"]}])
        card = calls_in(self.messages, "confirm_changes")[-1]
        self.messages.append(tool_message(card["id"], {"accepted": True}))
        return self.body()


@pytest.mark.parametrize("seed", range(4))
async def test_any_client_has_the_conversation_that_it_meant(desk, seed):
    for number in range(15):
        desk.thread = f"{seed}/{number}"
        await converse(desk, random.Random(desk.thread))


async def converse(desk, chance):
    client, meant, sent = Client(chance), [], []

    async def send(body):
        sent.append(body)
        client.take(await desk.post(body))
        before = desk.paid, len(desk.model.requests)
        if chance.random() < 0.4:
            await desk.post(chance.choice([body, *sent]))
        assert (desk.paid, len(desk.model.requests)) == before, json.dumps(sent)

    for _ in range(8):
        asked = [i for i, message in enumerate(client.messages) if message["role"] == "user"]
        # A lone message without a believable id is new, so the first is not regenerated here.
        if len(asked) > 1 and chance.random() < 0.25:
            keep = chance.randrange(1, len(asked))
            del client.messages[asked[keep] + 1 :], meant[keep + 1 :]
            text = meant.pop()[0]
        else:
            text = chance.choice(["Yes", "Yes", "No", "Pay"])
            client.messages.append(say(text, uuid4().hex))
        paid = desk.paid
        await send(client.body())
        assert desk.paid == paid
        if text == "Pay":
            await send(client.approving())
        assert desk.paid == paid + (text == "Pay")
        meant.append([text, *["paid"] * (text == "Pay"), f"r{desk.replies}"])
        assert await desk.texts() == list(itertools.chain(*meant)), json.dumps(sent)


@pytest.mark.parametrize("id", [{}, {"id": None}, {"id": ""}])
async def test_a_lone_message_without_an_id_is_new_unless_it_is_a_retry(desk, id):
    assert await desk.send(say("Yes") | id, run="1") == "Yes r1"
    assert await desk.send(say("Yes") | id, run="2") == "Yes r1 Yes r2"
    assert await desk.send(say("Yes") | id, run="1") == "Yes r1 Yes r2"
    assert await desk.send(say("No") | id, run="1") == "Yes r1 Yes r2 No r3"


@pytest.mark.parametrize("id", [None, "user"])
async def test_a_client_may_leave_the_replies_out(desk, id):
    said = [say(text, id) for text in ("One", "Yes", "Yes", "One")]
    for count in range(1, 5):
        await desk.send(*said[:count])
    assert await desk.send(*said) == "One r1 Yes r2 Yes r3 One r5"


@pytest.mark.parametrize("size", [2, 3, 4, 5])
@pytest.mark.parametrize("style", ["omitted", "reused", "fresh"])
async def test_a_client_may_send_only_its_latest_messages(desk, style, size):
    client, meant = Client(random.Random(0)), []
    client.user_ids, client.reply_ids, client.adopts = style, "omitted", 0
    if style == "reused":
        client.reply_ids = "ours"
    for number, text in enumerate(["Yes", "Yes", "No", "Yes", "Yes", "Yes", "No"], 1):
        client.messages = [*client.messages, say(text, "new")][-size:]
        client.take(await desk.post(client.body()))
        meant += [text, f"r{number}"]
    assert await desk.texts() == meant


@pytest.mark.parametrize(("text", "added"), [("Pay", []), ("Yes", ["Yes"])])
async def test_a_message_without_an_id_may_come_with_an_answer(desk, text, added):
    await desk.send(say("Yes"))
    events = await desk.post({"runId": "1", "messages": [say("Pay")], "protocolVersion": "1.0"})
    [interrupt] = events[-1]["outcome"]["interrupts"]
    resume = [{"interruptId": interrupt["id"], "status": "resolved", "payload": True}]
    await desk.post({"runId": "2", "messages": [say(text)], "resume": resume})
    assert await desk.texts() == ["Yes", "r1", "Pay", "paid", *added, "r2"]


async def test_a_late_retry_does_not_bring_back_a_reply_under_a_made_up_id(desk):
    events = await desk.post({"runId": "1", "messages": [say("A")]})
    held = [say("A"), reply("r1", events[1]["messageId"]), say("B")]
    await desk.send(*held)
    late = [*held, reply("r2", "made up"), say("C")]
    await desk.send(*late, run="late")
    await desk.send(*held)
    assert await desk.send(*late, run="late") == "A r1 B r4"


async def test_numbers_that_shift_with_a_window_are_no_edit(desk):
    await desk.send(say("A", "0"))
    await desk.send(say("A", "0"), reply("r1", "1"), say("B", "2"))
    assert await desk.send(say("B", "0"), reply("r2", "1"), say("C", "2")) == "A r1 B r2 C r3"


async def test_a_message_that_arrived_late_is_stored_once(desk):
    events = await desk.post({"runId": "1", "messages": [say("A")]})
    held = [say("A"), say("Refused"), reply("r1", events[1]["messageId"]), say("B")]
    assert await desk.send(*held) == "A r1 Refused B r2"
    assert await desk.send(*held, reply("r2"), say("C")) == "A r1 Refused B r2 C r3"


async def test_a_stale_client_without_ids_brings_nothing_back(desk):
    held = [say("A"), reply("r1"), say("B")]
    await desk.send(*held[:1])
    await desk.send(*held)
    await desk.service.threads.clear(desk.thread)
    assert await desk.send(*held, reply("r2"), say("C")) == "C r3"


async def test_a_new_id_is_a_new_message_for_a_client_that_keeps_its_ids(desk):
    await desk.send(say("A", "a"))
    await desk.send(say("A", "a"), say("Yes", "one tab"))
    assert await desk.send(say("A", "a"), say("Yes", "other tab")) == "A r1 Yes r2 Yes r3"


@pytest.mark.parametrize("id", [None, "user"])
async def test_an_import_keeps_what_was_said_twice(desk, id):
    messages = [say("Yes", id), reply("Sure?", "a"), say("Yes", id), reply("Good.", "b")]
    await desk.service.threads.import_({"messages": messages}, thread_id=desk.thread)
    assert await desk.texts() == ["Yes", "Sure?", "Yes", "Good."]


async def test_a_history_that_a_client_holds_twice_is_stored_once(desk):
    held = [say("A", "u"), reply("Hello.", "a")] * 2
    assert await desk.send(*held, say("B", "b")) == "A Hello. B r1"
    assert await desk.send(*held, say("B", "b"), say("C", "c")) == "A Hello. B r1 C r2"


@pytest.mark.parametrize("role", ["system", "developer"])
@pytest.mark.parametrize("ids", ["sssss", "abcde", [None] * 5])
async def test_a_changed_instruction_replaces_the_earlier_one(desk, role, ids):
    french, german = (say(text, id, role) for text, id in zip("FG", ids, strict=False))
    one, two = say("1", "u1"), say("2", "u2")
    await desk.send(french, one, run="first")
    assert await desk.send(german, one, two) == "G 1 r1 2 r2"
    assert await desk.send(french, one, run="first") == "G 1 r1 2 r2"
    assert await desk.send(say("F", ids[2], role), one, two) == "F 1 r1 2 r3"
    assert await desk.send(say("F", ids[3], role), say("3", "u3")) == "F 1 r1 2 r3 3 r4"
    assert await desk.send(say("4", "u4")) == "F 1 r1 2 r3 3 r4 4 r5"


async def test_a_system_message_outlives_a_regenerate_and_a_clear(desk):
    system, one, two = say("S", "s", "system"), say("1", "u1"), say("2", "u2")
    await desk.send(one)
    assert await desk.send(system, one, two) == "1 r1 S 2 r2"
    assert await desk.send(system, one) == "1 S r3"
    await desk.service.threads.clear(desk.thread)
    assert await desk.send(system, say("3", "u3")) == "S 3 r4"


async def test_developer_messages_within_a_conversation_add_up(desk):
    one = say("1", "u1")
    await desk.send(one, say("Clicked", "d1", "developer"))
    stored = await desk.send(one, say("Scrolled", "d2", "developer"), say("2", "u2"))
    assert stored == "1 Clicked r1 Scrolled 2 r2"


async def test_an_event_that_happens_twice_is_stored_twice(desk):
    await desk.send(say("1", "u1"))
    await desk.send(say("Clicked", "d1", "developer"))
    assert await desk.send(say("Clicked", "d2", "developer")) == "1 r1 Clicked Clicked"


async def test_a_stale_tabs_system_message_within_the_chat_replaces_none(desk):
    one = say("1", "u1")
    await desk.send(one, say("Never", "s1", "system"))
    assert (
        await desk.send(one, say("Cart", "s2", "system"), say("2", "u2")) == "1 Never r1 Cart 2 r2"
    )


async def test_new_messages_with_old_words_never_cut_the_thread(desk):
    for number, text in enumerate(["Hi", "Again", "Thanks"]):
        await desk.send(say(text, f"u{number}"))
    stored = await desk.send(say("Hi", "x"), say("Again", "y"))
    assert stored == "Hi r1 Again r2 Thanks r3 Hi Again r4"


async def test_a_stale_tab_that_holds_our_ids_is_believed(desk):
    await desk.send(say("A", "a"))
    held = (await desk.service.threads.get(desk.thread)).messages
    await desk.send(say("Yes", "b"))
    await desk.send(say("Go", "c"))
    stored = await desk.send(*held, say("Yes", "d"), reply("Offline", "e"), say("Go", "f"))
    assert stored == "A r1 Yes r2 Go r3 Yes Offline Go r4"


async def test_the_usual_request_is_not_matched_by_text(desk, monkeypatch):
    monkeypatch.delattr(identity, "_Matcher")
    client = Client(random.Random(0))
    client.user_ids, client.reply_ids, client.adopts = "own", "ours", 1
    client.messages = [say("Be brief.", "s", "system")]
    for text in ("Yes", "Yes", "Pay"):
        client.messages.append(say(text, uuid4().hex))
        client.take(await desk.post(client.body()))
    await desk.post(client.approving())
    assert desk.paid == 1


def test_the_alignment_is_a_longest_common_subsequence():
    chance = random.Random(0)
    for _ in range(500):
        sent, stored = ("".join(chance.choices("abc", k=chance.randrange(8))) for _ in "ab")
        row = [0] * (len(stored) + 1)
        for letter in sent:
            above, row = row, [0]
            for at, other in enumerate(stored):
                row.append(above[at] + 1 if letter == other else max(above[at + 1], row[at]))
        pairs = sorted(alignment.common(sent, stored).items())
        assert len(pairs) == row[-1]
        assert all(sent[index] == stored[at] for index, at in pairs)
        assert all(a[1] < b[1] for a, b in itertools.pairwise(pairs))
