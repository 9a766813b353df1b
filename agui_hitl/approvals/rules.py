"""The rules that say whether a call needs approval and from whom, and the request they make."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal, get_args

from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Choice
from agui_hitl.core.values import Caller, Duration, as_text, new_id, seconds, shorten

Predicate = Callable[[dict[str, Any], Caller], bool | Awaitable[bool]]
"""A function of a call's validated arguments and its requester that says whether to ask."""

DAY = 24 * 60 * 60.0
REASON_CHARS = 2_000


@dataclass(frozen=True, kw_only=True)
class Approval:
    """The rules under which one tool's calls are approved. Pass it as `@tool(approval=...)`.

    Args:
        when: Whether to ask: a bool, or a function of the validated arguments and the requester.
            False leaves it to the agent's policy.
        description: The call in words, for its card: a format string over the arguments, or a
            function of them.
        preview: A function of a `Proposal` that shows what the call would do. It returns text,
            or `{"before": ..., "after": ...}`.
        decisions: Which of `approve`, `edit` and `reject` an approver may choose.
        roles: The roles that may decide. With no roles and no users, the requester decides.
        users: The ids of users who may decide.
        self_approval: Whether the requester may decide, if they are among those.
        timeout: How long a call waits before it is denied, in seconds or as a `timedelta`.
            None waits for ever.
        remember: Whether an approver may allow the tool for the rest of the thread.
    """

    when: bool | Predicate = True
    description: str | Callable[[dict[str, Any]], str | Awaitable[str]] | None = None
    preview: Callable[..., Any] | None = None
    decisions: Collection[Choice] = ("approve", "edit", "reject")
    roles: Collection[str] = ()
    users: Collection[str] = ()
    self_approval: bool = True
    timeout: Duration | None = DAY
    remember: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.when, bool) or callable(self.when)):
            raise TypeError(f"approval takes a bool, a predicate or an Approval: {self.when!r}.")
        _check_parameters("when", self.when, "args", "caller")
        _check_parameters("description", self.description, "args")
        _check_parameters("preview", self.preview, "proposal")
        for name in ("decisions", "roles", "users"):
            if isinstance(getattr(self, name), str):
                raise TypeError(f"Approval.{name} takes a list, not one string.")
        chosen = set(self.decisions)
        if not chosen <= set(get_args(Choice)) or not chosen & {"approve", "edit"}:
            raise ValueError(
                "Approval.decisions takes approve, edit and reject, and needs one of the first "
                f"two: {list(self.decisions)}."
            )
        if not (self.self_approval or self.roles or self.users):
            raise ValueError("With self_approval=False, name the roles or users who may approve.")
        if self.timeout is not None and not 0 < seconds(self.timeout) <= 36_500 * DAY:
            raise ValueError(f"Approval.timeout takes seconds, or None: {self.timeout!r}.")


@dataclass(frozen=True)
class Verdict:
    """What a policy says of a call. Make one with `allow`, `ask` or `deny`.

    Attributes:
        action: Whether the call may run, needs a person's approval, or must not run.
        reason: Why. The card shows it for `ask`, and the model reads it for `deny`.
    """

    action: Literal["allow", "ask", "deny"]
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.action not in ("allow", "ask", "deny"):
            raise ValueError(f"A verdict is allow, ask or deny, not {self.action!r}.")
        if self.reason is not None:
            object.__setattr__(self, "reason", shorten(as_text(self.reason), REASON_CHARS))


def request_for(rules: Approval, verdict: Verdict, agent: str, now: float) -> ApprovalRequest:
    """Work out what the rules ask of whom. The request's card is worded later.

    This is the one place where approvers are resolved: when a call is proposed, after it is
    edited, and just before a call starts under a grant.
    """
    request = ApprovalRequest(
        id=new_id(),
        description="",
        at=now,
        expires_at=now + seconds(rules.timeout) if rules.timeout else None,
        why=verdict.reason,
        decisions=tuple(rules.decisions),
        can_remember=rules.remember,
        agent=agent,
    )
    request.approvers = Approvers(tuple(rules.roles), tuple(rules.users), rules.self_approval)
    return request


def _check_parameters(name: str, function: object, *expected: str) -> None:
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*expected)
        except TypeError:
            raise TypeError(f"Approval.{name} must take ({', '.join(expected)}).") from None
