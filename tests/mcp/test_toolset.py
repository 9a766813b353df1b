"""`MCPTools` with the real filesystem and everything servers, and what it is given."""

import base64
import os
import re
import subprocess
import sys

import mcp_types as types
import pytest
from pydantic import TypeAdapter

from agui_hitl import Agent, Approval, Service, ToolOutput
from agui_hitl.errors import InvalidInput
from agui_hitl.mcp import MCPTools
from agui_hitl.mcp.content import from_mcp, to_mcp
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.tools.output import read_output
from tests.mcp.toolset_support import HERE, gate_for
from tests.support.chat import Chat
from tests.support.serving import serving

pytestmark = pytest.mark.programs
BIN = HERE / "node_modules/.bin"


def filesystem(folder, **options):
    return MCPTools(command=[BIN / "mcp-server-filesystem", folder], **options)


async def test_a_file_is_written_only_after_a_yes_and_as_it_was_edited(
    tmp_path, sqlite_url, caplog
):
    path = tmp_path / "note.txt"
    tools = filesystem(tmp_path, sensitive=["content", "contnet"])
    async with gate_for(tools, store=sqlite_url) as gate:
        for wrong in ({"path": str(path)}, {"path": str(path), "content": "a", "mode": "x"}):
            with pytest.raises(InvalidInput, match=r"content|mode"):
                await gate.call("write_file", **wrong)
        # The server calls this one read-only.
        await gate.propose("list_allowed_directories")
        writing = await gate.propose("write_file", path=str(path), content="draft")
        trail = repr(await gate.service.audit.list())
        assert ("note.txt" in trail, "draft" in trail) == (True, False)
    assert re.findall(r"no parameter '(\w+)'", caplog.text) == ["contnet"]

    # Another object finds the call again, after a restart.
    rules = {"read_*": False, "write_*": Approval(description="Write {path}")}
    async with gate_for(filesystem(tmp_path, approval=rules), store=sqlite_url) as gate:
        with pytest.raises(InvalidInput, match="content"):
            await gate.approve(writing, edited_args={"path": str(path), "content": 5})
        missing = await gate.call("read_text_file", path=str(path))
        assert (missing.status, missing.result[:6]) == ("failed", "ENOENT")
        await gate.approve(writing, edited_args={"path": str(path), "content": "final"})
        assert (await gate.outcome(writing)).status == "done"
        assert path.read_text() == "final"
        read = await gate.call("read_text_file", path=str(path))
        assert (read.result, read.structured) == ("final", {"content": "final"})
        await gate.propose("create_directory", path=str(tmp_path / "unmatched"))


async def test_a_chat_gets_images_and_data_from_two_servers(tmp_path):
    everything = MCPTools(
        command=[BIN / "mcp-server-everything"],
        prefix="demo_",
        include=["get-tiny-*", "get-structured-*"],
        approval=lambda args, caller: "location" in args,
    )
    weather = call("demo_get-structured-content", location="Chicago")
    model = ScriptedModel([call("demo_get-tiny-image"), weather], "Done.", "Replayed.")
    agent = Agent(model, tools=[everything, filesystem(tmp_path, include=["write_file"])])
    async with serving(Service(agent, store="memory://")) as http:
        chat = Chat(http, "interrupt")
        await chat.say("Show me.")
        assert len(chat.cards) == 1
        await chat.approve()
        copy = Chat(http, "interrupt")
        copy.messages = chat.messages
        assert (await copy.say("And again?")).text == "Replayed."
    offered = [tool.name for tool in model.requests[0].tools]
    assert sorted(offered) == ["demo_get-structured-content", "demo_get-tiny-image", "write_file"]
    image, data = chat.results
    assert [part["type"] for part in image["content"]] == ["text", "image", "text"]
    assert base64.b64decode(image["content"][1]["source"]["value"]).startswith(b"\x89PNG")
    assert "temperature" in data["metadata"]["structured"]


def test_every_kind_of_block_comes_back_as_it_was():
    noted = {"annotations": {"audience": ["user"], "priority": 0.5}, "_meta": {"a": 1}}
    blocks = TypeAdapter(list[types.ContentBlock]).validate_python(
        [
            {"type": "text", "text": "plain"},
            {"type": "text", "text": "noted", **noted},
            {"type": "image", "data": "aGk=", "mimeType": "image/png", **noted},
            {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "a:1", "text": "words"}},
            {"type": "resource", "resource": {"uri": "a:2", "blob": "aGk="}},
            {
                "type": "resource",
                "resource": {"uri": "a:3", "blob": "aGk=", "mimeType": "image/gif"},
            },
            {"type": "resource_link", "uri": "https://a.example/4", "name": "four", "size": 4},
        ]
    )
    stored, _, _ = read_output(ToolOutput(from_mcp(blocks)))
    kinds = "text text image audio text document image text"
    assert [part["type"] for part in stored] == kinds.split()
    assert to_mcp(stored) == blocks
    for few in ([], *([block] for block in blocks)):
        assert to_mcp(from_mcp(few)) == few
    assert from_mcp(blocks[:1]) == "plain"


def test_the_parts_of_any_tool_become_blocks():
    inline = {"type": "data", "value": "aGk=", "mimeType": "application/pdf"}
    parts = [
        {"type": "text", "text": "a", "metadata": {"mcp": {"type": "resource"}}},
        {"type": "document", "source": inline},
        {"type": "image", "source": {"type": "url", "value": "https://a.example/b.png"}},
        {"type": "image", "source": {"type": "file", "value": "file-1"}},
    ]
    assert [block.type for block in to_mcp(parts)] == ["text", "resource", "resource_link", "text"]


@pytest.mark.parametrize(
    ("value", "kind"), [("aGk", "image"), ("aG\nk=\n", "image"), ("data:image/png,aGk=", "text")]
)
def test_data_that_a_client_would_refuse_is_left_out(value, kind):
    source = {"type": "data", "value": value, "mimeType": "image/png"}
    assert [block.type for block in to_mcp([{"type": "image", "source": source}])] == [kind]


def test_the_default_name_tells_servers_apart_and_is_the_same_in_another_process():
    url = "https://a.example/s3cret"
    made = [
        MCPTools(command=["db", "s3cret"]),
        MCPTools(command=["db", "other"]),
        MCPTools(command=["db", "s3cret"], env={"URL": "live"}),
        MCPTools(command=["db", "s3cret"], env={"URL": "test"}),
        MCPTools(command=["db", "s3cret"], cwd="other"),
        MCPTools(command=["db", "s3cret"], prefix="a_"),
        MCPTools(command=["db", "s3cret"], include=["a"]),
        MCPTools(url=url, headers={"Authorization": "s3cret"}),
        MCPTools(url=url, headers={"Authorization": "other"}),
        MCPTools(url=url, headers=lambda caller: {}),
    ]
    names = list(Agent(tools=made).toolsets)
    assert len(names) == len(made)
    assert "s3cret" not in repr([names, [vars(each) for each in made]])
    program = "from agui_hitl.mcp import *; print(MCPTools(command=['db', 's3cret']).name)"
    assert python(program).stdout.strip() == names[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a command"),
        ({"command": ["a"], "url": "http://a.example"}, "either a command"),
        ({"command": ["a"], "headers": {}}, "either a command"),
        ({"command": "npx a"}, "list of words"),
        ({"command": ["a"], "env": {"PORT": 1}}, "'PORT' is int"),
        ({"url": "a.example/s3cret"}, "begins with http"),
        ({"url": "http://a.example", "transport": "ws"}, "transport takes"),
        ({"url": "http://a.example", "headers": {"Key": "s3cret\n"}}, "Key has a line break"),
        ({"url": "http://a.example", "headers": lambda: {"Key": "a"}}, "caller"),
        ({"command": ["a"], "prefix": "a."}, "prefix takes"),
        ({"command": ["a"], "include": "read_*"}, "not one string"),
        ({"command": ["a"], "approval": {"a": None}}, "approval takes"),
        ({"command": ["a"], "approval": ["a"]}, "approval takes"),
        ({"command": ["a"], "sensitive": "iban"}, "not one string"),
        ({"command": ["a"], "timeout": 0}, "timeout takes"),
        ({"command": ["a"], "name": ""}, "cannot name"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message) as raised:
        MCPTools(**options)
    assert "s3cret" not in str(raised.value)


def python(program):
    env = {**os.environ, "PYTHONPATH": str(HERE.parents[1])}
    return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)


def test_without_the_extra_nothing_is_imported_and_the_error_names_it():
    ran = python(
        "import sys, agui_hitl, agui_hitl.cli\n"
        "agui_hitl.Service(agui_hitl.Agent(), store='memory://').router\n"
        "print([name for name in sys.modules if name.startswith(('mcp', 'agui_hitl.mcp'))])\n"
        "sys.modules['mcp'] = None\n"
        "import agui_hitl.mcp\n"
    )
    assert ran.stdout == "[]\n"
    assert "pip install 'agui-hitl[mcp]'" in ran.stderr
