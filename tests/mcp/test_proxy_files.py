"""The proxy's files, as people's clients and editors write them, and what its rules match."""

import json
from pathlib import Path

import pytest

from agui_hitl.cli.proxy.files import read_rules, read_servers
from agui_hitl.cli.proxy.rules import Names, Rules
from agui_hitl.cli.proxy.toolsets import toolsets_for
from agui_hitl.cli.terminal import Unreadable

VS_CODE = r"""{
  // Secrets are in "the vault".
  "inputs": [{"type": "promptString", "id": "unused", "password": true}],
  "servers": {
    /* A remote one,
       and a local one. */
    "ledger": {"type": "http", "url": "https://example.com/mcp", },
    "files": {
      "command": "npx",
      "args": ["${userHome}/a", "/*", "*/ // ,]", "C:\\", 80, ],  // "x
      "env": {"DEBUG": true, "RATE": 0.5, "UNSET": null, "BOTH": "stated"},
      "envFile": ".env",
    },
  },
}"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mcp.json"


def read_one(file, **entry):
    file.write_text(json.dumps({"mcp": {"servers": {"a": entry}}}))
    [upstream] = read_servers(file)
    return upstream


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editors_file_is_read_with_its_comments_and_its_env_file(file, encoding):
    file.write_text(VS_CODE, encoding, newline="\r\n")
    Path(".env").write_text('TOKEN="a b"\r\nBOTH=filed\r\n', "utf-8-sig")
    ledger, files = read_servers(file)
    assert ledger.connection["url"] == "https://example.com/mcp"
    assert files.connection == {
        "command": ["npx", f"{Path.home()}/a", "/*", "*/ // ,]", "C:\\", "80"],
        "env": {"TOKEN": "a b", "BOTH": "stated", "DEBUG": "true", "RATE": "0.5"},
        "cwd": file.parent,
    }


def test_an_error_names_its_line_below_a_comment(file):
    file.write_text('/* a\nb */ {"deny": ["a"]\n"ask": []}')
    with pytest.raises(Unreadable, match="line 3 column 1"):
        read_rules(file)


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"url": "https://example.com/sse?key=a"}, "sse"),
        ({"url": "https://example.com/sse", "type": "http"}, "http"),
        ({"httpUrl": "https://example.com/sse"}, "http"),
        ({"serverUrl": "https://example.com/a", "transportType": "sse"}, "sse"),
        ({"url": "https://example.com/a", "transport": "sse"}, "sse"),
    ],
)
def test_the_transport_is_the_stated_one_or_else_the_urls(file, entry, transport):
    assert read_one(file, **entry).connection["transport"] == transport


@pytest.mark.parametrize(
    ("entry", "said"),
    [({"enabled": False}, "lists no server"), ({"envFile": "gone"}, "its envFile gone")],
)
def test_a_server_is_not_started_against_its_entry(file, entry, said):
    with pytest.raises(Unreadable, match=said):
        read_one(file, command="npx", **entry)


@pytest.mark.parametrize(
    ("pattern", "restricts", "allows"),
    [
        ("pay", True, True),
        ("acme/bank/p*", True, True),
        ("*/pay", True, True),
        ("bank_pay", True, False),
        ("bank_*", True, False),
        ("acme/*", False, False),
        ("other/pay", False, False),
    ],
)
def test_only_a_rule_that_restricts_goes_by_the_offered_name_too(pattern, restricts, allows):
    tool = Names("acme/bank", "pay", ["bank_pay"])
    assert Rules(["*"], ask=[pattern]).action(tool) == ("ask" if restricts else "allow")
    assert Rules(ask=["*"], deny=[pattern]).action(tool) == ("deny" if restricts else "ask")
    assert Rules([pattern]).action(tool) == ("allow" if allows else "ask")


def test_a_rule_holds_when_its_server_is_left_alone_and_loses_its_prefix(file):
    upstream = read_one(file, command="npx", excludeTools=["drop_*"])
    [toolset] = toolsets_for([upstream], Rules(["*"], ask=["a_pay"], deny=["a_wipe"]), 1)
    selection = toolset._selection
    assert list(filter(selection.includes, ["pay", "wipe", "drop_all", "read"])) == ["pay", "read"]
    assert [selection.approval(name).when for name in ("pay", "read")] == [True, False]


@pytest.mark.parametrize("pattern", ["", "a/"])
def test_a_denial_of_nothing_is_refused(pattern):
    with pytest.raises(ValueError, match="names no tool"):
        Rules(deny=[pattern]).check(["a"])


def test_a_rule_is_unused_only_if_no_server_can_have_its_tool():
    rules, tools = Rules(["pay", "a_pay"], deny=["a/py", "b/pay"]), [Names("a", "pay", ["a_pay"])]
    assert list(rules.unused(tools, unlisted=["b"])) == ["a/py"]
    assert list(rules.unused(tools, unlisted=[])) == ["a/py", "b/pay", "a_pay"]
