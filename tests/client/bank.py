"""What the client's tests serve."""

from decimal import Decimal
from pathlib import Path

from agui_hitl import Agent, Approval, Caller, Service, ask_user, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.errors import OutcomeUnknown
from agui_hitl.testing import ScriptedModel, call

PROGRAM = Caller("program")
CLERK = Caller("clerk", roles=["finance"])
OPERATOR = Caller("controller", roles=["finance", "operator"])
FINANCE = Approval(roles=["finance"])


def token(caller):
    return f"secret-of-{caller.id}"


@tool(approval=FINANCE)
def pay(amount: Decimal, memo: str = "") -> str:
    """Pay a supplier."""
    with Path("ledger.txt").open("a") as ledger:
        print(amount, file=ledger)
    return f"paid {amount}"


@tool(approval=Approval(roles=["finance"], quorum=2))
def wire(amount: int) -> str:
    """Takes two people."""
    return "wired"


@tool(approval=Approval(remember=True))
def mail() -> str:
    """May be allowed for a whole thread."""
    return "sent"


@tool
def lose() -> str:
    """Never knows whether it took effect."""
    raise OutcomeUnknown("The line went dead.")


def reply(request):
    name = getattr(request.history[-1], "content", None)
    return {"mail": call("mail"), "ask": call("ask_user", question="Which?")}.get(name, "Done.")


def build(**options):
    return Service(
        Agent(ScriptedModel(reply), tools=[pay, wire, mail, lose, ask_user]),
        Agent(tools=[pay], name="branch"),
        auth=ApiKeys({token(each): each for each in (PROGRAM, CLERK, OPERATOR)}),
        **options,
    )


service = build()
