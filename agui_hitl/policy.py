"""Agent-level rules that allow, ask about or deny a call.

A policy is a function, sync or async, from a `Proposal` to a `Verdict`. The strictest opinion wins,
so a policy's `allow()` never lifts a tool's own `approval=`.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from agui_hitl.core.values import Caller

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
class Proposal:
    """A call that has not run yet."""

    tool: str
    args: dict[str, Any]
    """Validated: the values that the tool would get."""
    caller: Caller
    """Whose thread it is."""
    thread_id: str
    state: Any
    """A copy of the thread's shared state."""


@dataclass(frozen=True)
class Verdict:
    action: Literal["allow", "ask", "deny"]
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.action not in ("allow", "ask", "deny"):
            raise ValueError(f"A verdict is allow, ask or deny, not {self.action!r}.")


Policy = Callable[[Proposal], Verdict | Awaitable[Verdict]]


def allow(reason: str | None = None) -> Verdict:
    return Verdict("allow", reason)


def ask(reason: str | None = None) -> Verdict:
    return Verdict("ask", reason)


def deny(reason: str) -> Verdict:
    return Verdict("deny", reason)


def ask_for(*patterns: str, reason: str | None = None) -> Policy:
    """Ask before tools whose name matches a pattern, such as `delete_*`."""
    return _ByName(patterns, ask(reason), allow())


def ask_unless(*patterns: str, reason: str | None = None) -> Policy:
    """Ask before every tool but these."""
    return _ByName(patterns, allow(), ask(reason))


def deny_tools(*patterns: str, reason: str = "This tool is not allowed.") -> Policy:
    """Never run these tools."""
    return _ByName(patterns, deny(reason), allow())


def deny_unless(*patterns: str, reason: str = "This tool is not allowed.") -> Policy:
    """Run no tool but these."""
    return _ByName(patterns, allow(), deny(reason))


def unmatched_patterns(policies: Iterable[Policy], tools: Collection[str]) -> list[str]:
    """Patterns that guard nothing, as a misspelt one does."""
    return [
        pattern
        for policy in policies
        if isinstance(policy, _ByName) and policy.matching.action != "allow"
        for pattern in policy.patterns
        if not any(fnmatchcase(tool, pattern) for tool in tools)
    ]


@dataclass(frozen=True)
class _ByName:
    patterns: tuple[str, ...]
    matching: Verdict
    other: Verdict

    def __post_init__(self) -> None:
        if not all(isinstance(pattern, str) for pattern in self.patterns):
            raise TypeError("Give each pattern as its own argument, as in ask_for(*names).")

    async def __call__(self, proposal: Proposal) -> Verdict:
        matches = any(fnmatchcase(proposal.tool, pattern) for pattern in self.patterns)
        return self.matching if matches else self.other
