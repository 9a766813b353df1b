"""Agent-level rules that allow, ask about or deny a call.

A policy is a function, sync or async, from a `Proposal` to a `Verdict`. The strictest verdict wins,
so a policy's `allow()` never lifts a tool's own `approval=`. Each rule that asks must be met.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Generic, cast

from agui_hitl.approvals.rules import Verdict, names
from agui_hitl.core.values import Caller
from agui_hitl.tools.context import Deps, RunContext

__all__ = [
    "Policy",
    "Proposal",
    "Verdict",
    "allow",
    "ask",
    "ask_for",
    "ask_unless",
    "deny",
    "deny_tools",
    "deny_unless",
]


@dataclass(frozen=True)
class Proposal(Generic[Deps]):
    """A call that has not run yet, as a policy or a preview sees it.

    Attributes:
        tool: The name of the tool.
        args: The validated arguments, as the tool would get them.
        caller: The owner of the thread, who asked for the run.
        thread_id: The thread that the call belongs to.
        state: A copy of the thread's shared state.
        deps: What `Service(deps=...)` has built for the caller.
    """

    tool: str
    args: dict[str, Any]
    caller: Caller
    thread_id: str
    state: Any
    deps: Deps = field(default=cast("Any", None), repr=False, compare=False)

    @property
    def context(self) -> RunContext[Deps]:
        """The run's context, as tools, toolsets and instructions get it."""
        return RunContext.of(self.thread_id, self.caller, self.state, self.deps)


Policy = Callable[[Proposal], Verdict | Awaitable[Verdict]]
"""A function, sync or async, that judges a call."""


def allow(reason: str | None = None) -> Verdict:
    """Have no objection to a call. `reason` goes to the audit trail."""
    return Verdict("allow", reason)


def ask(
    reason: str | None = None,
    *,
    roles: Collection[str] | None = None,
    users: Collection[str] | None = None,
    quorum: int = 1,
    self_approval: bool | None = None,
) -> Verdict:
    """Have people approve a call.

    Args:
        reason: What the card shows.
        roles: The roles that may decide. With no roles and no users, the tool's approvers do.
        users: The ids of users who may decide.
        quorum: How many distinct people must say yes.
        self_approval: Whether the requester may be one of them. By default the tool's rules say.
    """
    named_roles = names("roles", () if roles is None else roles)
    named_users = names("users", () if users is None else users)
    if not (named_roles or named_users or (roles is None and users is None)):
        # A lookup that found nobody must not leave the call to its requester.
        raise ValueError("ask() was given roles or users, and they name nobody.")
    return Verdict(
        "ask",
        reason,
        roles=named_roles,
        users=named_users,
        quorum=quorum,
        self_approval=self_approval,
    )


def deny(reason: str) -> Verdict:
    """Forbid a call. The model reads `reason`."""
    return Verdict("deny", reason)


def ask_for(*patterns: str, reason: str | None = None) -> Policy:
    """Make a policy that asks before the tools that match a pattern, and allows the others.

    Args:
        patterns: Tool names, or shell patterns such as `delete_*`.
        reason: What the card shows.
    """
    return _ByName(patterns, ask(reason), allow())


def ask_unless(*patterns: str, reason: str | None = None) -> Policy:
    """Make a policy that allows the tools that match a pattern, and asks before the others.

    Args:
        patterns: Tool names, or shell patterns such as `get_*`.
        reason: What the card shows.
    """
    return _ByName(patterns, allow(), ask(reason))


def deny_tools(*patterns: str, reason: str = "This tool is not allowed.") -> Policy:
    """Make a policy that denies the tools that match a pattern, and allows the others.

    Args:
        patterns: Tool names, or shell patterns such as `drop_*`.
        reason: What the model reads.
    """
    return _ByName(patterns, deny(reason), allow())


def deny_unless(*patterns: str, reason: str = "This tool is not allowed.") -> Policy:
    """Make a policy that allows the tools that match a pattern, and denies the others.

    Args:
        patterns: Tool names, or shell patterns such as `get_*`.
        reason: What the model reads.
    """
    return _ByName(patterns, allow(), deny(reason))


def unmatched_patterns(policies: Iterable[Policy], tools: Collection[str]) -> list[str]:
    """Find the patterns that match no tool, as a misspelt one does."""
    return [
        pattern
        for policy in policies
        if isinstance(policy, _ByName) and policy.matching.action != "allow"
        for pattern in policy.patterns
        if not any(fnmatchcase(tool, pattern) for tool in tools)
    ]


def actions_by_name(policies: Iterable[Policy], tool: str) -> set[str | None]:
    """What the policies say of any call of a tool. None stands for one that goes by more."""
    return {each.on(tool).action if isinstance(each, _ByName) else None for each in policies}


@dataclass(frozen=True)
class _ByName:
    patterns: tuple[str, ...]
    matching: Verdict
    other: Verdict

    def __post_init__(self) -> None:
        if not all(isinstance(pattern, str) for pattern in self.patterns):
            raise TypeError("Give each pattern as its own argument, as in ask_for(*names).")

    async def __call__(self, proposal: Proposal) -> Verdict:
        return self.on(proposal.tool)

    def on(self, tool: str) -> Verdict:
        matches = any(fnmatchcase(tool, pattern) for pattern in self.patterns)
        return self.matching if matches else self.other
