"""Who may see and decide what."""

from agui_hitl.core.calls import Ask, Call
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller

LOCAL = Caller("local")
"""The one user of a service without auth, and Python code that names no caller."""


def owns(caller: Caller, thread: Thread) -> bool:
    return caller.id in (thread.head.owner, LOCAL.id)


def user(user_id: str) -> str:
    return f"user:{user_id}"


def principals(caller: Caller) -> list[str]:
    return [user(caller.id), *(f"role:{role}" for role in caller.roles)]


def audience(thread: Thread, call: Call) -> list[str]:
    """The principals who may see a call: the thread's owner and the call's approvers."""
    approvers = _approvers(call.ask) if call.ask else []
    return list(dict.fromkeys([user(thread.head.owner), *approvers]))


def why_not_approver(caller: Caller, requester: str, ask: Ask) -> str | None:
    if caller.id == requester and not ask.self_approval:
        return "You asked for this call, so someone else has to approve it."
    approvers = _approvers(ask) or [user(requester)]
    if caller.id != LOCAL.id and not set(approvers) & set(principals(caller)):
        named = [*(f"the role {role}" for role in ask.roles), *ask.users] or [requester]
        return f"Only {' or '.join(named)} may decide this call."
    return None


def _approvers(ask: Ask) -> list[str]:
    return [*(f"role:{role}" for role in ask.roles), *map(user, ask.users)]
