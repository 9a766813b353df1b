import asyncio

from agui_hitl import Agent, Approval, Service, tool
from agui_hitl.testing import ScriptedModel, call
from tests.access.office import KEYS, Client
from tests.support.serving import eventually, serving


@tool(approval=Approval(roles=["finance"]), timeout=0.01)
async def transfer() -> str:
    """Times out, so nobody knows whether it took effect."""
    await asyncio.Event().wait()


async def test_only_an_operator_records_what_became_of_an_unknown_call(store_url, there):
    agent = Agent(ScriptedModel(call("transfer"), "I cannot tell."), tools=[transfer])
    async with serving(Service(agent, store=store_url, auth=KEYS)) as http:
        approval = await Client(http, "requester").ask("Transfer it.")
        await Client(http, "approver").decide(approval)
        await eventually(lambda: there("operator").items("/approvals", status="unknown"))
        await eventually(lambda: there("requester").items("/threads", status="idle"))

    path, body = f"/approvals/{approval}", {"status": "done", "result": "It arrived."}
    for who, status in (("stranger", 404), ("requester", 403), ("approver", 403)):
        assert (
            await there(who).request("POST", f"{path}/outcome", json=body)
        ).status_code == status
    assert not (await there("approver").get(path))["canResolve"]
    assert (await there("operator").get(path))["canResolve"]
    await there("operator").request("POST", f"{path}/outcome", json=body)
    assert (await there("requester").get(path))["outcome"] == {**body, "resolvedBy": "operator"}
