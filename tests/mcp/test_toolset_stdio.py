"""`MCPTools` with a child process that breaks the rules, hangs and dies."""

import asyncio
import json
import os
import signal

import pytest

from agui_hitl import Agent, RunContext, Service, policy
from agui_hitl.core.values import NAME
from agui_hitl.errors import Unavailable
from agui_hitl.mcp import MCPTools, connection, link
from agui_hitl.mcp.endpoints import Unreachable
from agui_hitl.testing import ScriptedModel, call
from tests.mcp.toolset_support import BOT, Unruly, gate_for, is_alive, names
from tests.support.processes import Served
from tests.support.serving import eventually, http_client

pytestmark = pytest.mark.programs


@pytest.fixture
def server(tmp_path):
    server = Unruly(tmp_path)
    yield server
    left = server.alive
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert not left


def before_start(action):
    """A policy that acts just before a call starts, when its tool has been found in the list."""
    asked = []

    async def judge(proposal):
        asked.append(proposal)
        if len(asked) == 2:
            await action()
        return policy.allow()

    return judge


async def test_its_list_and_its_results(server, caplog, capfd, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    monkeypatch.setenv("AGUI_HITL_STORE", "s3cret")
    rules = {"pay": True, "misspelt": True, "*": False}
    tools = server.tools(approval=rules, env={"GIVEN": "yes"}, cwd=server.folder)
    async with gate_for(tools) as gate:
        listed = await names(tools)
        assert len(set(listed)) == len(listed) == 13
        assert all(map(NAME.fullmatch, listed))
        for name in ("no_schema", "bad_schema", "far_schema", "echo", "misspelt"):
            assert repr(name) in caplog.text
        [pay, *_] = await tools.list_tools(RunContext(thread_id="thread", caller=BOT))
        assert (pay.approval.when, pay.idempotent) == (True, False)

        # These names are stored with calls, so they must never change.
        mapped = ["files_read_601e4eb6", "files_read", "confirm_changes_cc246206", listed[-1]]
        assert listed[-4:] == mapped
        ran = [json.loads((await gate.call(name)).result)["tool"] for name in mapped]
        assert ran == ["files.read", "files_read", "confirm_changes", "x" * 99]

        odd = {"self": None, "arguments": [None], "a-b": 2**70}
        echoed = await gate.service.call("echo", odd, key="odd", wait=60)
        assert json.loads(echoed.result)["arguments"] == odd
        env = json.loads((await gate.call("env")).result)["arguments"]
        assert (env["GIVEN"], env["cwd"]) == ("yes", str(server.folder))
        assert "s3cret" not in env.values()

        refused = await gate.call("refuse")
        assert refused.status == "failed"
        assert "Not on a Sunday." in refused.result
        assert (await gate.call("garble")).status == "unknown"
        await gate.call("grow")
        assert "grown" in await names(tools)
        await gate.call("spawn")
        assert len(server.alive) == 3
    assert len(server.starts) == 1
    assert "NOISE" not in capfd.readouterr().out


async def test_a_call_that_gets_no_answer_is_unknown_and_is_never_sent_again(server):
    async with gate_for(server.tools(approval=False, timeout=2)) as gate:
        assert "did not answer in time" in (await gate.call("hang")).result
        died = await gate.call("die")
        assert died.status == "unknown"
        assert "was lost during the call" in died.result
        assert (await gate.call("pay", amount=1)).status == "done"
    assert server.calls == ["hang", "die", "pay"]
    assert len(server.starts) == 2


async def test_an_approved_call_waits_for_a_server_that_died_after_it_was_listed(server):
    async def crash():
        (server.folder / "broken").touch()
        os.kill(server.starts[0], signal.SIGKILL)

    async with gate_for(server.tools(), policy=before_start(crash)) as gate:
        paying = await gate.propose("pay", amount=5)
        await gate.approve(paying)
        await eventually(gate.starts_taken_back)
        await eventually(lambda: len(server.starts) > 2)
        assert (await gate.outcome(paying, 0)).open
        (server.folder / "broken").unlink()
        assert (await gate.outcome(paying)).status == "done"
    assert server.calls == ["pay"]


async def test_a_call_without_a_yes_is_not_run_and_not_unknown(server):
    async def crash():
        (server.folder / "broken").touch()
        os.kill(server.starts[0], signal.SIGKILL)

    async with gate_for(server.tools(approval=False), policy=before_start(crash)) as gate:
        paying = await gate.call("pay", amount=5)
    assert (paying.status, paying.result[:8], server.calls) == ("cancelled", "Not run:", [])


async def test_a_frozen_server_is_replaced_before_the_call_is_sent(server, monkeypatch):
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.5)
    async with gate_for(server.tools()) as gate:
        paying = await gate.propose("pay", amount=5)
        os.kill(server.starts[0], signal.SIGSTOP)
        await gate.approve(paying)
        assert (await gate.outcome(paying)).status == "done"
        assert not is_alive(server.starts[0])
    assert server.calls == ["pay"]


async def test_a_server_that_never_answers_holds_up_only_the_first_turn(server, monkeypatch):
    async def look() -> str:
        return "seen"

    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.3)
    (server.folder / "mute").touch()
    tools, model = server.tools(), ScriptedModel(call("look"), "Done.")
    async with Service(Agent(model, tools=[tools, look]), store="memory://") as service:
        events = [event async for event in service.run("Look.")]
        assert "seen" in [getattr(event, "content", None) for event in events]
        with pytest.raises(Unreachable):
            names(tools).send(None)  # It ends without ever waiting.
        await eventually(lambda: server.starts)
    assert len(server.starts) == 1


async def test_a_server_that_crashes_is_not_started_for_each_turn(server, monkeypatch, caplog):
    monkeypatch.setattr(link, "FIRST_PAUSE", 600)
    (server.folder / "broken").touch()
    async with gate_for(server.tools()) as gate:
        for _ in range(5):
            with pytest.raises(Unavailable):
                await gate.call("pay", amount=1)
    assert len(server.starts) == 1
    assert caplog.text.count("it exited") == 1
    assert "is unreachable" not in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"command": ["no-such-server", "s3cret"]}, "the command 'no-such-server' was not found"),
        ({"command": ["sh", "s3cret"], "cwd": "no-such-folder"}, "directory does not exist"),
    ],
)
async def test_a_command_that_cannot_start_is_named(options, words, caplog):
    async with gate_for(MCPTools(**options)) as gate:
        with pytest.raises(Unavailable):
            await gate.call("pay")
    assert words in caplog.text
    assert "s3cret" not in caplog.text


async def test_nothing_outlives_a_killed_service_and_its_pause_goes_on(server, sqlite_url):
    async def put(key, tool, **args):
        body = {"tool": tool, "args": args}
        return (await http.put(f"/calls/{key}", json=body)).json()

    async def status(key):
        return (await http.get(f"/calls/{key}")).json()["status"]

    async def has_status(key, wanted):
        return await status(key) == wanted

    app, env = "tests.mcp.toolset_app:service", {"RECORDS": server.folder}
    with Served(app, "--store", sqlite_url, env=env) as served:
        async with http_client(served.url) as http:
            http.headers["connection"] = "close"
            await put("paying", "pay", amount=5)
            await put("spawning", "spawn")
            await eventually(lambda: len(server.alive) == 3)
            await put("hanging", "hang")
            await eventually(lambda: "hang" in server.calls)
            served.process.kill()
            served.wait()
            await eventually(lambda: not server.alive)

            await asyncio.to_thread(served.start)
            await eventually(lambda: has_status("hanging", "unknown"))
            approval = (await put("paying", "pay", amount=5))["approvalId"]
            decided = await http.post(f"/approvals/{approval}/decision", json={"approved": True})
            assert decided.status_code == 200, decided.text
            await eventually(lambda: has_status("paying", "done"))
        await asyncio.to_thread(served.terminate)
    assert server.calls == ["spawn", "hang", "pay"]
