"""assistant-ui's own AG-UI runtime, in Node, against the service."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from pydantic import BaseModel

from agui_hitl import Agent, Approval, Service, tool
from agui_hitl.errors import ModelError
from agui_hitl.testing import ScriptedModel, call, think
from tests.support.serving import serving

pytestmark = pytest.mark.programs

HERE = Path(__file__).parent
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "SCARF_ANALYTICS": "false"}
PAY = call("pay", amount=5)


class Address(BaseModel):
    city: str


class Page:
    def __init__(self):
        self.ran = []

    @tool(approval=True)
    async def pay(self, amount: int) -> str:
        self.ran.append(amount)
        return f"paid {amount}"

    @tool(approval=True)
    async def ship(self, to: Address) -> str:
        self.ran.append(to.city)
        return "shipped"

    @tool(approval=Approval(background=True))
    async def lend(self) -> str:
        return "lent"

    async def do(self, command, argument=None, errors=()):
        """Returns the texts and calls that the chat shows once the run has ended."""
        self.node.stdin.write(json.dumps([command, argument]).encode() + b"\n")
        line = await asyncio.wait_for(self.node.stdout.readline(), 120)
        assert line, "Node has exited."
        state = json.loads(line)
        assert state["errors"] == list(errors)
        self.interrupts = state["interrupts"]
        return state["shown"]


@asynccontextmanager
async def page_with(*replies):
    assert (HERE / "node_modules").exists(), f"Run `npm ci` in {HERE}."
    page = Page()
    page.model = ScriptedModel(*replies)
    billing = Agent(page.model, name="billing", tools=[page.pay])
    tools = [page.pay, page.ship, page.lend, billing.as_tool()]
    page.service = service = Service(Agent(page.model, tools=tools), store="memory://")
    async with serving(service) as http:
        page.node = await asyncio.create_subprocess_exec(
            *("node", HERE / "drive.mjs", str(http.base_url), "thread"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | NO_TELEMETRY,
        )
        try:
            yield page
        finally:
            if page.node.returncode is None:
                page.node.kill()
            await page.node.wait()


async def test_an_approved_call_runs_once_and_the_chat_goes_on():
    async with page_with([think("Hmm."), "Paying.", PAY], "Done.", "Welcome.", "Any time.") as page:
        asked = ["Pay.", "Hmm.", "Paying."]
        assert await page.do("say", "Pay.") == [*asked, ["pay", None]]
        assert (page.interrupts, page.ran) == (1, [])
        paid = [*asked, ["pay", "paid 5"], "Done."]
        assert await page.do("decide", [True]) == paid
        assert await page.do("say", "Thanks.") == [*paid, "Thanks.", "Welcome."]
        assert await page.do("reload") == [*paid, "Thanks.", "Any time."]
        assert (page.interrupts, page.ran, len(page.model.requests[-1].history)) == (0, [5], 4)


async def test_one_call_is_rejected_and_one_with_a_nested_schema_approved():
    async with page_with([PAY, call("ship", to={"city": "Oslo"})], "Done.") as page:
        await page.do("say", "Go.")
        _, paid, shipped, done = await page.do("decide", [False, True])
        assert "declined" in paid[1]
        assert (shipped, done, page.ran) == (["ship", "shipped"], "Done.", ["Oslo"])


async def test_an_invalid_edit_asks_again_and_a_valid_one_runs():
    async with page_with(PAY, "Done.") as page:
        await page.do("say", "Pay.")
        await page.do("answer", {"approved": True, "editedArgs": {"amount": "many"}})
        assert (page.interrupts, page.ran) == (1, [])
        shown = await page.do("answer", {"approved": True, "editedArgs": {"amount": 2}})
        assert (shown, page.ran) == (["Pay.", ["pay", "paid 2"], "Done."], [2])


async def test_steering_away_cancels_the_call():
    async with page_with(PAY, "All right.") as page:
        await page.do("say", "Pay.")
        shown = await page.do("steerAway", "Never mind.")
        assert (shown[2:], page.interrupts, page.ran) == (["Never mind.", "All right."], 0, [])


async def test_a_front_end_tool_gets_its_result_to_the_model():
    async with page_with(call("pick_colour"), "Blue it is.") as page:
        assert await page.do("sayWithTool", "Pick.") == ["Pick.", ["pick_colour", None]]
        shown = await page.do("giveResult", "blue")
        assert shown == ["Pick.", ["pick_colour", "blue"], "Blue it is."]
        assert page.model.requests[-1].history[-1].calls[0].told == "blue"


async def test_a_failure_after_the_tool_ran_does_not_lock_the_chat():
    async with page_with(PAY, ModelError("Down."), "Back.") as page:
        await page.do("say", "Pay.")
        await page.do("decide", [True], errors=["Down."])
        assert await page.do("say", "Well?") == ["Pay.", ["pay", "paid 5"], "Well?", "Back."]
        assert page.ran == [5]


async def test_an_edited_message_has_a_new_id_and_so_is_added():
    async with page_with("One.", "Two.") as page:
        await page.do("say", "1")
        assert await page.do("edit", [0, "2"]) == ["1", "One.", "2", "Two."]


async def test_a_sub_agents_approval_is_answered():
    task = call("billing", task="Pay.")
    async with page_with(task, ["Paying.", PAY], "Paid.", "Done.", "Welcome.") as page:
        await page.do("say", "Go.")
        assert (page.interrupts, page.ran) == (1, [])
        await page.do("answer", {"approved": True})
        shown = await page.do("say", "Thanks.")
        task = [["billing", "Paid."], "agui-activity/subagent_work"]
        assert (shown, page.ran) == (["Go.", *task, "Done.", "Thanks.", "Welcome."], [5])


async def test_the_next_message_brings_the_result_of_a_background_call():
    async with page_with(call("lend"), "Asked.", "It is lent.", "Welcome.") as page:
        _, lent, _ = await page.do("say", "Lend.")
        assert ("awaits approval" in lent[1], page.interrupts) == (True, 0)
        [approval] = (await page.service.approvals.list()).items
        await page.service.approvals.decide(approval.id, approved=True)
        await page.service.approvals.wait(approval.id)
        shown = await page.do("say", "Thanks.")
        assert shown == ["Lend.", ["lend", "lent"], "Asked.", "It is lent.", "Thanks.", "Welcome."]
