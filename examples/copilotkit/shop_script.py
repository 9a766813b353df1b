"""A stand-in for the model that goes by keywords, so that the example needs no key."""

import re
from decimal import Decimal

from shop import ORDERS

from agui_hitl.models import ModelCall, ModelRequest
from agui_hitl.testing import call
from agui_hitl.types import Call, Turn

REASONS = {"1044": "returned", "1045": "late"}
DOLLARS = re.compile(r"\$([\d,.]*\d)")
THOUSANDS = re.compile(r",(?=\d{3}\b)")
PREFERS_CREDIT = "Propose store credit"
"""What the page puts into the context while its box is ticked."""
HELP = "I am a script, not a model. Ask me to **refund** or **show** an order by its number."

Reply = list[str | ModelCall]


def reply(request: ModelRequest) -> Reply:
    if request.tool_choice == "copilotkitSuggest":
        return [call(request.tool_choice, suggestions=suggestions(request))]
    last = request.history[-1]
    if not isinstance(last, Turn):
        return act_on(last.text.lower(), request)
    for made in last.calls:
        if made.name == "ask_user" and made.status == "done":
            return act_on(f"refund {made.told}", request)
    return [" ".join(map(report, last.calls)), " Is there anything else?"]


def act_on(text: str, request: ModelRequest) -> Reply:
    orders = [order for order in ORDERS if order in DOLLARS.sub("", text)]
    shows = [call("show_order", order=order) for order in orders if "show" in text]
    if "refund" not in text:
        return [*shows] or [HELP]
    if not orders:
        choices = [f"{order['id']}: {order['item']}" for order in ORDERS.values()]
        return [call("ask_user", question="Which order should I refund?", choices=choices)]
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
    if made.name != "refund":
        return made.told
    if made.status == "done":
        amount = Decimal(made.args["amount"])
        return f"The customer gets **${amount:.2f}** back for {made.args['order']}."
    if made.status == "unknown":
        return f"I cannot tell whether order {made.args['order']} was refunded. Please check."
    return f"I did not refund order {made.args['order']}."


def suggestions(request: ModelRequest) -> list[dict[str, str]]:
    turns = [entry for entry in request.history if isinstance(entry, Turn)]
    seen = {made.args["order"] for turn in turns for made in turn.calls if made.name == "refund"}
    titles = [f"Refund order {order}" for order in ORDERS if order not in seen]
    return [{"title": title, "message": title} for title in titles[:2]]
