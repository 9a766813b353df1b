"""The client gives what the service gives in process: signatures, values and errors."""

import inspect
from contextlib import aclosing
from datetime import timedelta
from decimal import Decimal
from operator import attrgetter

import pytest
from pydantic import SecretStr

from agui_hitl import Error
from agui_hitl.client import AsyncClient, Client
from agui_hitl.errors import NotFound
from tests.client.bank import CLERK, OPERATOR, PROGRAM, service
from tests.support.serving import eventually

KEYS = [
    *("a/b", "/a", "a/", "a//b", ".", "..", "../approvals", "a/../b", "a", "a\n", "a\r\nb: c"),
    *("%", "%2F", "%252F", "a?wait=9", "a#b", " a ", "a+b", "a;b\\", "\x00", "é", "e\u0301"),
    "🙂" * 1000,
]


def parameters(method):
    found = inspect.signature(method).parameters.values()
    return [(each.name, each.kind, each.default) for each in found if each.name != "caller"]


@pytest.mark.parametrize("kind", [AsyncClient, Client])
def test_each_method_takes_what_the_services_does(kind):
    client = kind("http://127.0.0.1:1")
    names = [
        f"{part}.{name}"
        for part in ("calls", "approvals")
        for name in dir(getattr(service, part))
        if not name.startswith("_") and name != "wait"
    ]
    assert "approvals.watch" in names
    for method in map(attrgetter, ["call", *names]):
        assert parameters(method(client)) == parameters(method(service)), method


async def test_a_call_is_edited_and_every_digit_arrives(bank):
    args = {"amount": Decimal("12345678901234567.890")}
    call = await bank.program.call("pay", args, key="k", note="Urgent.", agent="branch")
    assert (call.status, call.args["amount"]) == ("pending", "12345678901234567.890")
    assert call == await bank.service.call("pay", args, key="k", agent="branch", caller=PROGRAM)

    approval = await bank.clerk.approvals.get(call.approval_id)
    assert approval == await bank.service.approvals.get(call.approval_id, caller=CLERK)
    assert (approval.note, approval.agent) == ("Urgent.", "branch")
    edit = {"amount": Decimal("0.123456789012345678")}
    await bank.clerk.approvals.decide(approval.id, approved=True, edited_args=edit, revision=0)
    ended = await bank.program.calls.get("k", wait=timedelta(minutes=1))
    assert (ended.status, ended.result) == ("done", "paid 0.123456789012345678")
    assert ended == await bank.service.calls.get("k", caller=PROGRAM)


async def test_any_key_arrives_as_it_is(bank):
    for number, key in enumerate(KEYS):
        call = await bank.program.call("pay", {"amount": number}, key=key)
        assert call.key == key
        assert call == await bank.service.calls.get(key, caller=PROGRAM)
        assert call == await bank.program.calls.get(key)
        assert (await bank.program.calls.withdraw(key)).status == "cancelled"


async def test_each_refusal_is_the_one_in_process(bank):
    waiting = (await bank.program.call("pay", {"amount": 1}, key="taken")).approval_id
    edited = (await bank.program.call("wire", {"amount": 1}, key="edited")).approval_id
    await bank.operator.approvals.decide(edited, approved=True, edited_args={"amount": 2})
    await bank.program.call("lose", {}, key="ran", wait=60)
    one = {"amount": 1}
    mistakes = [
        (PROGRAM, "call", ["pay", {"amount": 2}], {"key": "taken"}),
        (PROGRAM, "call", ["absent", {}], {"key": "k"}),
        (PROGRAM, "call", ["pay", {"amount": "all"}], {"key": "k", "wait": 60}),
        (PROGRAM, "call", ["pay", [1]], {"key": "k"}),
        (PROGRAM, "call", ["pay", {"amount": object()}], {"key": "k"}),
        (PROGRAM, "call", ["pay", {"amount": 1, "memo": SecretStr("x")}], {"key": "k"}),
        (PROGRAM, "call", ["pay", one], {"key": "k", "agent": "absent"}),
        *((PROGRAM, "call", ["pay", one], {"key": key}) for key in ("", "k" * 10**5, "\ud800", 7)),
        *((PROGRAM, "call", ["pay", one], {"key": "k", "wait": w}) for w in (-1, float("nan"))),
        *((PROGRAM, "call", ["pay", one], {"key": "k", "note": n}) for n in ("n" * 2001, object())),
        (PROGRAM, "calls.get", ["absent"], {"wait": 60}),
        (PROGRAM, "calls.withdraw", ["ran"], {}),
        (CLERK, "calls.get", ["taken"], {}),
        (PROGRAM, "approvals.decide", [waiting], {"approved": True}),
        (CLERK, "approvals.decide", [waiting], {}),
        (CLERK, "approvals.decide", [waiting], {"approved": "yes"}),
        (CLERK, "approvals.decide", [waiting], {"approved": True, "edited_args": {}}),
        (CLERK, "approvals.decide", [edited], {"approved": True, "revision": 0}),
        (CLERK, "approvals.cancel", [waiting], {}),
        (OPERATOR, "approvals.reassign", [waiting], {"roles": "finance"}),
        (OPERATOR, "approvals.resolve", [waiting], {"status": "fine", "result": ""}),
        (CLERK, "approvals.list", [], {"status": "open"}),
        (CLERK, "approvals.list", [], {"limit": 0}),
        (CLERK, "approvals.list", [], {"sort": "amount"}),
        *((CLERK, "approvals.get", [id], {}) for id in ("", "..", "stream", f"{waiting}/grant")),
    ]
    clients = {PROGRAM.id: bank.program, CLERK.id: bank.clerk, OPERATOR.id: bank.operator}
    for caller, name, args, options in mistakes:
        with pytest.raises(Error) as here:
            await attrgetter(name)(bank.service)(*args, **options, caller=caller)
        with pytest.raises(Error) as there:
            await attrgetter(name)(clients[caller.id])(*args, **options)
        assert (there.type, there.value.code) == (here.type, here.value.code), (name, there.value)
    assert (await bank.program.calls.get("taken")).status == "pending"
    with pytest.raises(NotFound):
        await bank.program.calls.get("k")


async def test_pages_and_an_operators_verbs(bank):
    approvals = bank.operator.approvals
    ids = [(await bank.program.call("pay", {"amount": 1}, key=key)).approval_id for key in "abc"]
    first = await approvals.list(status="pending", limit=2)
    assert first == await bank.service.approvals.list(status="pending", limit=2, caller=OPERATOR)
    last = await approvals.list(status="pending", limit=2, cursor=first.next)
    assert sorted(each.id for each in first.items + last.items) == sorted(ids)
    assert last.next is None

    reassigned = await approvals.reassign(ids[0], roles={"board"}, users=["owner"])
    assert (reassigned.approver_roles, reassigned.approver_users) == (["board"], ["owner"])
    assert (await approvals.cancel(ids[1], reason="Twice.")).reason == "Twice."
    lost = await bank.program.call("lose", {}, key="lost", wait=60)
    resolved = await approvals.resolve(lost.approval_id, status="done", result="It arrived.")
    assert (lost.status, resolved.outcome.status) == ("unknown", "done")


async def test_each_filter_reaches_the_service(bank):
    await bank.program.call("pay", {"amount": 1, "memo": "R&D + Zürich"}, key="a")
    await bank.program.call("pay", {"amount": 2}, key="b", agent="branch")
    await bank.clerk.call("wire", {"amount": 3}, key="c")
    for total, query in [
        (1, {"q": "r&d ZÜRICH"}),
        (2, {"tool_name": "pay", "limit": 1}),
        (1, {"agent": "branch"}),
        (1, {"requested_by": CLERK.id}),
        (2, {"can_decide": True}),
        (3, {"sort": "expiresAt"}),
        (0, {"status": "granted"}),
    ]:
        page = await bank.clerk.approvals.list(**query)
        assert page == await bank.service.approvals.list(**query, caller=CLERK)
        assert (page.total, page.total_is_exact) == (total, True), query


async def test_a_chats_approvals_are_watched_read_and_decided(bank):
    approvals = bank.program.approvals
    start = await approvals.position()
    for text in ("ask", "mail"):
        async for _ in bank.service.run(text, thread_id=text, caller=PROGRAM):
            pass
    [question] = (await approvals.list(thread_id="ask")).items
    assert (await approvals.decide(question.id, answer="That.")).status == "answered"

    async with aclosing(approvals.watch(thread_id="mail", after=start)) as events:
        asked = (await anext(events)).approval
        assert (await approvals.conversation(asked.id))[0]["content"] == "mail"
        assert (await approvals.decide(asked.id, approved=True, remember=True)).remember
        assert (await anext(events)).type == "approval_decision"
    await eventually(lambda: has_run(approvals, asked.id))
    assert not (await approvals.revoke(asked.id)).remember


async def has_run(approvals, approval_id):
    return (await approvals.get(approval_id)).outcome.status == "done"
