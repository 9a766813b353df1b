"""`agui-hitl proxy` as a process, in front of the real filesystem server."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from agui_hitl.cli import main
from tests.mcp.clients import HERE, connect
from tests.support.processes import ROOT
from tests.support.serving import eventually, http_client

FILESYSTEM = HERE / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
COMMAND = [sys.executable, "-m", "agui_hitl", "proxy"]
# Each time that this edit runs, the file gets one more mark.
MARK = {"edits": [{"oldText": "END", "newText": "x END"}]}


class Desk:
    """A person's machine: a folder that the agent works in, a servers file, and a home."""

    def __init__(self, folder):
        self.work, self.home = folder / "work", folder / "home"
        self.work.mkdir()
        self.ledger, self.servers, self.log = (
            self.work / "a.txt",
            folder / "mcp.json",
            folder / "log",
        )
        self.ledger.write_text("END")
        self.files = {"command": "node", "args": [str(FILESYSTEM), "${WORK}"]}
        self.list_servers(files=self.files)
        self.env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "WORK": str(self.work)}
        self.env |= {"HOME": str(self.home), "XDG_CONFIG_HOME": str(self.home)}
        self.processes = []

    def list_servers(self, **servers):
        self.servers.write_text(json.dumps({"mcpServers": servers}))

    def command(self, *options):
        return [*COMMAND, str(self.servers), "--hold", "0.05", *map(str, options)]

    def run(self, *arguments):
        return CliRunner().invoke(main, ["proxy", *map(str, arguments)], env=self.env)

    async def start(self, *options, port=0, cwd=None):
        """Gives the process, and its address."""
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            process = subprocess.Popen(
                self.command("--port", port, *options), env=self.env, cwd=cwd, **pipes
            )
        self.processes.append(process)

        def address():
            assert process.poll() is None, self.log.read_text()
            return re.search(r"at (\S+)/inbox", self.log.read_text())

        return process, (await eventually(address))[1]

    def mark(self, client, name="edit_file", times=1, **more):
        return client.at_once(times, name, path=str(self.ledger), **MARK, **more)

    @property
    def marks(self):
        return self.ledger.read_text().count("x")


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    for process in desk.processes:
        with process:
            process.kill()


async def approve(reply, key, url=None):
    async with http_client(url or reply.link.partition("/inbox")[0]) as http:
        headers = {"authorization": f"Bearer {key}"} if key else {}
        path = f"/approvals/{reply.approval_id}/decision"
        return (await http.post(path, json={"approved": True}, headers=headers)).status_code


async def ended(make_call):
    async def reply():
        [found] = await make_call()
        return found if found.status not in ("pending", "running") else None

    return await eventually(reply)


async def servers_of(process):
    def children():
        found = psutil.Process(process.pid).children(recursive=True)
        return found if any(each.name() == "node" for each in found) else None

    return await eventually(children)


def have_ended(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return eventually(lambda: not any(map(is_alive, processes)))


@pytest.mark.parametrize("kind", ["python", "sdk-1"])
async def test_over_stdio_a_pending_call_outlasts_its_client(desk, kind):
    key = desk.run("--new-key").stdout.strip()
    rules = "--allow", "*_file", "--ask", "edit_*", "--ask", "files/write_*", "--deny", "move_*"
    server = {"command": desk.command("--port", 0, *rules), "env": desk.env}
    async with connect(kind, **server) as client:
        assert "move_file" not in await client.tools()
        moving = await client.call("move_file", source=str(desk.ledger), destination="b")
        assert moving.is_error
        read = await client.call("read_text_file", path=str(desk.ledger))
        assert (read.text, read.structured) == ("END", {"content": "END"})
        [approval_id] = {each.approval_id for each in await desk.mark(client, times=10)}
    async with connect(kind, **server) as client:
        [pending] = await desk.mark(client)
        assert (pending.status, pending.approval_id, desk.marks) == ("pending", approval_id, 0)
        assert await approve(pending, key) == 200
        assert "+x END" in (await ended(lambda: desk.mark(client))).text
        assert (await client.call("read_text_file", path=str(desk.ledger))).text == "x END"
    assert desk.marks == 1


async def test_over_http_concurrent_retries_and_kill_9_give_one_effect(desk):
    process, url = await desk.start("--http")
    [key] = await eventually(
        lambda: re.findall(r"away from the agent: (\S+)", desk.log.read_text())
    )
    async with connect(url=f"{url}/mcp") as python, connect("client-2", url=f"{url}/mcp") as node:

        async def twenty():
            batches = await asyncio.gather(*(desk.mark(each, times=10) for each in (python, node)))
            return [reply for batch in batches for reply in batch]

        replies = await twenty()
        for step in ("pending", "done"):
            servers = await servers_of(process)
            process.kill()
            await have_ended(servers)
            process, _ = await desk.start("--http", port=url.rpartition(":")[2])
            replies += await twenty()
            assert replies[-1].status == step
            assert await approve(replies[0], key) == 200
            await ended(lambda: desk.mark(python))
    assert len({each.approval_id for each in replies}) == desk.marks == 1
    assert key not in desk.log.read_text()


async def test_the_agent_cannot_reach_the_inboxs_routes(desk):
    old_key = desk.run("--new-key").stdout.strip()
    _, url = await desk.start("--http")
    async with connect(url=f"{url}/mcp") as client, http_client(url) as http:
        [pending] = await desk.mark(client)
        key = desk.run("--new-key").stdout.strip()
        stored = [path.read_bytes() for path in desk.home.rglob("*") if path.is_file()]
        assert not any(key.encode() in each for each in [*stored, pending.text.encode()])
        key_hash = next(desk.home.rglob("*.sha256")).read_text()
        for guess in (None, old_key, key_hash, pending.approval_id):
            assert await approve(pending, guess) == 401

        for path, methods in (await http.get("/openapi.json")).json()["paths"].items():
            for method in methods if not path.startswith("/health") else ():
                # The last part of a path can be any text, and so pose as the open route.
                response = await http.request(method, re.sub(r"\{\w+\}", "mcp", path), json={})
                assert response.status_code == 401, path
        for headers in ({"origin": "http://example.com"}, {"host": "example.com"}):
            assert (await http.post("/mcp", json={}, headers=headers)).status_code == 403
        assert desk.marks == 0
        assert await approve(pending, key) == 200


async def test_a_proxy_in_another_folder_cannot_run_a_call(desk, tmp_path):
    desk.list_servers(files={"command": "node", "args": [str(FILESYSTEM), "."]})
    key = desk.run("--new-key").stdout.strip()
    _, url = await desk.start("--http", cwd=desk.work)
    _, other_url = await desk.start("--http", cwd=tmp_path)
    async with connect(url=f"{url}/mcp") as client:
        pending = await client.call("write_file", path="new.txt", content="a")
        assert await approve(pending, key, other_url) == 503
        assert await approve(pending, key) == 200
        await eventually((desk.work / "new.txt").exists)
    assert not (tmp_path / "new.txt").exists()


async def test_with_api_keys_each_agent_signs_in(desk, tmp_path):
    holders = {name: {"id": name, "roles": ["operator"]} for name in ("bot", "person")}
    (tmp_path / "keys.json").write_text(json.dumps(holders))
    _, url = await desk.start("--http", "--api-keys-file", tmp_path / "keys.json")
    async with http_client(url) as http:
        assert (await http.post("/mcp", json={})).status_code == 401
    async with connect(url=f"{url}/mcp", headers={"authorization": "Bearer bot"}) as client:
        [pending] = await desk.mark(client)
        assert [await approve(pending, name) for name in holders] == [403, 200]


async def test_several_servers_keep_their_rules_and_a_late_one_is_announced(desk, tmp_path):
    late = tmp_path / "late.mjs"
    desk.list_servers(
        files=desk.files | {"disabledTools": ["write_file"], "excludeTools": ["search_files"]},
        late={"command": "node", "args": [str(late), "${WORK}"], "includeTools": ["edit_file"]},
        off=desk.files | {"disabled": True},
        gate={"command": "agui-hitl", "args": ["proxy", "mcp.json"]},
    )
    (tmp_path / "rules.json").write_text('{"allow": ["*"], "ask": ["files_edit_file", "eidt"]}')
    changed = asyncio.Event()

    async def on_message(message):
        changed.set()

    command = desk.command("--port", 0, "--rules", tmp_path / "rules.json", "--deny", "move_*")
    server = {"command": command, "env": desk.env, "message_handler": on_message}
    async with connect("python-legacy", errlog=(log := desk.log.open("w")), **server) as client:
        log.close()
        early = set(await client.tools())
        assert {name.partition("_")[0] for name in early} == {"files"}
        assert not early & {"files_write_file", "files_search_files", "files_move_file"}
        late.write_text(f"import {json.dumps(FILESYSTEM.as_uri())};")
        await changed.wait()
        assert set(await client.tools()) - early == {"late_edit_file"}
        assert (await desk.mark(client, "files_edit_file"))[0].status == "pending"
        assert (await desk.mark(client, "late_edit_file"))[0].status == "done"
    assert "The MCP server 'late' cannot be used" in desk.log.read_text()
    assert re.findall("The rule (.*) matches no tool", desk.log.read_text()) == ["'eidt'"]


@pytest.mark.parametrize("ending", ["input", signal.SIGTERM, signal.SIGINT])
async def test_it_ends_with_its_servers_and_writes_nothing_else_to_its_output(desk, ending):
    process, url = await desk.start()
    async with http_client(url) as http:
        assert (await http.post("/mcp", json={})).status_code == 404
    servers = await servers_of(process)
    process.stdin.close() if ending == "input" else process.send_signal(ending)
    await have_ended([psutil.Process(process.pid), *servers])
    assert process.stdout.read() == b""
    assert "Traceback" not in desk.log.read_text()


@pytest.mark.parametrize(
    ("servers", "options", "said"),
    [
        ("{", (), "is not valid JSON"),
        ("[]", (), "Expected `object`"),
        ('{"mcpservers": {}}', (), "lists no server"),
        ('{"servers": {"a": {}, "a": {}}}', (), "'a' is given twice"),
        ('{"servers": {"a": {}}}', (), "server 'a': give it either a command or a url"),
        ('{"servers": {"a": {"command": "b", "args": "c"}}}', (), "$.args"),
        ('{"servers": {"a": {"command": "${input:b}"}}}', (), "${input:b}, which is not in"),
        ('{"servers": {"a": {"url": "ftp://b"}}}', (), "Server 'a'"),
        (None, ("--deny", "flies/move_*"), "'flies/move_*' names none of: files"),
        (None, ("--rules", "missing.json"), "Cannot read missing.json"),
        (None, ("--host", "0.0.0.0"), "set up API keys"),
        (None, ("--port", 0, "--store", "nonsense"), "store"),
    ],
)
def test_bad_input_is_named(desk, servers, options, said):
    if servers:
        desk.servers.write_text(servers, "utf-8-sig")
    result = desk.run(desk.servers, *options)
    assert result.exit_code in (1, 2)
    assert said in result.stderr
