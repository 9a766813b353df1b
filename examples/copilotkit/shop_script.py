"""A stand-in for the model that goes by keywords, so that the example needs no key."""

import re

from shop import ORDERS

from agui_hitl.models import ModelCall, ModelRequest
from agui_hitl.testing import call
from agui_hitl.types import Call, Turn

REASONS = {"1044": "returned", "1045": "late"}
HELP = "I am a script, not a model. Ask me to **refund** or **show** an order by its number."

Reply = list[str | ModelCall]


def reply(request: ModelRequest) -> Reply:
    if request.tool_choice == "copilotkitSuggest":
        return [call(request.tool_choice, suggestions=suggestions(request))]
    last = request.history[-1]
    if not isinstance(last, Turn):
        return act_on(last.text.lower())
    for made in last.calls:
        if made.name == "ask_user" and made.status == "done":
            return act_on(f"refund {made.told}")
    return [" ".join(map(report, last.calls)), " Is there anything else?"]


def act_on(text: str) -> Reply:
    orders = [order for order in ORDERS if order in text]
    shows = [call("show_order", order=order) for order in orders if "show" in text]
    if "refund" not in text:
        return [*shows] or [HELP]
    if not orders:
        choices = [f"{order['id']}: {order['item']}" for order in ORDERS.values()]
        return [call("ask_user", question="Which order should I refund?", choices=choices)]
    dollars = re.search(r"\$(\d+(?:\.\d+)?)", text)
    refunds = [
        call(
            "refund",
            order=order,
            amount=float(dollars[1]) if dollars else ORDERS[order]["total"],
            reason=REASONS.get(order, "damaged"),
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
        return f"The customer gets **${made.args['amount']:.2f}** back for {made.args['order']}."
    return f"I did not refund order {made.args['order']}."


def suggestions(request: ModelRequest) -> list[dict[str, str]]:
    turns = [entry for entry in request.history if isinstance(entry, Turn)]
    seen = {made.args["order"] for turn in turns for made in turn.calls if made.name == "refund"}
    titles = [f"Refund order {order}" for order in ORDERS if order not in seen]
    return [{"title": title, "message": title} for title in titles[:2]]
