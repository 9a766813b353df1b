"""What a tool says while it runs: progress, and state."""

import asyncio
import threading
from decimal import Decimal

import pytest

from agui_hitl import Agent, Limits, ToolContext, tool
from agui_hitl.testing import ScriptedModel, call
from tests.support.chat import Chat, reading
from tests.support.serving import eventually

CONNECT = "/agent/default/connect"


def told(run):
    return [each["content"]["progress"] for each in run.of("ACTIVITY_SNAPSHOT")]


def kept(chat):
    return [each["content"]["progress"] for each in chat.messages if each["role"] == "activity"]


@pytest.fixture(params=["async", "sync"])
def job(request):
    """A tool that reports, and then waits until `job.may_end` is set."""
    may_end = threading.Event()

    async def awaiting(ctx: ToolContext) -> str:
        await ctx.progress("Starting.")
        await ctx.progress({"paid": Decimal("1.10")})
        ctx.state["step"] = 1
        await ctx.publish_state()
        await eventually(may_end.is_set)
        del ctx.state["step"]
        return "Over."

    def blocking(ctx: ToolContext) -> str:
        ctx.progress("Starting.")
        ctx.progress({"paid": Decimal("1.10")})
        ctx.state["step"] = 1
        ctx.publish_state()
        may_end.wait(60)
        del ctx.state["step"]
        return "Over."

    job = tool(name="job")(awaiting if request.param == "async" else blocking)
    job.may_end = may_end
    yield job
    may_end.set()


async def test_reports_arrive_while_the_tool_runs_and_survive_a_reload(job, chat_with, serve):
    chat = await chat_with(call("job"), "Done.", "Again.", tools=[job])
    other = chat.tab(await serve(Agent(ScriptedModel(), tools=[job])))
    async with reading(chat, chat.saying("Go."), until="STATE_DELTA") as rest:
        async with reading(other, other.body(), '"step":1', CONNECT) as others_rest:
            job.may_end.set()
            joined = await others_rest()
        run = await rest()
    assert told(run) == ["Starting.", {"paid": "1.10"}]
    assert joined.snapshots[0][-1]["content"]["progress"] == {"paid": "1.10"}
    assert chat.state == other.state == {}

    await chat.connect()
    roles = [each["role"] for each in chat.messages]
    assert roles == ["user", "assistant", "activity", "tool", "assistant"]
    assert kept(chat) == [{"paid": "1.10"}]

    # The JavaScript client does not send activities back, which is no reason to reorder its list.
    body = chat.saying("More.")
    response = await chat.post(body | {"messages": body["messages"][:2] + body["messages"][3:]})
    assert response.text.count("MESSAGES_SNAPSHOT") == 1


async def test_a_follower_gets_later_reports(chat_with, serve):
    may_go_on, may_end = asyncio.Event(), asyncio.Event()

    @tool(approval=True)
    async def job(ctx: ToolContext) -> None:
        await may_go_on.wait()
        await ctx.progress("Halfway.")
        ctx.state["step"] = "two"
        await ctx.publish_state()
        await may_end.wait()

    chat = await chat_with(call("job"), "Done.", tools=[job])
    await chat.say("Go.")
    await chat.service.approvals.decide(chat.cards[0]["id"], approved=True)
    chat.http = await serve(Agent(ScriptedModel(), tools=[job]))
    async with chat.http.stream("POST", CONNECT, json=chat.body(messages=[])) as response:
        may_go_on.set()
        chunks, text = response.aiter_text(), ""
        while not ("Halfway." in text and '"two"' in text):
            text += await anext(chunks)
        assert "ACTIVITY_SNAPSHOT" in text
        assert "TOOL_CALL_RESULT" not in text
    may_end.set()


async def test_published_state_stays_when_the_tool_fails(chat_with):
    async def job(ctx: ToolContext) -> None:
        ctx.state["done"] = ["first"]
        await ctx.publish_state()
        ctx.state["done"].append("second")
        raise ValueError("No.")

    chat = await chat_with(call("job"), "Sorry.", tools=[job])
    await chat.say("Go.")
    assert (chat.statuses, chat.state) == (["failed"], {"done": ["first"]})


async def test_a_snapshot_with_progress_replays_and_the_model_never_reads_it(chat_with):
    async def job(ctx: ToolContext) -> str:
        await ctx.progress("For the user alone.")
        return "Over."

    chat = await chat_with(call("job"), "Done.", "Again.", tools=[job])
    await chat.say("Go.")
    replay = Chat(chat.http)
    replay.messages = chat.messages
    assert (await replay.say("More.")).text == "Again."
    assert chat.model.requests[-1].history[1].calls[0].told == "Over."


async def test_a_flood_is_stored_once_and_no_report_fails_its_tool(chat_with):
    deep = []
    for _ in range(100):
        deep = [deep]

    async def job(ctx: ToolContext) -> str:
        for value in (*range(2_000), None, object(), deep, "\ud800", {"long": "x" * 50_000}):
            ctx.progress(value)
        for state in (deep, "x" * 300_000):
            ctx.state["big"] = state
            await ctx.publish_state()
        return "Over."

    settings = {"limits": Limits(thread_bytes=200_000)}
    chat = await chat_with(call("job"), "Done.", tools=[job], settings=settings)
    assert len(told(await chat.say("Go."))) < 100
    assert (chat.statuses, chat.state) == (["done"], {})
    assert 10_000 <= len(kept(chat)[0]) < 10_100
    logged = (await chat.service.threads.events(chat.thread_id, limit=500)).items
    assert sum(each.event["type"] == "ACTIVITY_SNAPSHOT" for each in logged) < 10


async def test_the_last_report_of_a_burst_arrives_while_the_tool_runs(chat_with):
    may_end = asyncio.Event()

    async def job(ctx: ToolContext) -> None:
        for number in range(50):
            ctx.progress(f"Row {number}.")
        await may_end.wait()

    chat = await chat_with(call("job"), "Done.", tools=[job])
    async with reading(chat, chat.saying("Go."), until="Row 49.") as rest:
        may_end.set()
        assert len(told(await rest())) < 20


async def test_a_tool_that_has_timed_out_is_no_longer_heard(chat_with):
    may_go_on, has_reported = threading.Event(), threading.Event()

    @tool(timeout=0.05)
    def job(ctx: ToolContext) -> None:
        may_go_on.wait(60)
        ctx.state["late"] = True
        ctx.publish_state()
        ctx.progress("Late.")
        has_reported.set()

    chat = await chat_with(call("job"), "Hm.", tools=[job])
    await chat.say("Go.")
    may_go_on.set()
    await eventually(has_reported.is_set)
    await chat.connect()
    assert (kept(chat), chat.state) == ([], {})


async def test_a_context_that_a_test_has_made_takes_reports():
    context = ToolContext(thread_id="t", caller=None, idempotency_key="k")
    assert await context.progress("Starting.") is await context.publish_state() is None
