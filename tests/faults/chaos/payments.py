"""Tools whose effect is a line in the ledger. The workers of both releases import this."""

import asyncio
import os
import secrets

from agui_hitl import Approval, ToolContext, tool
from tests.faults.chaos.record import Record, story_of

record = Record(os.environ["LEDGER"])


def payment(name, **options):
    async def function(
        order: str, amount: int, signers: list[str], seconds: float, ctx: ToolContext
    ) -> str:
        """Pay for an order."""
        where = {"story": story_of(order), "order": order, "pid": os.getpid()}
        # The first release has no tenants, and knows of one approver.
        record.write(
            "ran",
            **where,
            tool=name,
            args={"order": order, "amount": amount, "signers": signers, "seconds": seconds},
            key=ctx.idempotency_key,
            tenant=getattr(ctx.caller, "tenant", None),
            requester=ctx.caller.id,
            thread=ctx.thread_id,
            approvers=getattr(ctx, "approvers", [ctx.approved_by]),
            release=os.environ["RELEASE"],
        )
        await asyncio.sleep(seconds)
        # Nobody can report this result without having had it from the tool.
        result = f"Paid {amount}, receipt {secrets.token_hex(4)}."
        record.write("returned", **where, result=result)
        return result

    function.__name__ = name
    return tool(timeout=300, **options)(function)


FIRST_TOOLS = [
    payment("pay", approval=True),
    payment("pay_idempotently", approval=True, idempotent=True),
    payment("pay_promptly", approval=Approval(timeout=1)),
    payment("pay_by_finance", approval=Approval(roles=["finance"], self_approval=False)),
]
