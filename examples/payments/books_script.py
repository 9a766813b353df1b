"""A stand-in for the model that goes by keywords, so that the example needs no key."""

import re

from agui_hitl.models import ModelCall, ModelRequest
from agui_hitl.testing import call
from agui_hitl.types import Turn

PAYMENT = re.compile(r"pay (\d{1,12}) to (.+) from (\w+)", re.IGNORECASE)
HELP = 'I am a script, not a model. Say "Pay 400 to the printer from sales", or ask for a report.'


def reply(request: ModelRequest) -> str | ModelCall:
    last = request.history[-1]
    if isinstance(last, Turn):
        return " ".join(made.told for made in last.calls)
    if asked := PAYMENT.search(last.text):
        return call("pay", amount=int(asked[1]), payee=asked[2], centre=asked[3])
    if "report" in last.text.lower():
        is_offered = any(tool.name == "spending_report" for tool in request.tools)
        return call("spending_report") if is_offered else "I have no tool for reports."
    return f"{HELP} I was told: {request.instructions}"
