"""`Service(mcp=True)`: the gate as an MCP server, under the service's own auth."""

import asyncio
import json
from contextlib import asynccontextmanager
from typing import Annotated
from uuid import uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field

from agui_hitl import Agent, Caller, Limits, Service, ToolOutput, policy, tool
from agui_hitl.errors import OutcomeUnknown
from agui_hitl.operations.call_names import lasting_arguments
from agui_hitl.runner.keyed import Submitted
from tests.calls.shop import BOT, CONTROLLER, KEYS, OPERATOR, REFUND, Shop, by
from tests.mcp.clients import PYTHON, TYPESCRIPT, connect
from tests.support.serving import eventually, serving

BRIEFLY = Limits(mcp_hold=0.05)


@pytest.fixture
def shop():
    return Shop()


@asynccontextmanager
async def gate(service, kind="python", caller=BOT, path="mcp"):
    async with (
        serving(service, "/api") as http,
        connect(kind, url=f"{http.base_url}{path}", headers=by(caller)) as client,
    ):
        client.http = http
        yield client


def service_of(shop, *args, limits=BRIEFLY, **settings):
    return shop.service(*args, mcp=True, auth=KEYS, limits=limits, **settings)


async def approve(service, reply, **decision):
    await service.approvals.decide(reply.approval_id, **{"approved": True} | decision)
    await service.approvals.wait(reply.approval_id, timeout=60)


@pytest.mark.parametrize("kind", [*PYTHON, *TYPESCRIPT])
async def test_retries_join_one_approval_and_a_repeat_asks_again(shop, kind):
    service = service_of(shop)
    async with gate(service, kind) as client:
        tools = await client.tools()
        assert tools["refund"]["description"] == "Pay an order back."
        assert "repeat_of" in tools["refund"]["inputSchema"]["properties"]
        assert list(tools["look_up"]["inputSchema"]["properties"]) == ["order"]

        first, *others = await client.at_once(10, "refund", **REFUND)
        others.append(await client.call("refund", reason="none", amount="80", order="A1"))
        assert {each.approval_id for each in others} == {first.approval_id}
        assert (first.status, first.is_error) == ("pending", False)
        assert f"{client.http.base_url}inbox#pending/{first.approval_id} " in first.text

        await approve(service, first)
        done = await client.call("refund", **REFUND)
        assert (done.content[0]["text"], done.is_error) == ("Refunded 80.", False)
        assert f'"repeat_of": "{first.approval_id}"' in done.text
        assert len(shop.refunded) == 1

        again = await client.at_once(5, "refund", **REFUND, repeat_of=first.approval_id)
        [second] = {each.approval_id for each in again}
        assert "repeats a call that already ran" in (await service.approvals.get(second)).why
        await approve(service, again[0])
        for retry in ({}, {"repeat_of": first.approval_id}, {"repeat_of": "made-up"}):
            assert (await client.call("refund", **REFUND, **retry)).approval_id == second
    assert len(shop.refunded) == 2


async def test_a_retry_joins_although_validation_fills_in_something_new(shop):
    class Transfer(BaseModel):
        amount: int
        reference: str = Field(default_factory=lambda: uuid4().hex)

    @tool(approval=True)
    def wire(transfers: list[Transfer]) -> ToolOutput:
        return ToolOutput("Sent.", structured={"reference": transfers[0].reference})

    service = service_of(shop, tools=[wire])
    async with gate(service) as client:
        first, second = await client.at_once(2, "wire", transfers=[{"amount": 5}])
        assert first.approval_id == second.approval_id
        await approve(service, first)
        done = await client.call("wire", transfers=[{"amount": 5}])
        [shown] = (await service.approvals.get(first.approval_id)).args["transfers"]
        assert done.structured["reference"] == shown["reference"]
        assert "Nothing new was run" in done.structured["agui-hitl/note"]
        assert (await client.call("wire", transfers=[{"amount": 6}])).status == "pending"


def name_of(function, **args):
    declared, sent = tool(function), json.dumps(args)
    submitted = Submitted(declared, None, declared.parameters.validate(sent))
    return json.loads(lasting_arguments(sent, submitted))


def test_a_sets_order_in_one_process_does_not_name_a_call():
    def label(tags: set[int]) -> None: ...

    assert name_of(label, tags=[2, 1]) == {"tags": [2, 1]}


@pytest.mark.parametrize("given", [{}, {"reference": None}, {"reference": "new"}])
def test_what_a_validator_makes_up_does_not_name_a_call(given):
    def made_up(reference):
        return uuid4().hex if reference in (None, "new") else reference

    class Transfer(BaseModel):
        reference: Annotated[str | None, AfterValidator(made_up)] = Field(
            None, validate_default=True
        )

    def wire(transfer: Transfer) -> None: ...

    assert name_of(wire, transfer=given) == name_of(wire, transfer=given)


def test_an_empty_default_does_not_part_two_spellings_of_a_call():
    class Line(BaseModel):
        amount: int
        unit: str = "EUR"
        tags: list[str] = Field(default_factory=list)

    def book(line: Line) -> None: ...

    in_full = name_of(book, line={"amount": 80, "unit": "EUR", "tags": []})
    assert name_of(book, line={"amount": "80"}) == in_full != name_of(book, line={"amount": 81})


async def test_an_old_outcome_answers_for_a_tool_that_lost_its_gate_until_a_repeat(sqlite_url):
    reads = []

    def service(approval):
        @tool(approval=approval)
        async def read() -> int:
            reads.append(None)
            return len(reads)

        return Service(Agent(tools=[read]), store=sqlite_url, mcp=True, limits=BRIEFLY)

    async with gate(gated := service(True)) as client:
        await approve(gated, first := await client.call("read"))
    async with gate(service(False)) as client:
        steps = {}, {"repeat_of": first.approval_id}, {}, {}
        read = [(await client.call("read", **each)).content[0]["text"] for each in steps]
    assert read == ["1", "2", "3", "4"]


async def test_two_workers_share_a_call_and_two_callers_do_not(shop, redis_url):
    one, other = service_of(shop, redis_url), service_of(shop, redis_url)
    async with (
        gate(one) as a,
        gate(other) as b,
        gate(service_of(shop, redis_url), caller=CONTROLLER) as c,
    ):
        batches = await asyncio.gather(
            *(each.at_once(10, "refund", **REFUND) for each in (a, b, c))
        )
        ids = [{reply.approval_id for reply in batch} for batch in batches]
        assert ids[0] == ids[1] != ids[2]
        assert len((await one.approvals.list()).items) == 2


async def test_a_quick_yes_is_answered_within_the_hold_and_an_edit_is_told(shop):
    service = service_of(shop, limits=Limits(mcp_hold=60))
    async with gate(service) as client:
        held = asyncio.create_task(client.call("refund", **REFUND))

        async def pending():
            return (await service.approvals.list()).items

        [approval] = await eventually(pending)
        decision, edit = f"approvals/{approval.id}/decision", REFUND | {"amount": 5}
        body = {"approved": True, "editedArgs": edit}
        assert (await client.http.post(decision, json=body, headers=by(BOT))).status_code == 403
        await client.http.post(decision, json=body, headers=by(OPERATOR))
        result, note = [block["text"] for block in (await held).content]
        assert result == "Refunded 5."
        assert note.startswith("A person changed this call's arguments")


async def test_a_client_that_gives_up_withdraws_nothing(shop):
    service = service_of(shop, limits=Limits(mcp_hold=60))
    async with gate(service) as client:
        held = asyncio.create_task(client.call("refund", **REFUND))
        event = await anext(service.approvals.watch(after="0"))
        held.cancel()
        await asyncio.wait([held])
        await service.approvals.decide(event.approval.id, approved=True)
        assert (await client.call("refund", **REFUND)).status == "done"
    assert len(shop.refunded) == 1


async def test_a_call_that_needs_nobody_runs_each_time_and_is_held_to_its_end(shop):
    async def slow() -> ToolOutput:
        await asyncio.sleep(0.2)
        image = {"type": "data", "value": "aGk=", "mimeType": "image/png"}
        return ToolOutput([{"type": "image", "source": image}], structured={"ok": True})

    async with gate(service_of(shop, tools=[slow])) as client:
        replies = await client.at_once(3, "look_up", order="A1")
        assert len({each.text for each in replies}) == 3
        reply = await client.call("slow")
        assert (reply.content[0]["type"], reply.content[0]["data"]) == ("image", "aGk=")
        assert reply.structured == {"ok": True}


async def test_what_did_not_run_or_may_have_is_an_error_that_says_so(shop):
    @tool(approval=True)
    def wire() -> None:
        raise OutcomeUnknown("The bank did not answer.")

    service = service_of(shop, tools=[wire], policy=policy.deny_tools("look_*"))
    async with gate(service) as client:
        assert set(await client.tools()) == {"refund", "wire"}
        await approve(service, await client.call("refund", **REFUND), approved=False, reason="No.")
        await approve(service, await client.call("wire"))
        for name, arguments, said in [
            ("refund", REFUND, "declined this call. Reason: No."),
            ("wire", {}, "may or may not have taken effect"),
            ("look_up", {"order": "A1"}, "denied"),
            ("refund", {"order": "A1"}, "Not run. args: amount"),
            ("refund", REFUND | {"repeat_of": 1}, "Not run. repeat_of"),
            ("refnud", {}, "no tool named 'refnud'"),
        ]:
            reply = await client.call(name, **arguments)
            assert reply.is_error
            assert said in reply.text
    assert shop.refunded == shop.looked_up == []


async def test_a_sensitive_value_has_no_part_in_the_threads_id(shop):
    @tool(approval=True, sensitive=["pin"])
    def unlock(door: str, pin: str, repeat_of: str = "") -> str:
        return f"{len(pin)} {repeat_of}"

    service = service_of(shop, tools=[unlock])
    async with gate(service) as client:
        assert "repeat_of_" in (await client.tools())["unlock"]["inputSchema"]["properties"]
        first = await client.call("unlock", door="a", pin="1")
        assert "differs only in" in (await client.call("unlock", door="a", pin="22")).text
        await approve(service, first)
        await approve(service, await client.call("unlock", door="a", pin="22"))
        assert (await client.call("unlock", door="a", pin="22")).content[0]["text"] == "2 "
        await approve(service, await client.call("unlock", door="b", pin="1", repeat_of="own"))
        approvals = (await service.approvals.list()).items
    assert approvals[0].outcome.result == "1 own"
    assert approvals[1].thread_id == approvals[2].thread_id


async def test_the_endpoint_is_behind_the_services_auth_and_limits(shop):
    service = service_of(shop, limits=Limits(body_bytes=2_000, streams=1))
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    async with serving(service) as http:
        http.headers["accept"] = "application/json, text/event-stream"
        assert (await http.post("/mcp", json=listing)).status_code == 401
        http.headers.update(by(BOT))
        assert (await http.post("/mcp", json=listing | {"a": "x" * 2_000})).status_code == 413
        assert (await http.post("/mcp", content="{")).json()["code"] == "invalid_json"
        assert (await http.post("/mcp", json=[])).status_code == 400
        assert (await http.post("/agent/nobody/mcp", json=listing)).status_code == 404
        assert (await http.get("/mcp")).status_code == 405
        assert (await http.post("/mcp", json=listing)).json()["result"]["tools"]
    async with serving(shop.service()) as http:
        assert (await http.post("/mcp", json=listing)).status_code == 404


async def test_another_agents_tools_and_a_public_url(caplog):
    @tool(approval=True)
    def sign() -> None: ...

    agents = Agent(), Agent(name="legal", tools=[sign])
    settings = {"store": "memory://", "public_url": "https://example.com/a/", "limits": BRIEFLY}
    service = Service(*agents, mcp=True, **settings)
    async with gate(service, path="agent/legal/mcp") as client:
        reply = await client.call("sign")
        assert reply.link == f"https://example.com/a/inbox#pending/{reply.approval_id}"
        approval = await service.approvals.get(reply.approval_id, caller=Caller("local"))
        assert (approval.agent, approval.can_decide) == ("legal", True)
    assert "could approve its own calls" in caplog.text
