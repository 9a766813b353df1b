"""The refund desk's tools. The shop is make-believe, so its books are the chat's shared state."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from agui_hitl import Approval, ToolContext, tool
from agui_hitl.policy import Proposal

Money = Annotated[Decimal, Field(gt=0, max_digits=12, decimal_places=2)]

ORDERS: dict[str, dict[str, Any]] = {
    order["id"]: order for order in json.loads(Path(__file__).with_name("orders.json").read_text())
}


@tool
def list_orders(ctx: ToolContext) -> list[dict[str, Any]]:
    """List the orders that have a complaint, and how much of each has been refunded."""
    return [{**order, "refunded": refunded(ctx.state, order["id"])} for order in ORDERS.values()]


def preview_refund(call: Proposal) -> str | dict[str, str]:
    order = ORDERS.get(call.args["order"])
    if order is None:
        return "The shop has no such order."
    before = refunded(call.state, order["id"])
    return {
        "before": f"${before:.2f} of ${order['total']:.2f} refunded",
        "after": f"${before + Decimal(call.args['amount']):.2f} of ${order['total']:.2f} refunded",
    }


@tool(
    approval=Approval(description="Refund ${amount:.2f} on order {order}", preview=preview_refund)
)
async def refund(
    order: str,
    amount: Money,
    reason: Literal["damaged", "late", "returned", "goodwill"],
    ctx: ToolContext,
    pay_to: Literal["card", "store credit"] = "card",
) -> str:
    """Pay money back to the customer.

    Args:
        order: The order's number.
        amount: In dollars, with whole cents.
        reason: For the shop's books.
        pay_to: Where the money goes.
    """
    if order not in ORDERS:
        raise ValueError(f"There is no order {order}.")
    before = refunded(ctx.state, order)
    left = ORDERS[order]["total"] - before
    if amount > left:
        raise ValueError(f"Only ${left:.2f} of order {order} is left to refund.")
    # A real shop calls its payment provider here, with ctx.idempotency_key, and keeps its books
    # in its own database: the page can write to shared state.
    ctx.state.setdefault("refunded", {})[order] = f"{before + amount:.2f}"
    method = "as store credit" if pay_to == "store credit" else "to the customer's card"
    return f"Refunded ${amount:.2f} on order {order} {method}."


def refunded(state: dict[str, Any], order: str) -> Decimal:
    return Decimal(str(state.get("refunded", {}).get(order, 0)))
