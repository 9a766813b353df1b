"""The service that makes the saved data of format 2."""

import asyncio
from collections import defaultdict

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import ScriptedModel, call, think
from tests.notify.slack_app import slack_at
from tests.storage.agency import IBAN, NIGHT, Agency

REPLIES = {
    "Pay.": call("pay", amount=100),
    "Refund.": call("refund", amount=10),
    "Refund more.": call("refund", amount=20),
    "Note.": call("note", text="first"),
    "Ship.": call("ship", order=1),
    "Wire.": call("wire", amount=900, iban=IBAN),
    "Order.": call("order", item="desks"),
    "Chase.": call("chase", invoice=7),
    "Export.": call("export", table="sales"),
    "Shelve.": call("shelve", box=3),
    "Plan.": call("carry_out", steps=["pack", "post", "bill"]),
    "Write.": call("write", text="A draft."),
    "Chart.": [think("A picture helps."), "Drawing.", call("chart")],
    "Ask.": call("pick_size", question="Which size?"),
    "Fail.": ModelError("The provider is down."),
}


def reply(request):
    """`billing: clerk: Note.` hands a task down twice."""
    said = str(getattr(request.history[-1], "content", ""))
    agent, _, task = said.partition(": ")
    return call(agent, task=task) if agent in ("billing", "clerk") else REPLIES.get(said, "Done.")


def notify(event):
    if event.tenant == "acme":
        raise ConnectionError


class Held(Agency):
    """At night, the tool `ship` waits until it is let go."""

    def __init__(self):
        super().__init__()
        self.held = defaultdict(asyncio.Event)

    async def work(self, context, name, argument):
        if (context.caller.tenant, name) == (NIGHT, "ship"):
            await self.held[context.thread_id].wait()
        return await super().work(context, name, argument)

    def on(self, store_url, slack_url):
        def channel(approval):
            return "C0FINANCE" if approval.thread_id == "quorum" else None

        channels = [slack_at(slack_url, channel=channel)]
        model = ScriptedModel(reply, keep=0)
        return self.service(model, store=store_url, notify=notify, channels=channels)
