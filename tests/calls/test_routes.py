"""Keyed calls over HTTP."""

import asyncio
from decimal import Decimal
from urllib.parse import quote

import pytest

from agui_hitl import Limits
from tests.calls.shop import BOT, KEYS, OPERATOR, REFUND, by
from tests.support.serving import eventually, serving

BODY = {"tool": "refund", "args": REFUND}


@pytest.fixture
async def http(shop):
    async with serving(shop.service(auth=KEYS, limits=Limits(streams=1)), "/api") as http:
        http.headers.update(by(BOT))
        yield http


async def test_a_call_from_start_to_end(shop, http):
    path = "/calls/" + quote("chat/1:call ?#%2F\né", safe="")
    exact = '{"tool": "refund", "args": {"order": "A1", "amount": 0.123456789012345678901}}'
    pending = (await http.put(path, content=exact)).json()
    assert (pending["key"], pending["status"]) == ("chat/1:call ?#%2F\né", "pending")
    conflict = await http.put(path, json=BODY)
    assert (conflict.status_code, conflict.json()["code"]) == (409, "key_reused")

    decision = f"/approvals/{pending['approvalId']}/decision"
    assert (await http.post(decision, json={"approved": True})).status_code == 403
    waiting = asyncio.create_task(http.get(path, params={"wait": 50}))
    await http.post(decision, json={"approved": True}, headers=by(OPERATOR))
    ended = (await waiting).json()
    assert (ended["status"], ended["open"]) == ("done", False)
    assert shop.refunded == [("A1", Decimal("0.123456789012345678901"))]
    assert (await http.delete(path)).status_code == 409


async def test_waiting_requests_count_as_streams_and_a_withdrawal_ends_them(http):
    await http.put("/calls/key", json=BODY)
    both = [asyncio.create_task(http.put("/calls/key?wait=50", json=BODY)) for _ in range(2)]
    [refused] = await eventually(lambda: [each.result() for each in both if each.done()])
    assert refused.json()["code"] == "too_many_streams"
    assert (await http.delete("/calls/key")).json()["status"] == "cancelled"
    assert "cancelled" in [each.json().get("status") for each in await asyncio.gather(*both)]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/calls/key", {"tool": "refund", "arguments": REFUND}, "arguments"),
        ("/calls/key", BODY | {"args": "{}"}, "args"),
        ("/calls/key?wait=51", BODY, "wait"),
        ("/calls/key?wait=nan", BODY, "wait"),
        ("/calls/", BODY, "key"),
        ("/calls/caf%E9", BODY, "not UTF-8"),
    ],
)
async def test_a_bad_request_names_its_cause(http, path, body, cause):
    response = await http.put(path, json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
