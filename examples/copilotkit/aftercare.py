"""A replacement, which waits in the background, and the sub-agent that deals with the courier."""

from datetime import timedelta

from shop import ORDERS, Money

from agui_hitl import Agent, Approval, ask_user, tool
from agui_hitl.models import Model

INSTRUCTIONS = """You claim the value of late or damaged parcels from the courier.
Track the parcel first. If the task names no order, use ask_user. Answer in one sentence."""


@tool(
    approval=Approval(
        description="Send a replacement for order {order}",
        background=True,
        timeout=timedelta(days=1),
    )
)
def send_replacement(order: str) -> str:
    """Send the customer the same goods again, free of charge."""
    return f"Sent a replacement for order {order}: {find(order)['item']}."


@tool
def track_parcel(order: str) -> str:
    """Say what became of an order's parcel, and what it was worth."""
    return f"{find(order)['note']}. It was worth ${find(order)['total']:.2f}."


@tool(approval=Approval(description="Claim ${amount:.2f} from the courier for order {order}"))
def file_claim(order: str, amount: Money) -> str:
    """Ask the courier to pay for a parcel."""
    return f"Claimed ${amount:.2f} for order {order}."


def create_claims_agent(model: Model | str) -> Agent:
    return Agent(
        model,
        name="claims",
        description="Claims the value of a late or damaged parcel from the courier.",
        instructions=INSTRUCTIONS,
        tools=[track_parcel, file_claim, ask_user],
    )


def find(order: str) -> dict[str, object]:
    if order not in ORDERS:
        raise ValueError(f"There is no order {order}.")
    return ORDERS[order]
