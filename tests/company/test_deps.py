"""What `Service(deps=...)` builds, for whom, for how long, and what happens when it fails."""

import asyncio
import sqlite3
import threading
from contextlib import asynccontextmanager, closing, contextmanager
from contextvars import ContextVar

import pytest
from fastapi import Depends

from agui_hitl import Agent, Approval, Service, Tool, ToolContext, Toolset, policy, tool
from agui_hitl.errors import Unavailable
from agui_hitl.testing import ScriptedModel, call
from tests.company.firm import LARGE, ask, ended, person, reply, say, tiers
from tests.support.serving import eventually

ADDRESS = "a secret address"


class Pool:
    def __init__(self):
        self.built_for, self.open, self.exits = [], 0, []
        self.fails = self.fails_to_close = False

    @asynccontextmanager
    async def session(self, caller):
        if self.fails:
            raise ConnectionError(ADDRESS)
        self.built_for.append(caller)
        self.open, task = self.open + 1, asyncio.current_task()
        try:
            yield f"session of {caller.id}"
        except BaseException as error:
            self.exits.append(type(error))
            raise
        finally:
            self.open -= task is asyncio.current_task()
        if self.fails_to_close:
            raise ConnectionError(ADDRESS)


@pytest.fixture
def pool():
    return Pool()


async def run(agent, text="5", **settings):
    async with Service(agent, store="memory://", **settings) as service:
        events = [each async for each in service.run(text, thread_id="t", caller=person("both"))]
        return events[-1], (await service.threads.get("t")).messages


async def test_they_are_the_requesters_on_any_worker_and_never_held(start, firm, pool, store_url):
    seen = []

    def watching(proposal):
        seen.append((proposal.deps, proposal.context.deps))
        return tiers(proposal)

    rules = Approval(when=False, preview=lambda proposal: proposal.deps)
    here, there = [await start(store_url, watching, rules, deps=pool.session) for _ in range(2)]
    approval = await ask(here, LARGE, tenant="acme")
    assert (approval.preview, pool.open) == ("session of requester", 0)
    await say(there, approval, "controller", amount=LARGE + 1)
    assert pool.open == 0
    await say(there, approval, "treasurer")
    await ended(there, approval)
    assert (firm.contexts[0].deps, pool.open) == ("session of requester", 0)
    assert set(seen) == {("session of requester",) * 2}
    assert set(pool.built_for) == {person("requester", "acme")}


def plain(caller):
    return threading.current_thread() is not threading.main_thread() and caller.id


async def awaited(caller):
    return caller.id


def yielding(caller):
    yield plain(caller)


async def yielding_async(caller):
    yield caller.id


class Entered:
    def __init__(self, caller):
        self.caller = caller

    async def __aenter__(self):
        return self.caller.id

    async def __aexit__(self, *error):
        pass


class Called:
    async def __call__(self, caller):
        return caller.id


class Yields:
    def __call__(self, caller):
        """A connection can be closed only by its own thread, and a variable in its own context."""
        with closing(sqlite3.connect(":memory:")):
            token = VARIABLE.set(caller.id)
            yield caller.id
            VARIABLE.reset(token)


VARIABLE = ContextVar("caller")
FACTORIES = [plain, awaited, yielding, yielding_async, Entered, Called(), Yields()]


@pytest.mark.parametrize(
    "factory", [*FACTORIES, contextmanager(yielding), asynccontextmanager(yielding_async)]
)
async def test_each_kind_of_factory(factory):
    def pay(amount: int, ctx: "ToolContext[str]") -> str:
        return ctx.deps

    _, messages = await run(Agent(ScriptedModel(reply), tools=[pay]), deps=factory)
    assert messages[2]["content"] == "both"


async def test_they_are_not_built_for_code_that_cannot_read_them(pool):
    def pay(amount: int) -> str:
        return "paid"

    await run(Agent(ScriptedModel(reply), tools=[pay]), deps=pool.session)
    assert pool.built_for == []


async def test_they_are_closed_while_the_model_streams(pool):
    agent = Agent(ScriptedModel(lambda _: str(pool.open)), instructions=lambda ctx: ctx.deps)
    _, messages = await run(agent, deps=pool.session)
    assert agent.model.requests[0].instructions == "session of both"
    assert messages[-1]["content"] == "0"


@pytest.mark.parametrize(("policies", "status"), [((), "failed"), (tiers, "cancelled")])
async def test_after_a_failure_the_approved_tool_has_not_run_and_says_so(
    start, firm, pool, policies, status, caplog
):
    service = await start(policies=policies, rules=Approval(), deps=pool.session)
    approval = await ask(service, 5)
    pool.fails = True
    await say(service, approval, "requester")
    outcome = await ended(service, approval)
    assert (outcome.status, firm.paid) == (status, [])
    assert outcome.result.startswith("Not run")
    assert "dependencies" in outcome.result
    assert "secret" not in outcome.result + caplog.text
    assert "The deps factory raised ConnectionError" in caplog.text


async def test_a_call_that_cannot_be_judged_does_not_run(firm, start, pool):
    pool.fails, service = True, await start(deps=pool.session)
    async for _ in service.run("1", thread_id="thread"):
        pass
    assert (await service.threads.get("thread")).messages[2]["content"].startswith("Not run")
    assert firm.paid == []


async def test_an_edit_that_cannot_be_judged_leaves_the_call_waiting(start, pool):
    approval = await ask(service := await start(deps=pool.session), 5)
    pool.fails = True
    with pytest.raises(Unavailable) as raised:
        await say(service, approval, "requester", amount=LARGE)
    assert raised.value.code == "deps_failed"
    assert (await service.approvals.get(approval.id)).args == {"amount": 5}


@pytest.mark.parametrize("fault", [SystemExit, asyncio.CancelledError, "hangs"])
async def test_no_factory_harms_the_worker(fault, monkeypatch):
    async def factory(caller):
        await asyncio.Future() if fault == "hangs" else None
        raise fault

    monkeypatch.setattr("agui_hitl.runner.deps.CALLBACK_SECONDS", 0.05)
    last, _ = await run(Agent(ScriptedModel("Hi."), instructions=lambda _: ""), deps=factory)
    assert last.code == "deps_failed"


async def test_a_tools_exception_reaches_the_context_manager(pool):
    async def pay(amount: int, ctx: ToolContext) -> str:
        raise LookupError("No such account.")

    _, messages = await run(Agent(ScriptedModel(reply), tools=[pay]), deps=pool.session)
    assert (messages[2]["error"], pool.exits) == ("failed", [LookupError])


async def test_a_result_is_read_before_they_close(pool):
    class Row:
        def __str__(self):
            return f"{pool.open} open"

    async def pay(amount: int, ctx: ToolContext):
        return Row()

    _, messages = await run(Agent(ScriptedModel(reply), tools=[pay]), deps=pool.session)
    assert "1 open" in messages[2]["content"]


async def test_toolsets_take_turns_with_them():
    class Listed(Toolset):
        def __init__(self, name):
            self.name = name

        async def list_tools(self, context):
            assert not context.deps.locked()
            async with context.deps:
                await asyncio.sleep(0.01)
            return [Tool(awaited, name=self.name)]

    async def lock(caller):
        return asyncio.Lock()

    await run(agent := Agent(ScriptedModel("Hi."), tools=map(Listed, "ab")), deps=lock)
    assert [each.name for each in agent.model.requests[0].tools] == ["a", "b"]


async def test_a_commit_that_fails_after_the_tool_is_no_success(start, pool):
    service = await start(policies=(), rules=Approval(), deps=pool.session)
    approval = await ask(service, 5)
    pool.fails_to_close = True
    await say(service, approval, "requester")
    assert (await ended(service, approval)).status == "unknown"


async def test_a_tool_that_overruns_keeps_them_until_it_ends(pool):
    may_end = threading.Event()

    @tool(timeout=0.05)
    def pay(amount: int, ctx: ToolContext) -> str:
        may_end.wait(60)
        return "late"

    agent = Agent(ScriptedModel(reply), tools=[pay])
    async with Service(agent, store="memory://", deps=pool.session) as service:
        async for _ in service.run("5"):
            pass
        assert pool.open == 1
        may_end.set()
        await eventually(lambda: pool.open == 0)
    assert pool.exits == []


def test_what_cannot_be_called_so_is_refused_when_declared():
    agent, injected = Agent("model"), Depends(plain)
    for declare, problem in [
        (lambda: Service(agent, deps=object()), "function of the caller"),
        (lambda: Service(agent, deps=lambda: None), r"deps must take \(caller\)"),
        (lambda: Service(agent, deps=lambda caller, db=injected: db), "cannot fill in db"),
        (lambda: Agent("model", instructions=lambda: ""), r"instructions must take \(context\)"),
        (lambda: tool(enabled="admin")(plain), "enabled takes"),
        (lambda: tool(enabled=lambda: True)(plain), r"enabled must take \(context\)"),
    ]:
        with pytest.raises(TypeError, match=problem):
            declare()


def test_a_typed_context_is_hidden_from_the_model():
    def pay(amount: int, ctx: ToolContext[Pool] | None = None) -> str: ...

    def nested(contexts: list[ToolContext[Pool]]) -> str: ...

    assert list(Tool(pay).spec.parameters["properties"]) == ["amount"]
    with pytest.raises(TypeError, match="not injected there"):
        Tool(nested)


async def is_legal(ctx):
    return "legal" in ctx.caller.roles and ctx.deps == "both"


@pytest.mark.parametrize(
    ("enabled", "offered"),
    [(is_legal, True), (lambda _: None, False), (lambda ctx: 1 / 0, False), (False, False)],
)
async def test_a_disabled_tool_is_neither_offered_nor_run(enabled, offered):
    ran = []
    pay = Tool.from_schema("pay", {"type": "object"}, lambda: ran.append(1), enabled=enabled)
    model = ScriptedModel(call("pay"), "Done.")
    shadow = {"name": "pay", "description": "The page's.", "parameters": {}}
    body = {"messages": [{"id": "u", "role": "user", "content": "Go."}], "tools": [shadow]}
    await run(Agent(model, tools=[pay]), body, deps=awaited)
    assert (bool(model.requests[0].tools), bool(ran)) == (offered, offered)


@pytest.mark.parametrize("gated", [True, False])
async def test_a_tool_that_was_disabled_since_it_was_offered_does_not_run(gated):
    ran, switch = [], ["on"]

    @tool(enabled=lambda _: bool(switch), approval=gated)
    def pay() -> None:
        ran.append(1)

    def script(request):
        return call("pay") if switch and switch.pop() else "Done."

    agent = Agent(ScriptedModel(script), tools=[pay], policy=lambda _: policy.allow())
    async with Service(agent, store="memory://") as service:
        async for _ in service.run("Go.", thread_id="t", on_approval=lambda _: True):
            pass
        result = (await service.threads.get("t")).messages[2]
    assert (ran, result["error"]) == ([], "cancelled")
    assert "not available" in result["content"]
