"""Odd requests with real ids and callers, which get further than those made from the schema."""

import asyncio
import json
import logging
from urllib.parse import quote, urlencode
from uuid import uuid4

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from agui_hitl import Caller
from agui_hitl.cli import main
from tests.limits.fuzzing import ODD_TEXT, as_bytes, damaged, examples, garbled, joined, one_of
from tests.limits.office import bearer, is_refused, office, pending
from tests.notify.slack_app import slack_at
from tests.notify.workspace import Workspace, signed

OPERATOR = bearer("operator", "operator", "finance")
CALL = {"tool": "pay", "args": {"amount": 1, "memo": "rent"}, "note": "Due.", "agent": "default"}
CHANGES = {
    "decision": [
        {"approved": True, "revision": 0, "reason": "Fine.", "context": {"a": 1}},
        {"approved": True, "editedArgs": {"amount": 2, "memo": "less"}, "remember": False},
        {"approved": False, "reason": "No.", "answer": None},
    ],
    "reassign": [{"roles": ["audit"], "users": ["a", "b"], "rule": 0, "reason": "Away."}],
    "cancel": [{"reason": "Not needed."}],
}
ORDER = "01700000000000000-abcdef"
TIMES = ("2026-01-01", "2026-01-01T10:00:00+02:00", "0001-01-01T00:00+23:59", "9999-12-31T23:59-23")
NAMES = dict.fromkeys(("threadId", "toolName"), ("pay",))
LISTS = {
    "/approvals": NAMES
    | {"q": ("rent", "1,250.00 €", "東京 ß"), "agent": ("default",), "requestedBy": ("requester",)}
    | {"status": ("pending",), "sort": ("decidedAt", "expiresAt"), "canDecide": ("true",)}
    | {"cursor": (ORDER, f"expiresAt-1{'9' * 15}-{ORDER}", f"decidedAt-0{ORDER}"), "limit": ("1",)},
    "/audit": NAMES
    | {"since": TIMES, "until": TIMES, "actor": ("requester",), "type": ("vote",)}
    | {"cursor": ("1", "1-1", str(2**63), f"{2**64}-0")},
    "/audit/export": NAMES | {"since": TIMES, "until": TIMES, "format": ("csv",)},
    "/threads": {"cursor": (ORDER,), "includeArchived": ("true",), "agent": ("default",)},
    "/calls/none": {"wait": ("0.001", "nan", "inf", "-0", "50.1")},
}
COMMANDS = [
    ["calls", "make", "key", "pay", "--args", '{"amount":1}', "--note", "a", "--agent", "default"],
    ["calls", "show", "key"],
    ["approvals", "list", "--search", "a", "--thread", "a", "--limit", "1"],
    ["approvals", "reassign", "id", "--role", "a", "--rule", "0", "--reason", "a"],
    ["audit", "--since", "2026-01-01", "--actor", "a", "--type", "vote", "--format", "csv"],
    ["threads", "rename", "id", "name"],
]
RPC = [
    {"method": "tools/call", "params": {"name": "pay", "arguments": {"amount": 1}}},
    {"method": "tools/call", "params": {"name": "pay", "arguments": {"repeat_of": "a"}}},
    {"method": "tools/list", "params": {"cursor": "a", "_meta": {"progressToken": 1}}},
    {
        "method": "initialize",
        "params": {"protocolVersion": "2025-06-18", "capabilities": {}}
        | {"clientInfo": {"name": "tests", "version": "1"}},
    },
]


@pytest.fixture
async def http(request, caplog):
    kind = getattr(request, "param", "sqlite")
    async with office(request.getfixturevalue(f"{kind}_url"), mcp=True) as http:
        yield http
    ours = [each for each in caplog.get_records("call") if not each.name.startswith("mcp")]
    assert [each.getMessage() for each in ours if each.levelno >= logging.ERROR] == []


on_each_store = pytest.mark.parametrize("http", ["sqlite", "redis", "postgres"], indirect=True)


def in_a_path(text):
    return quote(as_bytes(text), safe="").replace(".", "%2E")


async def audit_end(http):
    return await http.service.approvals.position()


@examples(30)
@given(key=st.none() | ODD_TEXT | joined(*"a/.%?#\0é "), body=st.just(CALL) | damaged(CALL))
async def test_a_keyed_call_is_refused_without_a_trace_or_is_made_once(http, key, body):
    # Each example has its own caller, and so its own keys.
    path, who = f"/calls/{in_a_path('key' if key is None else key)}", bearer(uuid4().hex)
    before = await audit_end(http)
    made = await http.put(path, content=json.dumps(body), headers=who)
    found = await http.get(path, headers=who)
    if is_refused(made):
        assert is_refused(found)
        assert await audit_end(http) == before
    else:
        again = await http.put(path, content=json.dumps(body), headers=who)
        assert made.json() == found.json() == again.json()
        assert made.json()["key"] == ("key" if key is None else key)


@examples(30)
@given(data=st.data(), action=one_of("decision", "decision", "reassign", "reassign", "cancel"))
async def test_a_refused_change_leaves_the_approval_as_it_was(http, data, action):
    path = f"/approvals/{await pending(http, uuid4().hex)}"
    before, body = (await http.get(path)).json(), data.draw(damaged(*CHANGES[action]))
    changed = await http.post(f"{path}/{action}", content=json.dumps(body), headers=OPERATOR)
    after = (await http.get(path)).json()
    if is_refused(changed):
        assert after == before
    else:
        assert after["status"] == changed.json()["status"] != "approved"


@on_each_store
@examples(30)
@given(data=st.data(), path=one_of("/approvals", *LISTS), is_operator=st.booleans())
async def test_an_odd_query_is_refused_or_gives_only_what_matches(http, data, path, is_operator):
    await pending(http, "listed")
    names = data.draw(st.lists(one_of(*LISTS[path]), min_size=1, max_size=3))
    query = {n: data.draw(one_of(*LISTS[path][n]) | garbled(*LISTS[path][n])) for n in names}
    written = urlencode({name: as_bytes(value) for name, value in query.items()})
    response = await http.get(f"{path}?{written}", headers=OPERATOR if is_operator else {})
    if is_refused(response):
        assert response.status_code == 404 or any(name in response.text for name in names)
    elif path in ("/approvals", "/audit"):
        for name in query.keys() & {"threadId", "toolName", "requestedBy", "actor", "agent"}:
            assert {item[name] for item in response.json()["items"]} <= {query[name]}


@on_each_store
@examples(8)
@given(memo=st.lists(ODD_TEXT | st.text(max_size=8), min_size=1, max_size=3))
async def test_any_text_is_stored_and_found_by_its_own_words(http, memo):
    who, text = bearer(uuid4().hex), " ".join(memo)
    body = {"tool": "pay", "args": {"amount": 1, "memo": text}}
    made = (await http.put("/calls/key", content=json.dumps(body), headers=who)).json()
    assert made["args"]["memo"] == text.replace("\ud83d", "\ufffd")
    for word in made["args"]["memo"].split():
        if len(word) <= 200 and any(map(str.isalnum, word)):
            found = await http.get("/approvals", params={"q": word}, headers=who)
            assert [each["id"] for each in found.json()["items"]] == [made["approvalId"]], word


@examples(20)
@given(body=damaged({"name": "Rent", "archived": True, "agentId": "default"}))
async def test_a_thread_is_renamed_or_stays_as_it_was(http, body):
    await http.post("/threads/import", json={"threadId": "named", "messages": []})
    before = (await http.get("/threads/named/export")).json()
    changed = await http.patch("/threads/named", content=json.dumps(body))
    after = (await http.get("/threads/named/export")).json()
    if is_refused(changed):
        assert after == before
    elif body.get("name") is not None:
        assert after.get("name", "").split() == body["name"].replace("\ud83d", "\ufffd").split()


@examples(10)
@given(body=damaged({"userId": "nobody"}))
async def test_an_odd_erasure_reaches_nobody_else(http, body):
    approval = await pending(http, "kept")
    erased = await http.post("/erasures", content=json.dumps(body), headers=OPERATOR)
    assert is_refused(erased) or erased.json() == {"threads": 0, "auditEntries": 0}
    assert (await http.get(f"/approvals/{approval}")).json()["requestedBy"] == "requester"


@examples(30)
@given(message=damaged(*({"jsonrpc": "2.0", "id": 1} | each for each in RPC)))
async def test_an_odd_mcp_message_gets_an_answer_that_is_no_failure_of_ours(http, message):
    headers = {"accept": "application/json", "content-type": "application/json"}
    response = await http.post("/mcp", content=json.dumps(message), headers=headers)
    assert response.status_code in (200, 202, 400, 422)
    if response.status_code == 200:
        answer = response.json()
        assert answer["id"] == message["id"] or "\ud83d" in message["id"]
        assert answer.get("error", {}).get("code") != -32603
        assert "The server failed" not in response.text


@examples(20)
@given(words=damaged(*COMMANDS).filter(lambda words: isinstance(words, list)))
async def test_an_odd_command_line_gives_an_error_and_no_traceback(http, words):
    env = {"AGUI_HITL_URL": str(http.base_url), "AGUI_HITL_TOKEN": OPERATOR["authorization"][7:]}
    # An operating system passes neither NUL nor half an emoji, but it passes any other byte.
    words = [str(word).replace("\0", "").replace("\ud83d", "\udcff") for word in words]
    ran = await asyncio.to_thread(CliRunner().invoke, main, words, None, env, False)
    assert ran.exit_code in (0, 4) or "Error: " in ran.stderr or "Usage: " in ran.output


@pytest.fixture
async def slack(sqlite_url):
    async with Workspace().listening() as slack:
        channel = slack_at(slack.url, channel=lambda _: None, caller=lambda *_: Caller("nobody"))
        settings = {"channels": [channel], "public_url": "https://agents.example"}
        async with office(sqlite_url, **settings) as slack.http:
            slack.approval = await pending(slack.http, "clicked")
            yield slack


@examples(30)
@given(data=st.data())
async def test_an_odd_click_decides_nothing(slack, data):
    # It has no `response_url`, so that no odd address is ever posted to.
    action = {"action_id": "reject", "value": f"slack {slack.approval} 0"}
    click = {"type": "block_actions", "user": {"id": "U0", "team_id": "T0"}, "actions": [action]}
    click |= {"team": {"id": "T0"}, "channel": {"id": "C0FINANCE"}}
    form = urlencode({"payload": json.dumps(data.draw(st.just(click) | damaged(click)))})
    body = as_bytes(data.draw(st.just(form) | garbled(form)))
    headers = signed(body)
    if name := data.draw(one_of(None, None, "x-slack-request-timestamp", "x-slack-signature")):
        odd = data.draw(one_of("x", "-1", "1e9", "9" * 20, "v0=é", "²", "1_0"))
        headers[name] = odd.encode("latin-1")
    response = await slack.http.post("/slack/actions", content=body, headers=headers)
    # Under load, a click may miss Slack's deadline.
    if response.status_code != 503:
        is_refused(response)
        assert response.status_code == 401 or not name
    assert (await slack.http.get(f"/approvals/{slack.approval}")).json()["status"] == "pending"
