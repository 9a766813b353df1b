"""The forms that a store, a duration and the notify function may take."""

import asyncio
from datetime import timedelta

import pytest

from agui_hitl import Agent, Approval, Limits, Service, Tool, tool
from agui_hitl.errors import InvalidInput
from agui_hitl.testing import MemoryStore, ScriptedModel, call
from tests.support.serving import eventually

MOMENT = timedelta(milliseconds=50)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def service_with(*tools, delay=0, **settings):
    def reply(request):
        return call("go") if tools and request.history[-1].id == request.history[0].id else "Done."

    return Service(Agent(ScriptedModel(reply, delay=delay), tools=tools), **settings)


def gated(**rules):
    return Tool.from_schema("go", {}, dict, approval=Approval(**rules))


async def say(service, thread_id="thread"):
    return [event async for event in service.run("Go.", thread_id=thread_id)]


async def threads_of(service):
    async with service:
        return [each.thread_id for each in (await service.threads.list()).items]


async def test_a_memory_url_belongs_to_one_service_and_outlasts_its_stop(tmp_path):
    async with service_with(store="memory://") as service:
        await say(service)
    assert await threads_of(service) == ["thread"]
    assert await threads_of(service_with(store="memory://")) == []
    assert list(tmp_path.iterdir()) == []


async def test_a_store_object_can_be_shared():
    store = MemoryStore()
    async with service_with(store=store) as service:
        await say(service)
    assert await threads_of(service_with(store=store)) == ["thread"]


async def test_the_variable_names_the_store_unless_one_is_given(sqlite_url, monkeypatch, tmp_path):
    monkeypatch.setenv("AGUI_HITL_STORE", sqlite_url)
    async with service_with() as service:
        await say(service)
    assert await threads_of(service_with(store=sqlite_url)) == ["thread"]
    assert await threads_of(service_with(store="memory://")) == []
    assert not (tmp_path / "agui-hitl.db").exists()


async def test_an_empty_variable_means_the_default_file(monkeypatch, tmp_path):
    monkeypatch.setenv("AGUI_HITL_STORE", "")
    assert await threads_of(service_with()) == []
    assert (tmp_path / "agui-hitl.db").exists()


def test_a_bad_store_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("AGUI_HITL_STORE", "threads.db")
    with pytest.raises(InvalidInput, match="store URL"):
        service_with()
    with pytest.raises(TypeError, match="URL or a Store"):
        service_with(store={})


async def test_an_approvals_timeout_may_be_a_timedelta():
    async with service_with(gated(timeout=timedelta(days=2)), store="memory://") as service:
        await say(service)
        [approval] = (await service.approvals.list()).items
    assert round((approval.expires_at - approval.requested_at).total_seconds()) == 2 * 86_400


async def go():
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    "hangs", [tool(timeout=MOMENT)(go), Tool.from_schema("go", {}, go, timeout=MOMENT)]
)
async def test_a_tools_timeout_may_be_a_timedelta(hangs):
    async with service_with(hangs, store="memory://") as service:
        await say(service)
        [lost] = (await service.approvals.list(status="unknown")).items
    assert "timed out after 0.05 s" in lost.outcome.result


async def test_the_lease_the_retention_and_a_scripts_delay_may_be_timedeltas():
    durations = {"lease": timedelta(seconds=1), "retention": 4 * MOMENT, "delay": MOMENT}
    async with service_with(store="memory://", **durations) as service:
        assert (await say(service))[-1].type == "RUN_FINISHED"

        async def is_empty():
            return not (await service.threads.list()).items

        await eventually(is_empty)


def test_the_busy_wait_may_be_a_timedelta():
    assert Limits(busy_wait=timedelta(minutes=1)) == Limits(busy_wait=60)


@pytest.mark.parametrize("duration", [timedelta(0), -MOMENT])
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (Approval, "timeout"),
        (lambda timeout: Tool(go, timeout=timeout), "timeout"),
        (Limits, "busy_wait"),
        (service_with, "lease"),
        (service_with, "retention"),
    ],
)
def test_a_timedelta_must_be_above_zero(make, name, duration):
    with pytest.raises(ValueError, match=name):
        make(**{name: duration})


@pytest.mark.parametrize("names", [("on_approval", "notify"), ("notify", "on_approval")])
async def test_switching_the_name_of_notify_loses_no_event(store_url, names):
    earlier, later = [], []
    async with service_with(gated(), store=store_url, **{names[0]: earlier.append}) as service:
        await say(service, "before")
        await eventually(lambda: earlier)
    async with service_with(gated(), store=store_url) as service:
        await say(service, "between")
    async with service_with(gated(), store=store_url, **{names[1]: later.append}) as service:
        await say(service, "after")
        await eventually(lambda: {"between", "after"} <= {e.approval.thread_id for e in later})
    # An event that was being delivered at the stop may come again, with the same id.
    told = {event.id: event.approval.thread_id for event in earlier + later}
    assert sorted(told.values()) == ["after", "before", "between"]


async def test_what_notify_returns_decides_nothing():
    told = []

    def notify(event):
        told.append(event.approval.thread_id)
        return True

    async with service_with(gated(), store="memory://", notify=notify) as service:
        await say(service, "first")
        await say(service, "second")
        await eventually(lambda: len(told) == 2)
        assert len((await service.approvals.list(status="pending")).items) == 2


def test_only_one_name_of_notify_may_be_used():
    with pytest.raises(TypeError, match="only notify"):
        service_with(notify=print, on_approval=print)
