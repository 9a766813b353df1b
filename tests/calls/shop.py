"""A service without a model, whose refunds a program asks for."""

from decimal import Decimal

from agui_hitl import Agent, Caller, Service, tool
from agui_hitl.auth import ApiKeys

BOT = Caller("bot", ["finance"])
OPERATOR = Caller("operator", ["operator"])
CONTROLLER = Caller("controller", ["finance"])
KEYS = ApiKeys({f"{each.id}-key": each for each in (BOT, OPERATOR, CONTROLLER)})
REFUND = {"order": "A1", "amount": 80}


def by(caller):
    return {"authorization": f"Bearer {caller.id}-key"}


class Shop:
    def __init__(self):
        self.refunded, self.looked_up = [], []

    def service(self, store="memory://", rules=True, policy=(), tools=(), **settings):
        @tool(approval=rules)
        async def refund(order: str, amount: Decimal, reason: str = "none") -> str:
            """Pay an order back."""
            self.refunded.append((order, amount))
            return f"Refunded {amount}."

        async def look_up(order: str) -> dict:
            self.looked_up.append(order)
            return {"order": order, "times": len(self.looked_up)}

        agent = Agent(tools=[refund, look_up, *tools], policy=policy)
        return Service(agent, store=store, **settings)


def ask(service, key="key", args=REFUND, caller=BOT, **more):
    return service.call("refund", args, key=key, caller=caller, **more)
