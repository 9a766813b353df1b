"""Who may see an approval, and who may decide it.

A principal is a user or a role, written as `user:ID` or `role:NAME`, or `*` for the operators. A
tenant's principals begin with its `scope`, so that they match nobody in another tenant. The
audience of a call is the list of principals who may see it.
"""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from msgspec import Struct

from agui_hitl.core.values import Caller

LOCAL = Caller("local")
"""The one user of a service without auth, and Python code that names no caller. It is trusted."""

LOCAL_PROGRAM = "local:program"
"""Makes the keyed calls that name no caller, so that `LOCAL` is someone else and may approve."""

TENANT_PREFIX = "tenant:"
EVERY_TENANT = f"{TENANT_PREFIX}*"
"""The principal under which trusted code finds what belongs to any tenant."""


class Approvers(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The people whose yes one rule asks for. With no roles and no users, that is the requester."""

    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    self_approval: bool = True
    """Whether the requester may decide, if they are among those."""
    quorum: int = 1
    """How many of them must say yes."""

    @property
    def principals(self) -> list[str]:
        return [*map(_role, self.roles), *map(user, self.users)]

    def named_users(self, requester: str) -> tuple[str, ...]:
        return self.users if self.roles or self.users else (requester,)

    def include(self, caller: Caller, requester: str) -> bool:
        if caller.id == requester and not self.self_approval:
            return False
        is_named = caller.id in (LOCAL.id, *self.named_users(requester))
        return is_named or any(role in self.roles for role in caller.roles)

    def imply(self, other: "Approvers") -> bool:
        """Whether the other rule asks the same people for no more than this one does."""
        is_as_strict = self.quorum >= other.quorum and self.self_approval <= other.self_approval
        return is_as_strict and set(self.principals) == set(other.principals)

    def are_too_few(self, requester: str) -> bool:
        """Whether the quorum is out of reach. Nobody here knows how many people hold a role."""
        barred = () if self.self_approval else (requester,)
        people = set(self.named_users(requester)).difference(barred)
        return not self.roles and len(people) < self.quorum


def why_not(rules: Sequence[Approvers], caller: Caller, requester: str) -> str | None:
    """Say why none of the rules lets the caller decide, or return None if one does."""
    if any(rule.include(caller, requester) for rule in rules):
        return None
    if caller.id == requester and not all(rule.self_approval for rule in rules):
        return "You asked for this call, so someone else has to approve it."
    roles = [f"the role {role}" for rule in rules for role in rule.roles]
    users = [name for rule in rules for name in rule.named_users(requester)]
    return f"Only {' or '.join(dict.fromkeys(roles + users))} may decide this call."


class Viewer:
    """A caller as a reader of approvals and of the audit trail."""

    def __init__(self, caller: Caller = LOCAL, operator_role: str | None = None) -> None:
        self.caller = caller
        self.is_operator = caller.id == LOCAL.id or operator_role in caller.roles
        own = [user(caller.id), *map(_role, caller.roles)]
        self.principals = scoped(caller.tenant, ["*"] if self.is_operator else own)
        """The viewer sees what is meant for any of these."""
        if spans_tenants(caller):
            self.principals.append(EVERY_TENANT)

    @property
    def journal_tags(self) -> list[str] | None:
        """None means every line: format 1 left the operators out of its audiences."""
        return None if "*" in self.principals else self.principals

    def may_reassign(self, requester: str) -> bool:
        """An operator who could choose the approvers of their own call would need none."""
        return self.is_operator and (self.caller.id != requester or requester == LOCAL.id)

    def sees(self, audience: Sequence[str]) -> bool:
        if "*" in self.principals:
            is_tenants = any(each.startswith(TENANT_PREFIX) for each in audience[:1])
            return EVERY_TENANT in self.principals or not is_tenants
        return any(each in audience for each in self.principals)


def spans_tenants(caller: Caller) -> bool:
    return caller.id == LOCAL.id and caller.tenant is None


def owns(caller: Caller, owner: str) -> bool:
    """Whether the caller may act as the owner of a thread in their tenant."""
    return caller.id in (owner, LOCAL.id)


def audience(tenant: str | None, principals: Iterable[str]) -> list[str]:
    return scoped(tenant, dict.fromkeys(principals if tenant is None else ["*", *principals]))


def is_requester(audience: Sequence[str], principal: str) -> bool:
    """Whether a call's audience names this principal as its requester, who always comes first."""
    return principal == next((each for each in audience if not _is_operators(each)), None)


def _is_operators(principal: str) -> bool:
    return principal.startswith(TENANT_PREFIX) and principal.partition("/")[2] == "*"


def scope(tenant: str | None) -> str:
    """The prefix of a tenant's principals and keys. Quoting keeps one from posing as another."""
    return "" if tenant is None else f"{TENANT_PREFIX}{quote(tenant, safe='')}/"


def scoped(tenant: str | None, principals: Iterable[str]) -> list[str]:
    prefix = scope(tenant)
    return [prefix + each for each in principals]


def user(user_id: str) -> str:
    return f"user:{user_id}"


def _role(name: str) -> str:
    return f"role:{name}"
