"""Each fixed limit on one input: what is just within it passes, and what is just past it is not."""

import click
import pytest

from agui_hitl.cli.seconds import SPAN
from agui_hitl.cli.serve import serve
from agui_hitl.core.errors import InvalidInput
from tests.limits.fuzzing import nested
from tests.limits.office import bearer, is_refused, office, pending
from tests.notify.slack_app import slack_at
from tests.notify.workspace import Workspace, signed

OPERATOR = bearer("operator", "operator")


@pytest.fixture
async def http(sqlite_url):
    async with office(sqlite_url, mcp=True) as http:
        yield http


def names(count):
    return [f"{number:x}" for number in range(count)]


async def test_the_fields_of_requests(http):
    approval, call = await pending(http, "key"), {"tool": "pay", "args": {"amount": 1}}
    await http.put("/calls/ended", json=call)
    await http.delete("/calls/ended")
    await http.post("/threads/import", json={"threadId": "named", "messages": []})

    def reassign(**body):
        body = {"roles": ["finance"]} | body
        return http.post(f"/approvals/{approval}/reassign", json=body, headers=OPERATOR)

    for field, most, send in [
        ("key", 1000, lambda n: http.put(f"/calls/{'é' * n}", json=call)),
        ("note", 2000, lambda n: http.put(f"/calls/{n}", json=call | {"note": "é" * n})),
        ("wait", 50, lambda n: http.get(f"/calls/ended?wait={n}")),
        ("q", 200, lambda n: http.get(f"/approvals?q={'é' * n}")),
        ("limit", 500, lambda n: http.get(f"/approvals?limit={n}")),
        ("limit", 500, lambda n: http.get(f"/audit?limit={n}")),
        ("name", 200, lambda n: http.patch("/threads/named", json={"name": "é" * n})),
        ("roles", 100, lambda n: reassign(roles=names(n))),
        ("users", 100, lambda n: reassign(users=names(n))),
        ("roles", 1000, lambda n: reassign(roles=["é" * n])),
        ("users", 1000, lambda n: reassign(users=["é" * n])),
    ]:
        assert not is_refused(await send(most)), field
        problem = (await send(most + 1)).json()
        assert problem["code"] == "invalid_input"
        assert f"{field}: " in problem["detail"]
        assert str(most) in problem["detail"]
    with pytest.raises(InvalidInput, match="users: name at most 100"):
        await http.service.approvals.reassign(approval, users=names(101))


async def test_the_claims_of_a_token(http):
    for most, claims in [
        (1000, lambda n: {"sub": "é" * n}),
        (1000, lambda n: {"roles": ["é" * n]}),
        (1000, lambda n: {"roles": names(n)}),
        (256, lambda n: {"org": "é" * n}),
        (16 * 1024, lambda n: {"x": "x" * (n - len('{"x":""}'))}),
        (64, lambda n: {"x": nested(n - 1)}),
    ]:
        assert not is_refused(await http.get("/me", headers=bearer(**{"sub": "a"} | claims(most))))
        refused = await http.get("/me", headers=bearer(**{"sub": "a"} | claims(most + 1)))
        assert refused.status_code == 401
        assert str(most) in refused.json()["detail"]


@pytest.mark.parametrize("past", [0, 1])
async def test_long_reasons_and_cells_are_cut(http, past):
    reason, memo = "é" * (2000 + past), "é" * (16_000 - len('{"amount":1,"memo":""}') + past)
    made = await http.put("/calls/key", json={"tool": "pay", "args": {"amount": 1, "memo": memo}})
    path, body = f"/approvals/{made.json()['approvalId']}", {"reason": reason}
    await http.post(f"{path}/reassign", json=body | {"roles": ["audit"]}, headers=OPERATOR)
    await http.post(f"{path}/cancel", json=body)
    entries = (await http.get("/audit", headers=OPERATOR)).json()["items"]
    reasons = {each["type"]: each["detail"].get("reason") for each in entries}
    for kind in ("reassignment", "approval_decision"):
        assert (reasons[kind] == reason, "Cut here" in reasons[kind]) == (not past, past)
    sheet = await http.get("/audit/export?format=csv&type=proposal", headers=OPERATOR)
    assert ("Cut here" in sheet.text) == past


async def test_the_bodies_of_keyed_calls_and_of_mcp(http):
    for method, path in ("PUT", "/calls/key"), ("POST", "/mcp"), ("PATCH", "/threads/any"):
        codes = [(await http.request(method, path, json=nested(n))).text for n in (64, 65)]
        assert ["too_deep" in each for each in codes] == [False, True]


async def test_a_request_from_slack(sqlite_url):
    async with Workspace().listening() as slack:
        settings = {"channels": [slack_at(slack.url)], "public_url": "https://agents.example"}
        async with office(sqlite_url, **settings) as http:
            for size, status in (256 * 1024, 200), (256 * 1024 + 1, 413):
                body = b'payload={"type":"other"}'.ljust(size)
                response = await http.post("/slack/actions", content=body, headers=signed(body))
                assert response.status_code == status


def test_the_numbers_on_the_command_line():
    [workers] = [option.type for option in serve.params if option.name == "workers"]
    for kind, most in (SPAN, 36_500 * 86_400), (workers, 1024):
        assert kind.convert(str(most), None, None) == most
        for refused in (0, most + 1):
            with pytest.raises(click.BadParameter):
                kind.convert(str(refused), None, None)
