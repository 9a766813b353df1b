"""A stand-in for the model that goes by keywords, so that the example needs no key."""

import re
from decimal import Decimal

from shop import ORDERS

from agui_hitl.models import ModelCall, ModelRequest
from agui_hitl.testing import call
from agui_hitl.types import Call, Turn

REASONS = {"1044": "returned", "1045": "late"}
CHOICES = [f"{order['id']}: {order['item']}" for order in ORDERS.values()]
DOLLARS = re.compile(r"\$([\d,.]*\d)")
THOUSANDS = re.compile(r",(?=\d{3}\b)")
PREFERS_CREDIT = "Propose store credit"
"""What the page puts into the context while its box is ticked."""
NOTICE = "[A notice from the system"
"""How the service begins when it says that a call in the background has ended."""
HELP = "I am a script, not a model. Ask me to **refund** or **show** an order by its number."

Reply = list[str | ModelCall]


def reply(request: ModelRequest) -> Reply:
    if request.tool_choice == "copilotkitSuggest":
        return [call(request.tool_choice, suggestions=suggestions(request))]
    last = request.history[-1]
    if not isinstance(last, Turn):
        if last.text.startswith(NOTICE):
            is_sent = "(done)" in last.text
            return [f"The replacement {'is on its way' if is_sent else 'will not be sent'}."]
        return act_on(last.text.lower(), request)
    for made in last.calls:
        if made.name == "ask_user" and made.status == "done":
            return act_on(f"refund {made.told}", request)
    return [" ".join(map(report, last.calls)), " Is there anything else?"]


def act_on(text: str, request: ModelRequest) -> Reply:
    orders = [order for order in ORDERS if order in DOLLARS.sub("", text)]
    shows = [call("show_order", order=order) for order in orders if "show" in text]
    if "replace" in text and orders:
        return [call("send_replacement", order=order) for order in orders]
    if "claim" in text:
        parcel = f"order {orders[0]}" if orders else "a parcel"
        return [call("claims", task=f"Get the courier to pay for {parcel}.")]
    if "refund" not in text:
        return [*shows] or [HELP]
    if not orders:
        return [call("ask_user", question="Which order should I refund?", choices=CHOICES)]
    dollars = DOLLARS.search(text)
    is_credit = "store credit" in text or PREFERS_CREDIT in request.instructions
    refunds = [
        call(
            "refund",
            order=order,
            amount=THOUSANDS.sub("", dollars[1]) if dollars else f"{ORDERS[order]['total']:.2f}",
            reason=REASONS.get(order, "damaged"),
            pay_to="store credit" if is_credit else "card",
        )
        for order in orders
    ]
    notes = [f"Order {order}: {ORDERS[order]['note'].lower()}. " for order in orders]
    return [*notes, "I propose a refund.", *shows, *refunds]


def report(made: Call) -> str:
    if made.name == "ask_user":
        return "I will leave the orders as they are."
    if made.name == "send_replacement":
        return f"A replacement for {made.args['order']} waits for approval."
    if made.name != "refund":
        return made.told
    if made.status == "done":
        amount = Decimal(made.args["amount"])
        return f"The customer gets **${amount:.2f}** back for {made.args['order']}."
    if made.status == "unknown":
        return f"I cannot tell whether order {made.args['order']} was refunded. Please check."
    return f"I did not refund order {made.args['order']}."


def claims_reply(request: ModelRequest) -> Reply:
    """The sub-agent's part. Its history begins with the task."""
    last = request.history[-1]
    if isinstance(last, Turn):
        [made] = last.calls
        if made.status != "done":
            return ["I filed no claim."]
        if made.name == "file_claim":
            return [f"The courier has our claim for order {made.args['order']}."]
        if made.name == "track_parcel":
            order = made.args["order"]
            return [call("file_claim", order=order, amount=f"{ORDERS[order]['total']:.2f}")]
    named = last.calls[0].told if isinstance(last, Turn) else last.text
    if order := next((order for order in ORDERS if order in named), None):
        return ["I will look the parcel up first.", call("track_parcel", order=order)]
    return [call("ask_user", question="Which order is the claim for?", choices=CHOICES)]


def suggestions(request: ModelRequest) -> list[dict[str, str]]:
    turns = [entry for entry in request.history if isinstance(entry, Turn)]
    seen = {made.args["order"] for turn in turns for made in turn.calls if made.name == "refund"}
    titles = [f"Refund order {order}" for order in ORDERS if order not in seen]
    return [{"title": title, "message": title} for title in titles[:2]]
