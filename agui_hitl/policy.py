"""Agent-level rules that allow, ask about or deny a call.

A policy is a function, sync or async, from a `Proposal` to a `Verdict`. The strictest verdict wins,
so a policy's `allow()` never lifts a tool's own `approval=`.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from agui_hitl.approvals.rules import Verdict
from agui_hitl.core.values import Caller
from agui_hitl.tools import RunContext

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
    """A call that has not run yet, as a policy or a preview sees it.

    Attributes:
        tool: The name of the tool.
        args: The validated arguments, as the tool would get them.
        caller: The owner of the thread, who asked for the run.
        thread_id: The thread that the call belongs to.
        state: A copy of the thread's shared state.
    """

    tool: str
    args: dict[str, Any]
    caller: Caller
    thread_id: str
    state: Any

    @property
    def context(self) -> RunContext:
        """The run's context, as tools, toolsets and instructions get it."""
        return RunContext.of(self.thread_id, self.caller, self.state)


Policy = Callable[[Proposal], Verdict | Awaitable[Verdict]]
"""A function, sync or async, that judges a call."""


def allow(reason: str | None = None) -> Verdict:
    """Have no objection to a call. `reason` goes to the audit trail."""
    return Verdict("allow", reason)


def ask(reason: str | None = None) -> Verdict:
    """Have a person approve a call. Its card shows `reason`."""
    return Verdict("ask", reason)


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
