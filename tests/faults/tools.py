"""Gated tools whose effect is a line in the ledger. Only worker processes import this."""

import asyncio
import os

from agui_hitl import Approval, ToolContext, tool
from tests.faults.ledger import Ledger

ledger = Ledger(os.environ["LEDGER"])


def _payment(name, **options):
    async def function(order: str, ctx: ToolContext, amount: int = 5, seconds: float = 0) -> str:
        """Pay for an order."""
        key, pid = ctx.idempotency_key, os.getpid()
        ledger.write("ran", tool=name, order=order, amount=amount, key=key, pid=pid)
        await asyncio.sleep(seconds)
        await ledger.passage(order)
        if order == "flaky":
            raise ConnectionError
        ledger.write("returned", order=order)
        return f"paid {amount} for {order}"

    function.__name__ = name
    return tool(timeout=300, **options)(function)


TOOLS = [
    _payment("pay", approval=True),
    _payment("pay_idempotently", approval=True, idempotent=True),
    _payment("pay_promptly", approval=Approval(timeout=float(os.environ.get("EXPIRY", 1)))),
    _payment("pay_later", approval=Approval(background=True)),
    _payment("pay_soon", approval=Approval(background=True, timeout=2)),
]
