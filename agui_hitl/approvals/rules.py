"""The rules under which a tool is approved."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, get_args

from agui_hitl.core.calls import Choice
from agui_hitl.core.values import Caller

Predicate = Callable[[dict[str, Any], Caller], bool | Awaitable[bool]]

DAY = 24 * 60 * 60.0


@dataclass(frozen=True, kw_only=True)
class Approval:
    when: bool | Predicate = True
    """Whether to ask, by the validated arguments and the caller. False leaves it to the policy."""
    description: str | Callable[[dict[str, Any]], str | Awaitable[str]] | None = None
    """For the card: a format string over the arguments, or a function of them."""
    preview: Callable[..., Any] | None = None
    """A function of a `Proposal` that gives text, or `{"before": ..., "after": ...}`."""
    decisions: Collection[Choice] = ("approve", "edit", "reject")
    roles: Collection[str] = ()
    """Who may decide. With no roles and no users, it is the requester."""
    users: Collection[str] = ()
    self_approval: bool = True
    timeout: float | None = DAY
    """Seconds until an unanswered call is denied. None waits for ever."""
    remember: bool = False
    """Whether an approver may allow the tool for the rest of the thread."""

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
        if self.timeout is not None and not 0 < self.timeout <= 36_500 * DAY:
            raise ValueError(f"Approval.timeout takes seconds, or None: {self.timeout!r}.")


def _check_parameters(name: str, function: object, *expected: str) -> None:
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*expected)
        except TypeError:
            raise TypeError(f"Approval.{name} must take ({', '.join(expected)}).") from None
