"""Clients that omit, reuse or make up ids: nothing is lost, doubled or run again."""

import copy
import itertools
import json
import random
from uuid import uuid4

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.agui import alignment, identity
from agui_hitl.errors import ModelError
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
        self.paid, self.replies, self.fails = 0, 0, False
        self.model = ScriptedModel(self.reply)
        self.service = Service(Agent(self.model, tools=[self.pay]), store="memory://")
        self.thread = "thread"

    @tool(approval=True)
    async def pay(self) -> str:
        self.paid += 1
        return "paid"

    def reply(self, request):
        last = request.history[-1]
        if self.fails:
            return ["Half", ModelError("Down.")]
        if not isinstance(last, Turn) and last.content == "Pay":
            return call("pay")
        self.replies += 1
        return f"r{self.replies}"

    async def post(self, body):
        events = self.service.run({"threadId": self.thread, **copy.deepcopy(body)})
        seen = [e.model_dump(mode="json", by_alias=True, exclude_none=True) async for e in events]
        assert seen[-1]["type"] == ("RUN_ERROR" if self.fails else "RUN_FINISHED"), seen[-1]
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
        self.sends_history = True

    def body(self, **fields):
        version = {"protocolVersion": "1.0"} if self.dialect == "interrupt" else {}
        messages = [self.named(index, each) for index, each in enumerate(self.messages)]
        if not self.sends_history:
            messages = [] if "resume" in fields else messages[-1:]
        return {"runId": uuid4().hex, "messages": messages, **version, **fields}

    def named(self, index, message):
        message = dict(message)
        style = self.user_ids if message["role"] == "user" else self.reply_ids
        if not message.pop("adopted", False):
            own = f"own-{message['id']}"
            ids = {"omitted": None, "reused": message["role"], "fresh": uuid4().hex, "own": own}
            message["id"] = (ids | {"ours": message["id"], "numbered": str(index)})[style]
        return {key: value for key, value in message.items() if value is not None}

    def repeats(self):
        """Whether its last message would be read as the one before, sent again."""
        said = [self.named(*each) for each in enumerate(self.messages) if each[1]["role"] == "user"]
        last = said.pop()
        namesakes = [each for each in said if "id" in last and each.get("id") == last["id"]]
        return namesakes == [last] == said[-1:]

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
        snapshots = [event for event in events if event["type"] == "MESSAGES_SNAPSHOT"]
        if snapshots and self.chance.random() < self.adopts:
            self.messages = [each | {"adopted": True} for each in snapshots[-1]["messages"]]

    def approving(self):
        if self.interrupts:
            answer = {"status": "resolved", "payload": True}
            return self.body(resume=[answer | {"interruptId": self.interrupts[0]["id"]}])
        card = calls_in(self.messages, "confirm_changes")[-1]
        self.messages.append(tool_message(card["id"], {"accepted": True}))
        return self.body()


@pytest.mark.parametrize("seed", range(10))
async def test_any_client_has_the_conversation_that_it_meant(desk, seed):
    for number in range(15):
        desk.thread = f"{seed}/{number}"
        await converse(desk, random.Random(desk.thread))


async def converse(desk, chance):
    client, meant, sent = Client(chance), [], []
    # A lone message with a stored id is an edit, so such a client cannot reuse or number its ids.
    client.sends_history = client.user_ids in ("reused", "numbered") or chance.random() < 0.7

    async def send(body):
        sent.append(body)
        client.take(await desk.post(body))
        before = desk.paid, len(desk.model.requests)
        if not desk.fails and chance.random() < 0.4:
            await desk.post(chance.choice([body, *sent]))
        assert (desk.paid, len(desk.model.requests)) == before, json.dumps(sent)

    for step in range(8):
        asked = [i for i, message in enumerate(client.messages) if message["role"] == "user"]
        # A lone message without a believable id is new, so the first is not regenerated here.
        if client.sends_history and len(asked) > 1 and chance.random() < 0.25:
            keep = chance.randrange(1, len(asked))
            del client.messages[asked[keep] + 1 :], meant[keep + 1 :]
            text = meant.pop()[0]
        else:
            if client.sends_history and meant and chance.random() < 0.15:
                # The same words under the same id would be one message that is held twice.
                meant[-1].append(f"note{step}" if client.reply_ids == "reused" else "More?")
                client.messages.append(reply(meant[-1][-1], uuid4().hex))
            text = chance.choice(["Yes", "Yes", "No", "Pay"])
            client.messages.append(say(text, uuid4().hex))
            if client.repeats():
                client.messages[-1]["content"] = text = "Again"
        paid, body = desk.paid, client.body()
        if chance.random() < 0.1:
            desk.fails = True
            await send(body)
            desk.fails = False
        await send(body)
        assert desk.paid == paid
        if text == "Pay":
            await send(client.approving())
        assert desk.paid == paid + (text == "Pay"), json.dumps(sent)
        meant.append([text, *["paid"] * (text == "Pay"), f"r{desk.replies}"])
        assert await desk.texts() == list(itertools.chain(*meant)), json.dumps(sent)


@pytest.mark.parametrize("seed", range(5))
async def test_a_client_that_keeps_its_ids_may_write_replies_and_repeat_itself(desk, seed):
    for number in range(12):
        desk.thread = f"{seed}/{number}"
        await converse_with_kept_ids(desk, random.Random(desk.thread))


async def converse_with_kept_ids(desk, chance):
    """Whatever the words, each new id is stored once, and the model answers."""
    window = chance.choice([0, 1, 2, 3, 1000])
    held, sent = [], []
    for _ in range(8):
        asked = [i for i, message in enumerate(held) if message["role"] == "user"]
        new = [
            say(chance.choice(["Yes", "No"]), uuid4().hex)
            if letter == "u"
            else reply(chance.choice(["Sure?", "More?", "Half"]), uuid4().hex)
            for letter in chance.choice(["u", "uu", "au", "aau", "uau", "auau"])
        ]
        messages = held[max(len(held) - window, 0) :] + new
        if asked and chance.random() < 0.2:
            held, new = held[: chance.choice(asked) + 1], []
            if chance.random() < 0.5:
                held[-1] = held[-1] | {"content": chance.choice(["Yes", "No"])}
            messages = held[-max(window, 1) :]
        elif held and chance.random() < 0.1:
            await desk.service.threads.clear(desk.thread)
            held = []
        desk.fails = chance.random() < 0.25
        sent.append({"runId": uuid4().hex, "messages": messages})
        await desk.post(sent[-1])
        if not desk.fails and chance.random() < 0.3:
            await desk.post(sent[-1])
        meant = held + new
        held = (await desk.service.threads.get(desk.thread)).model_dump()["messages"]
        held = [say(each["content"], each["id"], each["role"]) for each in held]
        assert held[: len(meant)] == meant, json.dumps(sent)
        answer = [] if desk.fails else [f"r{desk.replies}"]
        assert [each["content"] for each in held[len(meant) :]] == answer, json.dumps(sent)


async def stored_messages(desk):
    return (await desk.service.threads.get(desk.thread)).messages


@pytest.mark.parametrize("id", ["mine", None])
async def test_a_clients_own_reply_casts_no_doubt_on_the_message_before_it(desk, id):
    await desk.send(say("Yes", "a"))
    stored = await desk.send(say("Yes", "b"), reply("Which size?", id), say("Large", "c"))
    assert stored == "Yes r1 Yes Which size? Large r2"


async def test_old_words_around_a_clients_own_reply_are_no_regenerate(desk):
    await desk.send(say("No", "a"))
    await desk.send(say("Yes", "b"))
    stored = await desk.send(say("No", "c"), reply("Sure?", "mine"), say("Yes", "d"))
    assert stored == "No r1 Yes r2 No Sure? Yes r3"


@pytest.mark.parametrize("renames_ours", [False, True])
async def test_a_client_may_write_the_same_reply_twice(desk, renames_ours):
    await desk.send(say("Hi", "a"))
    await desk.send(reply("More?", "first"), say("X", "b"))
    ours = reply("r2", "made up") if renames_ours else (await stored_messages(desk))[-1]
    stored = await desk.send(say("X", "b"), ours, reply("More?", "second"), say("Y", "c"))
    assert stored == "Hi r1 More? X r2 More? Y r3"


async def test_a_client_may_write_what_the_model_said_elsewhere(desk):
    await desk.send(say("A", "a"))
    await desk.send(say("B", "b"))
    stored = await desk.send(say("B", "c"), reply("r1", "mine"), say("C", "d"))
    assert stored == "A r1 B r2 B r1 C r3"


async def test_a_client_may_write_the_reply_that_a_failed_run_did_not(desk):
    desk.fails = True
    await desk.send(say("Refund", "a"))
    desk.fails = False
    stored = await desk.send(say("Refund", "a"), reply("Sent.", "mine"), say("Thanks", "b"))
    assert stored == "Refund Sent. Thanks r1"


async def test_an_edit_within_the_history_is_no_shift_of_ids(desk):
    for text in "ABC":
        await desk.send(say(text, text))
    held = await stored_messages(desk)
    assert await desk.send(say("B", "A"), *held[1:], say("D", "D")) == "A r1 B r2 C r3 D r4"


@pytest.mark.parametrize("question", [[], [say("A", "afresh")]])
async def test_our_reply_in_its_place_under_another_id_is_a_copy(desk, question):
    await desk.send(say("A", "a"))
    assert await desk.send(*question, reply("r1", "made up"), say("B", "b")) == "A r1 B r2"


async def test_a_client_with_fresh_ids_may_go_on_with_an_imported_thread(desk):
    messages = [say("A", "a"), reply("Hello.", "b")]
    await desk.service.threads.import_({"messages": messages}, thread_id=desk.thread)
    assert await desk.send(say("A", "c"), reply("Hello.", "d"), say("B", "e")) == "A Hello. B r1"


async def test_a_stale_tab_with_made_up_ids_brings_back_no_dropped_reply(desk):
    held = [say("A", "a"), reply("r1", "made up"), say("B", "b")]
    for count in (1, 3, 1):
        await desk.send(*held[:count])
    assert await desk.send(*held, reply("r2", "too"), say("C", "c")) == "A r3 C r4"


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
@pytest.mark.parametrize("style", ["omitted", "reused", "fresh", "numbered"])
async def test_a_client_may_send_only_its_latest_messages(desk, style, size):
    client, meant = Client(random.Random(0)), []
    client.user_ids, client.reply_ids, client.adopts = style, "omitted", 0
    if style == "reused":
        client.reply_ids = "ours"
    for number, text in enumerate(["Yes", "No", "Yes", "Yes", "Yes", "No", "No"], 1):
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


@pytest.mark.parametrize("text", ["Mine", "r", "r1 and more"])
async def test_a_reply_with_its_own_id_is_a_copy_only_if_the_thread_has_its_text(desk, text):
    await desk.send(say("A", "a"))
    held = [say("A", "a"), reply(text, "mine"), say("B", "b")]
    kept = "" if text == "r" else f" {text}"
    assert await desk.send(*held) == f"A r1{kept} B r2"
    assert await desk.send(*held, reply(" r2\n", "x"), say("C", "c")) == f"A r1{kept} B r2 C r3"


@pytest.mark.parametrize("id", [None, "mine"])
async def test_a_client_may_hold_a_run_as_one_message(desk, id):
    turns = [say("A", "a"), reply("Let me look.", "1"), reply("It is 5.", "2")]
    await desk.send(*turns)
    stored = await desk.send(turns[0], reply("Let me look.\n\nIt is 5.", id), say("B", "b"))
    assert stored == "A Let me look. It is 5. B r1"


@pytest.mark.parametrize("user_id", [None, "a"])
async def test_a_reworded_reply_without_an_id_is_a_copy(desk, user_id):
    await desk.send(say("A", user_id))
    assert await desk.send(say("A", user_id), reply("<p>r1</p>"), say("B")) == "A r1 B r2"


async def test_a_message_that_is_sent_again_after_its_reply_adds_nothing(desk):
    for number, text in enumerate("AB", 1):
        message = say(text, text)
        before = await desk.send(message)
        held = (await desk.service.threads.get(desk.thread)).messages
        assert await desk.send(*held, message) == before
        assert await desk.send(held[-1], message) == before
        assert len(desk.model.requests) == number
    assert await desk.send(*held, message, say("C", "c")) == "A r1 B r2 C r3"


@pytest.mark.parametrize("id", [None, "mine"])
async def test_a_history_that_ends_with_a_copy_of_the_reply_runs_nothing(desk, id):
    await desk.send(say("A", "a"))
    assert await desk.send(say("A", "a"), reply("r1", id)) == "A r1"


async def test_a_repeat_counts_once_its_id_is_seen_to_be_reused(desk):
    yes, no = say("Yes", "user"), say("No", "user")
    await desk.send(yes)
    assert await desk.send(yes, reply("r1"), yes) == "Yes r1"
    held = [yes, reply("r1"), yes, no]
    assert await desk.send(*held) == "Yes r1 Yes No r2"
    assert await desk.send(*held, reply("r2"), no) == "Yes r1 Yes No r2 No r3"


async def test_an_answer_with_the_id_of_the_question_is_no_regenerate(desk):
    client = Client(random.Random(0))
    client.user_ids, client.reply_ids, client.dialect = "own", "ours", "confirm_changes"
    client.messages = [say("Pay", "1")]
    client.take(await desk.post(client.body()))
    body = client.approving()
    body["messages"][-1]["id"] = body["messages"][0]["id"]
    await desk.post(body)
    assert await desk.texts() == ["Pay", "paid", "r1"]


async def test_a_late_retry_does_not_edit_a_later_message_with_its_id(desk):
    await desk.send(say("A", "0"))
    await desk.send(say("B", "2"), run="late")
    await desk.send(say("A", "0"))
    await desk.send(say("C", "2"))
    assert await desk.send(say("B", "2"), run="late") == "A r3 C r4"


async def test_a_late_retry_does_not_bring_back_a_reply_under_a_made_up_id(desk):
    events = await desk.post({"runId": "1", "messages": [say("A")]})
    held = [say("A"), reply("r1", events[1]["messageId"]), say("B")]
    await desk.send(*held)
    late = [*held, reply("r2", "made up"), say("C")]
    await desk.send(*late, run="late")
    await desk.send(*held)
    assert await desk.send(*late, run="late") == "A r1 B r4"


async def test_a_number_may_be_used_again_where_all_replies_are_alike(desk):
    held = [say("A", "0"), reply("r1"), say("B", "2"), reply("r1"), say("C", "4")]
    for count in (1, 3, 5, 3, 5):
        desk.replies = 0
        stored = await desk.send(*held[:count])
    assert stored == "A r1 B r1 C r1"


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


@pytest.mark.parametrize(
    ("role", "id", "stored"),
    [
        ("system", "new", "F 1 r1 G 2 r2"),
        ("developer", "new", "F 1 r1 G 2 r2"),
        ("developer", None, "F 1 r1 G 2 r2"),
        ("system", None, "G 1 r1 2 r2"),
        ("system", "first", "G 1 r1 2 r2"),
        ("developer", "first", "G 1 r1 2 r2"),
    ],
)
async def test_a_request_without_history_gives_up_no_instruction(desk, role, id, stored):
    await desk.send(say("F", "first", role), say("1", "u1"))
    assert await desk.send(say("G", id, role), say("2", "u2")) == stored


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
