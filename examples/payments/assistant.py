"""The agent: what it is told, what it can do, and who has to sign for that."""

import os
from typing import Annotated

from books import Books, Payment
from books_script import reply
from pydantic import Field

from agui_hitl import Agent, Approval, RunContext, ToolContext, policy, tool
from agui_hitl.testing import ScriptedModel

# Short enough to watch. A real product would wait for hours.
REMIND_SECONDS = float(os.environ.get("PAYMENTS_REMIND_SECONDS", 60))


def instructions(ctx: RunContext[Books]) -> str:
    company = ctx.deps.company
    return (
        f"You keep the books of {company.id}, in {company.currency}.\n"
        "Never ask for confirmation yourself: people sign each payment when you call the tool."
    )


async def tiers(proposal: policy.Proposal[Books]) -> policy.Verdict:
    if proposal.tool != pay.name:
        return policy.allow()
    owner = await proposal.deps.owner_of(proposal.args["centre"])
    if owner is None:
        return policy.deny("There is no such cost centre.")
    if proposal.args["amount"] > 10_000:
        return policy.ask("A large payment.", roles=["finance"], quorum=2, self_approval=False)
    return policy.ask("The cost centre's owner signs.", users=[owner])


async def spending_after(proposal: policy.Proposal[Books]) -> dict[str, dict[str, int]]:
    spent = (await proposal.deps.spending()).get(proposal.args["centre"], 0)
    label = f"Spent, in {proposal.deps.company.currency}"
    return {"before": {label: spent}, "after": {label: spent + proposal.args["amount"]}}


@tool(
    approval=Approval(
        when=False,  # The policy asks, and says whom.
        description="Pay {amount} to {payee} from {centre}",
        preview=spending_after,
        remind_after=REMIND_SECONDS,
        escalate_after=2 * REMIND_SECONDS,
        escalate_to=["director"],
    ),
    idempotent=True,
)
async def pay(
    amount: Annotated[int, Field(gt=0, le=10**9)], payee: str, centre: str, ctx: ToolContext[Books]
) -> str:
    """Pay a supplier from a cost centre."""
    company, signers = ctx.deps.company, list(ctx.approvers)
    # A retry after a crash has the same key, so it cannot add a second row.
    payment = Payment(ctx.idempotency_key, company.id, centre, payee, amount, signers)
    await ctx.deps.session.merge(payment)
    await ctx.deps.session.flush()  # An error here fails the call. One in the commit is `unknown`.
    return f"Paid {amount} {company.currency} to {payee}."


@tool(enabled=lambda ctx: ctx.caller.claims["plan"] == "pro")
async def spending_report(ctx: ToolContext[Books]) -> dict[str, int]:
    """Say what each cost centre has spent."""
    return await ctx.deps.spending()


model = "gpt-4.1" if os.environ.get("OPENAI_API_KEY") else ScriptedModel(reply, keep=0)
agent = Agent(model, instructions=instructions, tools=[pay, spending_report], policy=tiers)
