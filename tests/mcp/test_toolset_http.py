"""`MCPTools` with a server of the official SDK, over real sockets."""

import asyncio
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from agui_hitl import Caller, policy
from agui_hitl.errors import InvalidInput, Unavailable
from agui_hitl.mcp import MCPTools, connection, link, toolset
from agui_hitl.mcp.endpoints import Unreachable
from tests.mcp.toolset_support import HERE, Records, gate_for, names
from tests.support.serving import eventually

pytestmark = pytest.mark.programs
PATHS = ("mcp", "old", "sse")


class Bank(Records):
    def __init__(self, folder):
        super().__init__(folder)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]

    def start(self):
        script = HERE / "toolset_http_server.py"
        self.process = subprocess.Popen([sys.executable, script, self.folder, str(self.port)])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def tools(self, path="mcp", account="shop", **options):
        options.setdefault("headers", {"Authorization": f"Bearer {account}"})
        transport = "sse" if path == "sse" else "http"
        return MCPTools(url=f"http://127.0.0.1:{self.port}/{path}", transport=transport, **options)

    def sockets(self):
        ours = psutil.Process().net_connections()
        return [each for each in ours if each.raddr and each.raddr.port == self.port]


@contextmanager
def running(folder):
    bank = Bank(folder)
    bank.start()
    try:
        yield bank
    finally:
        bank.kill()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running(tmp_path_factory.mktemp("bank")) as bank:
        yield bank


@pytest.fixture
async def bank(shared):
    await eventually(shared.is_up)
    return shared


@pytest.fixture
async def doomed(tmp_path):
    with running(tmp_path) as bank:
        await eventually(bank.is_up)
        yield bank


@pytest.mark.parametrize("path", PATHS)
async def test_each_transport_carries_calls_and_large_results(bank, path):
    async with gate_for(bank.tools(path, approval={"large": False})) as gate:
        paying = await gate.propose("pay", amount=5)
        await gate.approve(paying)
        paid = await gate.outcome(paying)
        assert (paid.status, paid.structured) == ("done", {"result": "shop paid"})
        large = await gate.call("large")
        assert (large.status, large.structured) == ("done", None)
        assert "[Cut here" in large.result
        assert "structured form of this result was not kept" in large.told
    await eventually(lambda: not bank.sockets())


async def test_a_change_of_the_list_is_followed(bank, monkeypatch):
    monkeypatch.setattr(link, "LIST_SECONDS", 600)
    tools = bank.tools(approval=False)
    async with gate_for(tools) as gate:
        assert "grown" not in await names(tools)
        assert (await gate.call("grow")).status == "done"

        async def has_grown():
            return "grown" in await names(tools)

        await eventually(has_grown)


async def test_callers_have_their_own_connections_and_lists(bank, monkeypatch):
    async def headers(caller):
        if caller.id == "stranger":
            raise KeyError("s3cret")
        return {"Authorization": f"Bearer {caller.id}"}

    monkeypatch.setattr(toolset, "MOST_CONNECTIONS", 3)
    async with gate_for(bank.tools(headers=headers, approval=False)) as gate:
        assert (await gate.call("audit", Caller("auditor"))).status == "done"
        with pytest.raises(InvalidInput, match="no tool named"):
            await gate.call("audit", Caller("clerk"))
        with pytest.raises(Unavailable):
            await gate.call("pay", Caller("stranger"), amount=1)
        for ids in ("abc", "def", "gha"):
            paid = await asyncio.gather(*(gate.call("pay", Caller(id), amount=1) for id in ids))
            assert [each.result for each in paid] == [f"{id} paid" for id in ids]
        # Each has one socket for its calls, and one that listens for changes.
        await eventually(lambda: len(bank.sockets()) <= 2 * 3)


@pytest.mark.parametrize("path", ["mcp", "sse"])
async def test_refused_credentials_are_logged_without_secrets(bank, path, caplog):
    async with gate_for(bank.tools(path, headers={"Authorization": "Basic s3cret"})) as gate:
        with pytest.raises(Unavailable):
            await gate.call("pay", amount=1)
    assert "it refused the credentials (HTTP 401)" in caplog.text
    assert "s3cret" not in caplog.text


async def test_a_server_that_hangs_is_not_awaited_anew_for_each_caller(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        tools = MCPTools(url=url, headers=lambda caller: {"X-User": caller.id})
        async with gate_for(tools):
            # The later callers would wait for longer than the test may run.
            for patience, id in [(0.1, "first"), (3600, "second"), (3600, "third")]:
                monkeypatch.setattr(link, "PATIENCE_SECONDS", patience)
                monkeypatch.setattr(link, "BRIEF_SECONDS", 0.1)
                with pytest.raises(Unreachable, match="still starting"):
                    await names(tools, Caller(id))


async def test_what_a_gateway_says_of_a_call(bank):
    expected = {200: "unknown", 202: "unknown", 403: "failed", 413: "failed", 504: "unknown"}
    tools = bank.tools(
        headers=lambda caller: {"Authorization": f"Bearer {caller.id}"}, approval=False
    )
    async with gate_for(tools) as gate:
        for code, status in expected.items():
            assert (await gate.call("pay", Caller(str(code)), amount=1)).status == status, code


async def test_a_server_that_is_killed_before_and_during_calls(doomed):
    async def kill_before_the_start(proposal):
        if proposal.tool.endswith("pay"):
            judged.append(proposal.tool)
            if judged.count(proposal.tool) == 2:
                await all_are_listed.wait()
                doomed.kill()
        return policy.allow()

    async def have_waited():
        return await gate.starts_taken_back() >= len(PATHS)

    judged, all_are_listed = [], asyncio.Barrier(len(PATHS))
    tools = [doomed.tools(path, prefix=f"{path}_", approval={"die": False}) for path in PATHS]
    async with gate_for(*tools, policy=kill_before_the_start) as gate:
        calls = [await gate.propose(f"{path}_pay", amount=at) for at, path in enumerate(PATHS)]
        await asyncio.gather(*map(gate.approve, calls))
        await eventually(have_waited)
        doomed.start()
        assert [(await gate.outcome(each)).status for each in calls] == ["done"] * len(PATHS)
        assert sorted(doomed.calls) == ["pay 0", "pay 1", "pay 2"]

        dying = (gate.call(f"{path}_die", together=len(PATHS)) for path in PATHS)
        assert {each.status for each in await asyncio.gather(*dying)} == {"unknown"}
        assert doomed.calls.count("die") == len(PATHS)


async def test_a_call_that_finds_no_connection_after_its_ping_is_not_unknown(doomed, monkeypatch):
    check = connection.Connection.check

    async def check_and_kill(self):
        await check(self)
        doomed.kill()
        await eventually(lambda: all(each.status != "ESTABLISHED" for each in doomed.sockets()))

    monkeypatch.setattr(connection.Connection, "check", check_and_kill)
    async with gate_for(doomed.tools(approval=False)) as gate:
        assert (await gate.call("pay", amount=1)).status == "cancelled"
