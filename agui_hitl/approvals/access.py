"""Who may see an approval, and who may decide it.

A principal is a user or a role, written as `user:ID` or `role:NAME`. The audience of a call is the
list of principals who may see it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from agui_hitl.core.values import Caller

LOCAL = Caller("local")
"""The one user of a service without auth, and Python code that names no caller. It is trusted."""


@dataclass(frozen=True, slots=True)
class Approvers:
    """The people who may decide one call. With no roles and no users, that is the requester."""

    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    self_approval: bool = True
    """Whether the requester may decide, if they are among those."""

    @property
    def principals(self) -> list[str]:
        return [*map(_role, self.roles), *map(user, self.users)]

    def why_not(self, caller: Caller, requester: str) -> str | None:
        """Say why the caller may not decide, or return None if they may."""
        if caller.id == requester and not self.self_approval:
            return "You asked for this call, so someone else has to approve it."
        allowed = self.principals or [user(requester)]
        if caller.id != LOCAL.id and set(allowed).isdisjoint(principals(caller)):
            named = [*(f"the role {role}" for role in self.roles), *self.users] or [requester]
            return f"Only {' or '.join(named)} may decide this call."
        return None


class Viewer:
    """A caller as a reader of approvals and of the audit trail."""

    def __init__(self, caller: Caller = LOCAL, operator_role: str | None = None) -> None:
        self.caller = caller
        self.is_operator = caller.id == LOCAL.id or operator_role in caller.roles
        self.principals = None if self.is_operator else principals(caller)
        """The viewer sees what is meant for any of these. None means everything."""

    def sees(self, audience: Sequence[str]) -> bool:
        return self.principals is None or any(each in audience for each in self.principals)


def owns(caller: Caller, owner: str) -> bool:
    """Whether the caller may act as the owner of a thread."""
    return caller.id in (owner, LOCAL.id)


def audience(requester: str, approvers: Approvers | None) -> list[str]:
    return list(dict.fromkeys([user(requester), *(approvers.principals if approvers else ())]))


def principals(caller: Caller) -> list[str]:
    return [user(caller.id), *map(_role, caller.roles)]


def user(user_id: str) -> str:
    return f"user:{user_id}"


def _role(name: str) -> str:
    return f"role:{name}"
