"""With `background=True` the chat goes on, and the agent says what became of the call."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from agui_hitl import Agent, Approval, Caller, Limits, ToolContext, Toolset, tool
from agui_hitl.errors import ModelError
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import Chat, reading
from tests.support.serving import eventually

AWAITS = "awaits approval and has not run"


def is_notice(entry):
    return not isinstance(entry, Turn) and "notice from the system" in entry.text


@pytest.fixture
def bank():
    """A model that does as it is told, with a payment that waits in the background."""
    bank = SimpleNamespace(paid=[], may_speak=asyncio.Event(), failures=0, on_notice=None)
    bank.fails_on_results = False
    bank.may_speak.set()

    @tool(approval=Approval(background=True, timeout=3600, remember=True))
    async def pay(amount: int, ctx: ToolContext) -> str:
        bank.paid.append(amount)
        ctx.state["paid"] = sum(bank.paid)
        return f"paid {amount}"

    @tool(approval=True)
    async def close() -> str:
        return "closed"

    async def look() -> str:
        return "seen"

    async def reply(request):
        await bank.may_speak.wait()
        last = request.history[-1]
        if isinstance(last, Turn) and bank.fails_on_results:
            return RuntimeError("down")
        if isinstance(last, Turn):
            return "Results: " + " ".join(each.status for each in last.calls)
        if is_notice(last):
            if bank.failures:
                bank.failures -= 1
                return RuntimeError("down")
            return bank.on_notice or "News: " + last.text.split("ended: ")[1].split(". ")[0]
        words = [word for word in last.text.split() if word.isdigit() or word in ("close", "look")]
        calls = [call("pay", amount=int(word)) if word.isdigit() else call(word) for word in words]
        return calls or "Nothing new."

    bank.tools, bank.reply, bank.model = [pay, close, look], reply, ScriptedModel(reply)
    bank.agent = Agent(bank.model, tools=bank.tools)
    return bank


@pytest.fixture
async def chat(serve, bank, dialect):
    chat = Chat(await serve(bank.agent), dialect)
    chat.service = chat.http.service
    return chat


async def pending(chat):
    return (await chat.http.service.threads.get(chat.thread_id)).approvals


async def decide(chat, approved=True, **more):
    approval = (await pending(chat))[0]
    await chat.http.service.approvals.decide(approval.id, approved=approved, **more)


async def told(chat, text="News: "):
    """Wait for the agent to say this, and reload the chat."""

    async def has_said():
        thread = await chat.http.service.threads.get(chat.thread_id)
        return thread.status == "idle" and text in thread.messages[-1].get("content", "")

    await eventually(has_said)
    await chat.connect()
    return chat.messages[-1]["content"]


async def test_the_chat_goes_on_and_the_real_result_takes_the_place(chat, bank):
    run = await chat.say("pay 5")
    assert (run.text, chat.cards, chat.statuses) == ("Results: waiting", [], ["waiting"])
    [interim] = chat.results
    assert AWAITS in interim["content"]
    assert "error" not in interim
    assert interim["metadata"]["approval"]["status"] == "pending"
    assert AWAITS in bank.model.requests[-1].history[-1].calls[0].told
    assert (await chat.say("any news?")).text == "Nothing new."
    [approval] = await pending(chat)
    assert approval.background
    assert bank.paid == []

    await decide(chat)
    assert await told(chat) == "News: pay (done)"
    assert [(each["id"], each["content"]) for each in chat.results] == [(interim["id"], "paid 5")]
    assert [each["role"] for each in chat.messages].count("user") == 2
    assert bank.paid == [5]

    await chat.say("thanks")
    assert [is_notice(entry) for entry in bank.model.requests[-1].history].count(True) == 1


async def test_a_client_learns_that_a_result_is_interim_before_the_model_speaks(chat):
    events = (await chat.say("pay 5")).events
    first = next(each for each in events if each["type"].startswith(("MESSAGES_", "TEXT_")))
    assert first["messages"][-1]["metadata"]["background"]


@pytest.mark.parametrize("end", ["rejected", "cancelled", "expired"])
async def test_a_no_a_withdrawal_and_an_expiry_are_reported(chat, bank, hours_pass, end):
    await chat.say("pay 5")
    if end == "rejected":
        await decide(chat, False)
    elif end == "cancelled":
        await chat.service.approvals.cancel((await pending(chat))[0].id, caller=Caller("local"))
    else:
        hours_pass()
    assert await told(chat) == f"News: pay ({end})"
    assert (chat.statuses, bank.paid) == ([end], [])


async def test_a_model_that_repeats_a_declined_call_asks_nobody(chat, bank):
    await chat.say("pay 5")
    await chat.say("any news?")
    bank.on_notice = call("pay", amount=5)
    await decide(chat, False)
    assert await told(chat, "Results") == "Results: rejected"
    assert await pending(chat) == []


async def test_the_same_call_joins_the_one_that_waits(chat, bank):
    await chat.say("pay 5 5")
    await chat.say("pay 5 6")
    first, *_ = chat.results
    joined = [each["metadata"].get("joined") for each in chat.results]
    assert joined == [None, first["toolCallId"], first["toolCallId"], None]
    assert not any("error" in each for each in chat.results)
    assert [each.args for each in await pending(chat)] == [{"amount": 5}, {"amount": 6}]
    await decide(chat)
    await told(chat)
    assert bank.paid == [5]
    await chat.say("pay 5")
    assert len(await pending(chat)) == 2


async def test_a_decision_during_a_reply_follows_that_reply(chat, bank):
    await chat.say("pay 5")
    bank.may_speak.clear()
    async with reading(chat, chat.saying("any news?"), "RUN_STARTED") as rest:
        await eventually(lambda: len(bank.model.requests) == 3)
        await decide(chat)
        assert bank.paid == []
        bank.may_speak.set()
        run = await rest()
    assert (run.text, bank.paid) == ("Nothing new.News: pay (done)", [5])
    assert chat.statuses == ["done"]


@pytest.mark.parametrize(("end", "paid"), [("done", [5]), ("rejected", [])])
async def test_a_stop_spares_a_decided_call_and_its_report(chat, bank, end, paid):
    await chat.say("pay 5")
    bank.may_speak.clear()
    async with reading(chat, chat.saying("any news?"), "RUN_STARTED") as rest:
        await eventually(lambda: len(bank.model.requests) == 3)
        await decide(chat, end == "done")
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
        assert (await rest()).last["metadata"] == {"reason": "stopped"}
    bank.may_speak.set()
    assert await told(chat) == f"News: pay ({end})"
    assert bank.paid == paid


async def test_it_runs_during_a_pause_and_is_reported_after_it(chat, bank):
    await chat.say("pay 5")
    await chat.say("close")
    assert [card["toolName"] for card in chat.cards] == ["close"]
    await decide(chat)
    await eventually(lambda: bank.paid)
    run = await chat.approve()
    assert run.text == "Results: doneNews: pay (done)"


async def test_it_holds_up_no_later_call_and_a_grant_runs_it_in_its_turn(chat, bank):
    await chat.say("pay 5 look")
    assert chat.statuses == ["waiting", "done"]
    await decide(chat, remember=True)
    await told(chat)
    assert (await chat.say("pay 6 6")).text == "Results: done done"
    assert "background" not in chat.results[-1]["metadata"]


@pytest.mark.parametrize("is_last_turn", [False, True])
async def test_a_report_that_fails_is_tried_once_and_then_with_the_next_message(
    chat, bank, is_last_turn
):
    bank.fails_on_results = is_last_turn
    await chat.say("pay 5")
    bank.failures = 1
    await decide(chat)

    async def has_failed():
        thread = await chat.service.threads.get(chat.thread_id)
        return thread.status == "failed" and not bank.failures

    await eventually(has_failed)
    assert await (await chat.service._backend.ready()).storage.due(2**40, 9) == []
    body = chat.saying("hello")
    body["messages"].append({"id": "event", "role": "developer", "content": "The page is open."})
    assert (await chat.send(body)).text == "Nothing new.News: pay (done)"
    assert bank.paid == [5]


async def test_a_regenerate_withdraws_only_the_calls_that_it_cuts(chat, bank):
    await chat.say("pay 5")
    [first] = await pending(chat)
    await chat.say("pay 6")
    asked = max(at for at, each in enumerate(chat.messages) if each["role"] == "user")
    [_, cut] = await pending(chat)
    await chat.send(chat.body(messages=chat.messages[: asked + 1]))
    [kept, again] = await pending(chat)
    assert (kept.id, again.args) == (first.id, {"amount": 6})
    assert (await chat.service.approvals.get(cut.id)).status == "cancelled"
    assert chat.messages[-1]["content"] == "Results: waiting"


@pytest.mark.parametrize("how", ["fork", "replay"])
async def test_a_copy_has_no_approval_and_says_so(chat, bank, dialect, how):
    await chat.say("pay 5")
    copy = Chat(chat.http, dialect)
    if how == "fork":
        await chat.service.threads.fork(chat.thread_id, new_thread_id=copy.thread_id)
        await copy.connect()
    else:
        copy.messages = chat.messages
    assert (await copy.say("any news?")).text == "Nothing new."
    assert copy.statuses == ["unknown"]
    assert "will not run here" in copy.results[0]["content"]
    assert (len(await pending(copy)), len(await pending(chat))) == (0, 1)


@pytest.mark.parametrize("how", ["clear", "delete"])
async def test_clearing_or_deleting_withdraws_it_without_a_word(chat, bank, how):
    await chat.say("pay 5")
    await getattr(chat.service.threads, how)(chat.thread_id)
    assert (await chat.service.approvals.list(status="pending")).items == []
    assert await (await chat.service._backend.ready()).storage.due(2**40, 9) == []
    assert (bank.paid, len(bank.model.requests)) == ([], 2)


async def test_a_page_with_the_interim_result_cannot_undo_the_tools_state(chat, bank):
    await chat.say("pay 5", state={"paid": 0})
    stale = chat.tab()
    await decide(chat)
    await told(chat)
    await stale.say("hello")
    assert stale.state == {"paid": 5}


async def test_it_runs_with_its_own_agents_tool_after_another_has_answered(serve, bank):
    other = Agent(ScriptedModel(lambda request: "Other."), name="other")
    chat = Chat(await serve(bank.agent, other))
    await chat.say("pay 5")
    await chat.send(chat.saying("hello"), "/agent/other/run")
    assert (await pending(chat))[0].problem is None
    await decide(chat)
    await eventually(lambda: bank.paid == [5])


async def test_the_report_gets_past_the_window_and_the_turn_limit(serve, bank):
    chat = Chat(await serve(Agent(bank.model, tools=bank.tools, window=2, max_turns=2)))
    await chat.say("pay 5")
    for _ in range(5):
        await chat.say("look")
    await decide(chat)
    await told(chat)
    history = bank.model.requests[-1].history
    assert (history[0].text, history[1].calls[0].result, len(history)) == ("pay 5", "paid 5", 6)


async def test_the_report_keeps_its_call_when_the_history_overflows(serve, bank):
    async def reply(request):
        if len(request.history) > 12 and is_notice(request.history[-1]):
            return ModelError("Too long.", code="model_context_length")
        return await bank.reply(request)

    model = ScriptedModel(reply)
    chat = Chat(await serve(Agent(model, tools=bank.tools)))
    await chat.say("pay 5")
    for _ in range(12):
        await chat.say("words " * 100)
    await decide(chat, False, reason="It is paid already.")
    await told(chat)
    asked, turn, *_ = model.requests[-1].history
    assert (asked.text, "paid already" in turn.calls[0].told) == ("pay 5", True)


async def test_the_notice_points_to_the_one_result_that_is_new(chat, bank):
    await chat.say("pay 5 6 7")
    for newest in range(2):
        await decide(chat)
        await eventually(lambda newest=newest: len(bank.model.requests) == 3 + newest)
        await told(chat)
        _, turn, *_, notice = bank.model.requests[-1].history
        [mark] = re.findall(r"\[result .+?\]", notice.text)
        assert [mark in each.told for each in turn.calls] == [at == newest for at in range(3)]
    assert "[result" not in str(chat.messages)


async def test_each_report_has_the_turns_of_a_message(serve, bank):
    chat = Chat(await serve(Agent(bank.model, tools=bank.tools, max_turns=2)))
    await chat.say("pay 5 6 7 8")
    bank.on_notice = call("look")
    for count in range(1, 5):
        await decide(chat)
        await eventually(lambda count=count: len(bank.model.requests) == 2 + 2 * count)
        await told(chat, "Results: done")


async def test_reports_that_ask_anew_do_not_go_on_for_ever(serve, bank):
    agent = Agent(bank.model, tools=bank.tools, max_turns=2)
    chat = Chat(await serve(agent, limits=Limits(background_calls=2)))
    await chat.say("pay 0")
    for amount in range(1, 6):
        bank.on_notice = call("pay", amount=amount)
        await decide(chat)
        await eventually(lambda amount=amount: len(bank.paid) == amount)
        said = await told(chat, "")
    assert ("I stopped at the limit" in said, await pending(chat)) == (True, [])


@pytest.mark.parametrize("then", ["decides", "retries", "answers in the chat"])
async def test_a_decision_does_not_take_up_what_the_user_has_stopped(chat, bank, then):
    await chat.say("pay 5")
    bank.may_speak.clear()
    forced = {"toolChoice": {"type": "function", "function": {"name": "look"}}}
    async with reading(chat, chat.saying("look", forwardedProps=forced), "RUN_STARTED") as rest:
        await eventually(lambda: len(bank.model.requests) == 3)
        await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
        await rest()
    bank.may_speak.set()
    assert bank.model.requests[-1].tool_choice == "look"
    if retries := then == "retries":
        assert (await chat.send(chat.body())).text == "Results: done"
    if then == "answers in the chat":
        no = {"status": "resolved", "payload": {"approved": False}}
        await chat.send(chat.body(resume=[no | {"interruptId": (await pending(chat))[0].id}]))
    else:
        await decide(chat, False)
    assert await told(chat) == "News: pay (rejected)"
    assert chat.statuses == ["rejected", "done"][: 1 + retries]
    report = bank.model.requests[-1]
    assert ("was broken off" in report.history[-1].text, report.tool_choice) == (not retries, None)


async def test_a_report_after_the_turn_limit_is_told_to_leave_that_work(serve, bank):
    chat = Chat(await serve(Agent(bank.model, tools=bank.tools, max_turns=1)))
    await chat.say("pay 5")
    await decide(chat)
    await told(chat)
    assert "was broken off" in bank.model.requests[-1].history[-1].text


async def test_a_long_report_keeps_its_notice_in_the_window(serve, bank):
    looks = [call("look") for _ in range(4)]
    model = ScriptedModel(call("pay", amount=5), "Asked.", *looks, "News: paid.")
    chat = Chat(await serve(Agent(model, tools=bank.tools, window=2)))
    await chat.say("pay 5")
    await decide(chat)
    await told(chat)
    assert any(map(is_notice, model.requests[-1].history))


class Remote(Toolset):
    def __init__(self, tools):
        self.tools, self.is_down = tools, False

    async def list_tools(self, context):
        if self.is_down:
            self.refusals += 1
            raise ConnectionError
        return self.tools


async def approve_before_an_outage(serve, bank, **options):
    remote = Remote(bank.tools[:1])
    chat = Chat(await serve(Agent(bank.model, tools=[remote]), **options))
    await chat.say("pay 5 6")
    approvals = await pending(chat)
    bank.may_speak.clear()
    async with reading(chat, chat.saying("hello"), "RUN_STARTED") as rest:
        await eventually(lambda: len(bank.model.requests) == 3)
        await decide(chat)
        await decide(chat)
        remote.is_down, remote.refusals = True, 0
        bank.may_speak.set()
        assert (await rest()).last["type"] == "RUN_FINISHED"
    return chat, remote, approvals


async def test_an_outage_of_its_toolset_neither_holds_the_chat_nor_loses_the_yes(serve, bank):
    chat, remote, _ = await approve_before_an_outage(serve, bank, lease=1)
    await chat.http.post(f"/agent/default/stop/{chat.thread_id}")
    assert (chat.statuses, bank.paid) == (["ready", "ready"], [])
    remote.is_down = False
    assert await told(chat) == "News: pay (done), pay (done)"
    assert bank.paid == [5, 6]


async def test_an_outage_is_met_once_for_all_its_calls_and_they_can_be_withdrawn(serve, bank):
    chat, remote, approvals = await approve_before_an_outage(serve, bank)
    assert remote.refusals == 1
    await chat.http.service.approvals.cancel(approvals[0].id)
    assert await told(chat) == "News: pay (cancelled)"
    assert (chat.statuses, bank.paid) == (["cancelled", "ready"], [])


async def test_past_the_limit_a_call_pauses(serve, bank):
    chat = Chat(await serve(bank.agent, limits=Limits(background_calls=1)))
    await chat.say("pay 5 6")
    assert [card["args"] for card in chat.cards] == [{"amount": 6}]


async def test_a_keyed_call_waits_as_any_other(chat, bank):
    made = await chat.service.call("pay", {"amount": 5}, key="k", caller=Caller("bot"))
    assert (made.status, made.result) == ("pending", None)
