"""Pauses threads in a store, through the real service: `python -m benchmarks.fill URL N TIMEOUT`.

Its model is a function, since 100,000 runs through HTTP and a provider would take too long.
"""

import sys
from itertools import count

import uvloop

from agui_hitl import Agent, Approval, Service, tool
from agui_hitl.testing import ScriptedModel, call
from benchmarks.script import Script
from benchmarks.targets import shop
from benchmarks.tasks import repeat

_CLIENTS = 32


async def fill(store: str, threads: int, timeout: float) -> None:
    model = ScriptedModel(lambda request: call("refund", order="backlog", amount=12.5), keep=0)
    refund = tool(approval=Approval(timeout=timeout))(shop.refund)
    numbers = count()
    async with Service(Agent(model, tools=[refund]), store=store) as service:

        async def pause() -> None:
            script = Script(name=f"backlog-{next(numbers)}", user_messages=1, tokens=1)
            async for event in service.run(script.encode()):
                if event.type == "RUN_ERROR":
                    raise RuntimeError(event)

        await repeat(pause, threads, _CLIENTS)


if __name__ == "__main__":
    uvloop.run(fill(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
