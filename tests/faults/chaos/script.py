"""What the provider says, and how it fails."""

import asyncio
import itertools
import json

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import call

STALL_SECONDS = 4
"""Past the adapter's `stall_timeout`."""


class Script:
    """A user message is a JSON list of tools to call. Each call gets an order of its own."""

    def __init__(self, ledger, random):
        self.faulty = True
        self._ledger = ledger
        self._random = random
        self._orders = itertools.count()

    async def reply(self, request):
        luck = self._random.random() if self.faulty else 1
        if luck < 0.02:
            self._ledger.write("fault", name="provider error")
            return ModelError(
                "Overloaded.", code=self._random.choice(["model_rate_limit", "other"])
            )
        if luck < 0.04:
            self._ledger.write("fault", name="provider error in mid-reply")
            return ["Let me see.", ModelError("Broke off.")]
        if luck < 0.05:
            self._ledger.write("fault", name="provider stall")
            await asyncio.sleep(STALL_SECONDS)
        last = request.messages[-1]
        tools = json.loads(last["content"]) if last["role"] == "user" else []
        return ["That is all." if not tools else "One moment.", *map(self._call, tools)]

    def _call(self, tool):
        order, amount = f"order-{next(self._orders)}", self._random.randrange(1, 1000)
        self._ledger.write("proposed", tool=tool, order=order, amount=amount)
        return call(tool, order=order, amount=amount, seconds=self._random.choice([0, 0.1, 0.3, 1]))
