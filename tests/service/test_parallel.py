"""Calls of parallel tools. Each is held until its test lets it go, so nothing here is timed."""

import asyncio
import copy
import threading
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agui_hitl import Agent, Approval, Limits, Tool, ToolContext, Toolset, policy, telemetry, tool
from agui_hitl.core import steps
from agui_hitl.core.events import CallResult
from agui_hitl.core.parts import Lease
from agui_hitl.core.values import ThreadAddress
from agui_hitl.errors import StoreError
from agui_hitl.runner import batch, lease, loop, worker
from agui_hitl.storage import FORMAT, Storage
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from agui_hitl.tools.output import NotSent
from tests.faults.reading import Reading
from tests.support.serving import eventually
from tests.support.tab import Tab

ADDRESS = ThreadAddress(None, "thread")


def looks(keys):
    return [call("look", key=key) for key in keys]


def results(run):
    return [event["content"] for event in run.of("TOOL_CALL_RESULT")]


class Store(MemoryStore):
    commits = refusals = 0
    is_down = False

    async def commit(self, commit):
        if self.is_down:
            self.refusals += 1
            raise StoreError("The store is down.")
        self.commits += 1
        await super().commit(commit)


class Desk:
    """One chat with a worker, and its tools."""

    def __init__(self, serve):
        self.serve, self.store = serve, Store()
        self.storage = Storage(self.store)
        self.started, self.may_end = [], defaultdict(asyncio.Event)

    @tool(parallel=True)
    async def look(self, key: str, ctx: ToolContext) -> str:
        self.started.append(key)
        ctx.state.setdefault("seen", []).append(key)
        await self.may_end[key].wait()
        if key == "!":
            raise SystemExit
        return key

    def like_look(self, name, **options):
        return tool(name=name, **options)(self.look.function)

    async def begin(self, calls, *tools, rules=(), state=None, **settings):
        self.model = ScriptedModel(calls, "Done.")
        agent = Agent(self.model, tools=[self.look, *tools], policy=rules)
        self.http = await self.serve(agent, store=self.store, lease=600, **settings)
        self.chat = Tab(self.http, "interrupt", thread_id=ADDRESS.id)
        self.chat.state = state or {}
        self.reading = Reading(self.chat, self.chat.saying("Go."))

    def end(self, keys):
        for key in keys:
            self.may_end[key].set()

    async def reaches(self, started, statuses):
        """Wait until these calls have started, and the store has the turn's in these statuses."""

        async def is_so():
            thread = await self.storage.load(ADDRESS)
            turns = [turn for turn in thread.turns() if turn.calls] if thread else []
            stored = [each.status for each in turns[0].calls] if turns else []
            return (sorted(self.started), stored) == (sorted(started), statuses.split())

        await eventually(is_so, timeout=30)

    async def stop(self):
        """Stop the run, and wait until its worker knows."""
        assert (await self.http.post("/agent/default/stop/thread")).status_code == 200
        [running] = (await self.http.service._backend.ready())._loops.values()
        await eventually(lambda: running._thread.head.lease.stop)

    async def logged_results(self):
        logged = await self.storage.events(await self.storage.load(ADDRESS), 0, 1000)
        return [each.event.content for each in logged if isinstance(each.event, CallResult)]

    async def lose_the_lease(self):
        """Do what another worker would do first, once the lease had lapsed."""
        thread = await self.storage.load(ADDRESS)
        now = thread.head.updated_at
        steps.take_over(thread, Lease("other", now + 600, format=FORMAT), now)
        steps.skip_next_calls(thread, "Not run.", now)
        steps.end_run(thread, "finished", now)
        assert await self.storage.save(thread, now)


@pytest.fixture
async def desk(serve, monkeypatch):
    monkeypatch.setattr(loop, "_FLUSH_SECONDS", 600)  # So that no timer commits anything.
    desk = Desk(serve)
    yield desk
    desk.store.is_down = False
    desk.end("abcdefg!")


async def allow(proposal):
    return policy.allow()


@pytest.mark.parametrize(("rules", "commits"), [((), 5), (allow, 6)])
async def test_results_are_stored_as_they_come_and_told_in_the_models_order(desk, rules, commits):
    await desk.begin(looks("abc"), rules=rules)
    await desk.reaches("abc", "running running running")
    desk.end("c")
    await desk.reaches("abc", "running running done")
    follower = Reading.rejoining(desk.chat.tab())
    await follower.until("MESSAGES_SNAPSHOT")
    desk.end("ab")

    run = await desk.reading.run()
    assert results(run) == await desk.logged_results() == ["a", "b", "c"]
    assert [each["content"] for each in desk.chat.results] == ["a", "b", "c"]
    assert [each.told for each in desk.model.requests[-1].history[-1].calls] == ["a", "b", "c"]
    assert desk.chat.state == {"seen": ["a", "b", "c"]}
    assert (await follower.run()).snapshots[-1] == run.snapshots[-1]
    # Results that come together share a commit, and the last shares that of the next action.
    assert desk.store.commits == commits


async def test_other_tools_and_approvals_are_barriers(desk):
    rules = Approval(remember=True)
    tools = desk.like_look("write"), desk.like_look("pay", approval=rules, parallel=True)
    paying = [call("pay", key=key) for key in "de"]
    await desk.begin([*looks("ab"), call("write", key="c"), *paying, *looks("fg")], *tools)
    await desk.reaches("ab", "running running ready waiting waiting ready ready")
    desk.end("ab")
    await desk.reaches("abc", "done done running waiting waiting ready ready")
    desk.end("c")
    await desk.reading.run()

    # The second payment is under a grant.
    resumed = Reading(desk.chat, desk.chat.answering({"approved": True, "remember": True}, ...))
    await desk.reaches("abcd", "done done done running ready ready ready")
    desk.end("d")
    await desk.reaches("abcde", "done done done done running ready ready")
    desk.end("e")
    await desk.reaches("abcdefg", "done done done done done running running")
    desk.end("gf")
    assert results(await resumed.run()) == list("defg")


async def test_each_neighbour_meets_the_policy_just_before_the_start(desk):
    asked = []

    async def changes_its_mind(proposal):
        asked.append(key := proposal.args["key"])
        later = {"b": policy.deny("No."), "c": policy.ask()} if asked.count(key) > 1 else {}
        return later.get(key, policy.allow())

    await desk.begin(looks("abcd"), rules=changes_its_mind)
    await desk.reaches("ad", "running cancelled cancelled running")
    assert asked == list("abcdabcd")


async def test_calls_beyond_the_limit_wait_and_a_stop_cancels_them(desk):
    await desk.begin(looks("abcde"), limits=Limits(parallel_calls=2))
    await desk.reaches("ab", "running running ready ready ready")
    desk.end("ab")
    await desk.reaches("abcd", "done done running running ready")
    assert (await desk.http.post("/agent/default/stop/thread")).status_code == 200
    desk.end("d")
    await desk.reaches("abcd", "done done running done ready")
    desk.end("c")
    assert (await desk.reading.run()).outcome == "cancelled"
    assert desk.chat.statuses == ["done"] * 4 + ["cancelled"]


async def test_a_stop_cancels_the_calls_that_wait_for_their_dependencies(desk):
    pool = asyncio.Semaphore(2)

    @asynccontextmanager
    async def connection(caller):
        async with pool:
            yield

    await desk.begin(looks("abcd"), deps=connection)
    await desk.reaches("ab", "running running running running")
    await desk.stop()
    desk.end("abcd")
    assert (await desk.reading.run()).outcome == "cancelled"
    assert desk.started == ["a", "b"]
    assert desk.chat.statuses == ["done", "done", "cancelled", "cancelled"]


async def test_a_stop_cancels_an_approved_call_that_waits_alone_for_its_dependencies(desk):
    is_wanted, is_free = asyncio.Event(), asyncio.Event()

    async def connection(caller):
        if (await desk.storage.load(ADDRESS)).open_calls:
            is_wanted.set()
            await is_free.wait()

    await desk.begin([call("pay", key="a")], desk.like_look("pay", approval=True), deps=connection)
    await desk.reading.run()
    reading = Reading(desk.chat, desk.chat.answering({"approved": True}))
    await is_wanted.wait()
    await desk.stop()
    is_free.set()
    desk.end("a")
    await reading.run()
    assert (desk.started, desk.chat.statuses) == ([], ["cancelled"])
    [approval] = (await desk.http.service.approvals.list(status="approved")).items
    assert approval.outcome.status == "cancelled"


async def test_an_assignment_overrules_an_earlier_one_and_adding_in_place_does_not(desk):
    @tool(parallel=True, predict={"unit": "unit"})
    async def show(place: list[int], unit: str, zoom: int, ctx: ToolContext) -> None:
        ctx.state["center"], ctx.state["zoom"] = place, zoom
        ctx.state["trail"] += place
        ctx.state.setdefault("rows", ["unit"]).append(unit)

    calls = [
        call("show", place=[1, 2], unit="F", zoom=9),
        call("show", place=[3, 4], unit="C", zoom=1),
    ]
    await desk.begin(calls, show, state={"unit": "C", "zoom": 1, "trail": []})
    await desk.reading.run()
    added = {"trail": [1, 2, 3, 4], "rows": ["unit", "F", "C"]}
    assert desk.chat.state == {"unit": "C", "zoom": 1, "center": [3, 4], **added}


async def test_a_key_that_is_not_text_is_stored_as_text(desk):
    @tool(parallel=True)
    async def ship(how: str, ctx: ToolContext) -> None:
        ctx.state[17], ctx.state["last"] = how, 17

    calls = [call("ship", how="by air"), call("ship", how="by sea")]
    await desk.begin(calls, ship, state={"17": "by sea"})
    await desk.reading.run()
    assert desk.chat.statuses == ["done", "done"]
    assert desk.chat.state == {"17": "by sea", "last": 17}


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, dict])
async def test_a_copy_of_the_state_overrules_only_what_was_changed(desk, copied):
    @tool(parallel=True)
    async def mark(ctx: ToolContext) -> None:
        ctx.state["before"] = True
        ctx.state = copied(ctx.state)
        ctx.state["after"] = True

    desk.end("a")
    await desk.begin([*looks("a"), call("mark")], mark, state={"seen": []})
    await desk.reading.run()
    assert desk.chat.state == {"seen": ["a"], "before": True, "after": True}


async def test_the_states_own_copy_is_merged_as_the_state_is(desk):
    @tool(parallel=True)
    async def mark(ctx: ToolContext) -> None:
        ctx.state = ctx.state.copy()
        ctx.state.setdefault("seen", []).append("mark")

    desk.end("a")
    await desk.begin([*looks("a"), call("mark")], mark)
    await desk.reading.run()
    assert desk.chat.state == {"seen": ["a", "mark"]}


async def test_a_failure_a_timeout_and_an_outage_harm_no_neighbour(desk):
    release = threading.Event()

    @tool(parallel=True, timeout=0.01)
    def hang() -> str:
        return str(release.wait(60))

    async def send() -> str:
        raise NotSent(send)

    remote = Tool.from_schema("remote", {"type": "object"}, send, parallel=True)
    await desk.begin([*looks("a!"), call("hang"), call("remote")], hang, remote)
    desk.end("!")
    await desk.reaches("a!", "running failed unknown cancelled")
    release.set()
    await desk.reaches("a!", "running failed done cancelled")
    desk.end("a")
    assert (await desk.reading.run()).text == "Done."
    assert desk.chat.state == {"seen": ["a"]}


async def test_sync_tools_of_a_toolset_overlap_each_with_its_own_dependencies(desk):
    meeting, closed = threading.Barrier(2, timeout=30), {}

    @asynccontextmanager
    async def deps(caller):
        session = []
        try:
            yield session
        except ValueError:
            closed[tuple(session)] = "rolled back"
        else:
            closed[tuple(session)] = "committed"

    @tool(parallel=True)
    def meet(key: str, ctx: ToolContext) -> int:
        ctx.deps.append(key)
        meeting.wait()
        return int(key)

    class Listed(Toolset):
        async def list_tools(self, context):
            return [meet]

    desk.end("a")
    calls = [*looks("a"), call("meet", key="x"), call("meet", key="1")]
    await desk.begin(calls, Listed(), deps=deps)
    await desk.reading.run()
    assert desk.chat.statuses == ["done", "failed", "done"]
    assert closed == {(): "committed", ("x",): "rolled back", ("1",): "committed"}


async def test_progress_and_published_state_of_neighbours_are_all_kept(desk, caplog):
    @tool(parallel=True, predict={"draft": "draft"})
    async def report(key: str, draft: list[str], ctx: ToolContext) -> str:
        ctx.state["last"] = key
        await ctx.progress(f"At {key}.")
        ctx.state[key] = "begun"
        await ctx.publish_state()
        ctx.state[key] = "ended"
        return await desk.look(key, ctx)

    await desk.begin([call("report", key=key, draft=[key]) for key in "ab!"], report)

    async def has_published():
        thread = await desk.storage.load(ADDRESS)
        return thread and thread.state.value == dict.fromkeys("ab!", "begun") | {"last": "!"}

    await eventually(has_published)
    desk.end("!b")
    await desk.reaches("ab!", "running done failed")
    desk.end("a")
    await desk.reading.run()
    ended = {"a": "ended", "b": "ended", "seen": ["a", "b"], "draft": ["b"]}
    assert desk.chat.state == ended | {"!": "begun", "last": "!"}
    stored = (await desk.storage.load(ADDRESS)).calls()
    assert [each.progress for each in stored] == ["At a.", "At b.", "At !."]
    assert caplog.text.count("changed the same value") == 1


async def test_a_sub_agents_calls_overlap_and_its_results_keep_their_order(desk):
    clerk = Agent(ScriptedModel(looks("abc"), "Found."), name="clerk", tools=[desk.look])
    await desk.begin(call("clerk", task="Look."), clerk.as_tool())
    await desk.reaches("abc", "running running running")
    desk.end("c")
    await desk.reaches("abc", "running running done")
    desk.end("a")
    await desk.reaches("abc", "done running done")
    desk.end("b")
    assert results(await desk.reading.run()) == ["a", "b", "c", "Found."]


async def test_a_call_in_the_background_holds_up_no_neighbour_and_runs_alone(desk):
    wire = desk.like_look("wire", approval=Approval(background=True), parallel=True)
    await desk.begin([*looks("a"), call("wire", key="b"), *looks("c")], wire)
    await desk.reaches("ac", "running waiting running")
    approvals = desk.http.service.approvals
    await approvals.decide((await approvals.list()).items[0].id, approved=True)
    desk.end("c")
    await desk.reaches("ac", "running ready done")
    desk.end("a")
    await desk.reaches("abc", "done running done")
    desk.end("b")
    await desk.reading.run()
    assert (await desk.logged_results())[1:] == ["a", "c", "b"]


async def test_a_result_is_stored_once_the_store_is_back(desk, monkeypatch):
    monkeypatch.setattr(lease, "_PATIENCE", 0)
    monkeypatch.setattr(batch, "_RETRY_SECONDS", 0.01)
    await desk.begin(looks("ab"))
    await desk.reaches("ab", "running running")
    desk.store.is_down = True
    desk.end("b")
    await eventually(lambda: desk.store.refusals > 1)
    desk.store.is_down = False
    await desk.reaches("ab", "running done")
    desk.end("a")
    assert results(await desk.reading.run()) == ["a", "b"]
    assert desk.chat.state == {"seen": ["a", "b"]}


async def test_a_shutdown_in_an_outage_logs_each_outcome_that_it_cannot_store(
    desk, monkeypatch, caplog
):
    monkeypatch.setattr(lease, "_PATIENCE", 0)
    monkeypatch.setattr(worker, "_REPORT_AT_SHUTDOWN_SECONDS", 0)
    monkeypatch.setattr(Storage.save, "__defaults__", (0,))
    await desk.begin(looks("a!"))
    await desk.reaches("a!", "running running")
    desk.store.is_down = True
    desk.end("a!")
    await (await desk.http.service._backend.ready()).drain(0)

    first, second = (await desk.storage.load(ADDRESS)).open_calls
    for each, outcome in ((first, "done"), (second, "failed")):
        assert f"Call {each.id!r} of thread {ADDRESS!r} is {outcome}, which" in caplog.text
    assert (await desk.reading.last_event())["code"] == "shutting_down"


async def test_a_commit_behind_another_waits_for_the_store_no_longer_than_one_alone(
    desk, monkeypatch
):
    await desk.begin(looks("a"))
    await desk.reaches("a", "running")
    held = lease.HeldLease(desk.storage, await desk.storage.load(ADDRESS), 600)
    monkeypatch.setattr(lease, "_PATIENCE", 1)
    desk.store.is_down = True
    first, second = (asyncio.create_task(held.commit(lambda thread, now: None)) for _ in "12")
    first.add_done_callback(lambda _: setattr(desk.store, "refusals", 0))
    errors = await asyncio.gather(first, second, return_exceptions=True)
    assert [type(each) for each in errors] == [StoreError, StoreError]
    assert desk.store.refusals <= 2
    desk.store.is_down = False
    desk.end("a")
    await desk.reading.run()


async def test_after_a_lost_lease_each_result_comes_late_and_nothing_more_starts(desk):
    waiting, may_open = [], asyncio.Event()

    async def deps(caller):
        waiting.append(caller)
        if len(waiting) == 3:
            await may_open.wait()

    await desk.begin(looks("abc"), deps=deps)
    await desk.reaches("ab", "running running running")
    await desk.lose_the_lease()
    desk.end("b")
    await desk.reaches("ab", "unknown done unknown")
    may_open.set()
    desk.end("a")
    await desk.reaches("ab", "done done cancelled")
    await desk.reading.run()
    assert "state was not kept" in desk.chat.results[0]["metadata"]["note"]


async def test_a_draining_worker_lets_its_calls_end_and_starts_no_more(desk):
    await desk.begin(looks("abc"), limits=Limits(parallel_calls=2))
    await desk.reaches("ab", "running running ready")
    worker = await desk.http.service._backend.ready()
    draining = asyncio.create_task(worker.drain(0))
    assert (await desk.reading.last_event())["type"] == "RUN_ERROR"
    desk.end("b")
    await desk.reaches("ab", "running done ready")
    desk.end("a")
    await draining
    await desk.reaches("ab", "done done ready")


async def test_each_call_has_a_span_of_its_own_under_the_run(desk, monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("test"))
    desk.end("a!")
    await desk.begin(looks("a!"))
    await eventually(lambda: len(exporter.get_finished_spans()) == 5)
    _, *calls, _, run = exporter.get_finished_spans()
    assert [span.parent.span_id for span in calls] == [run.context.span_id] * 2
    assert [span.attributes.get("error.type") for span in calls] == [None, "failed"]


def test_what_cannot_be_meant_is_refused():
    with pytest.raises(TypeError, match="True or False"):
        tool(parallel=4)(allow)
    with pytest.raises(ValueError, match="whole number"):
        Limits(parallel_calls=2.5)
