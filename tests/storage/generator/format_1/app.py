"""The service that makes the saved data. It runs only on the released code."""

# These are the release's modules, which the sorter cannot find.
# isort: skip_file

import asyncio
import dataclasses
import os
import time
from pathlib import Path

from agui_hitl import ask_user
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage
from agui_hitl.models import ModelCall, Reply
from agui_hitl.testing import ScriptedModel, call, think
from tests.storage.office import MID_RUN, Office
from tests.support.serving import eventually

FOLDER = Path(os.environ["FOLDER"])

_now, _shift = time.time, float(os.environ["CLOCK_SHIFT"])
time.time = lambda: _now() - _shift
# Otherwise a question expires after a day.
ask_user.approval = dataclasses.replace(ask_user.approval, timeout=None)

REPLIES = {
    "Pay.": call("pay", amount=100),
    "Publish.": call("publish", page="news"),
    "Ask.": call("ask_user", question="Which size?", choices=["small", "large"]),
    "Pick.": call("pick_colour", hint="warm"),
    "Note.": call("note", text="first"),
    "Note twice.": [call("note", text="first"), call("note", text="second")],
    "Refund.": call("refund", amount=10),
    "Refund more.": call("refund", amount=20),
    "Do it all.": [
        call("pay", amount=5),
        call("publish", page="all"),
        call("note", text="all"),
        call("refund", amount=5),
        call("pick_colour"),
    ],
    "Count.": [
        think("One more."),
        "Counting\N{HORIZONTAL ELLIPSIS}",
        ModelCall("count", '{"step":1}', {"signature": "of the call"}),
        call("missing"),
    ],
    "Hurry.": call("hurry"),
    "Stall.": call("stall"),
    "Fail.": ModelError("The provider is down."),
    "Ship.": call("ship", order=1),
    "Sync.": call("sync", folder="reports"),
}


def reply(request):
    return REPLIES.get(getattr(request.history[-1], "content", None), "Done.")


class Model(ScriptedModel):
    def __init__(self, name):
        super().__init__(reply)
        self.name = name

    async def stream(self, request):
        async for event in super().stream(request):
            if isinstance(event, Reply) and getattr(request.history[0], "content", "") == "Count.":
                event.echo = {"signature": "of the turn"}
                event.usage = Usage(self.name, 30, 20, 50, 10, 5) if event.calls else Usage()
            yield event


class Held(Office):
    async def work(self, context, name, argument):
        if context.thread_id in (*MID_RUN, "late"):
            (FOLDER / f"{context.thread_id}.key").write_text(context.idempotency_key)
            await eventually((FOLDER / f"{context.thread_id}.go").exists, None)
        return await super().work(context, name, argument)


async def notify(event):
    if event.approval.thread_id in ("finance", "options") and event.approval.status == "pending":
        raise ConnectionError
    if event.approval.thread_id == "named":
        (FOLDER / "notifying").touch()
        await asyncio.Future()


service = Held().service(Model("scripted"), Model("careful"), on_approval=notify, lease=2)
