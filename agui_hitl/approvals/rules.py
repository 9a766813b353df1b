"""The rules that say whether a call needs approval and from whom, and the request they make."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, cast, get_args

from msgspec.structs import replace

from agui_hitl.approvals import votes
from agui_hitl.approvals.access import Approvers
from agui_hitl.approvals.request import ApprovalRequest, Choice, Timers
from agui_hitl.core.values import Caller, Duration, as_text, new_id, seconds, shorten, well_formed

Predicate = Callable[[dict[str, Any], Caller], bool | Awaitable[bool]]
"""A function of a call's validated arguments and its requester that says whether to ask."""

DAY = 24 * 60 * 60.0
REASON_CHARS = 2_000


class _Unstated(int):
    """A default that reads as True, and can still be told from a True that someone wrote."""

    def __repr__(self) -> str:
        return "True"


_UNSTATED = cast("bool", _Unstated(1))


class Program(NamedTuple):
    """The requester of a keyed call, and the role that decides where a rule names nobody else."""

    id: str
    operator_role: str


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
        self_approval: Whether the requester may decide, if they are among those. The program
            that makes a keyed call may only if this is given as True, or if `users` names it.
        timeout: How long a call waits before it is denied, in seconds or as a `timedelta`.
            None waits for ever.
        remember: Whether an approver may allow the tool for the rest of the thread.
        quorum: How many distinct approvers must say yes. Any no ends the wait.
        remind_after: How long a call waits before the event `approval_reminder` is sent.
        escalate_after: How long a call waits before the roles `escalate_to` may decide it too.
        escalate_to: The roles that are then added, with the event `approval_escalated`.
        background: Whether the chat goes on while a call waits. The agent then says what
            happened once the call has been decided, and has run.
    """

    when: bool | Predicate = True
    description: str | Callable[[dict[str, Any]], str | Awaitable[str]] | None = None
    preview: Callable[..., Any] | None = None
    decisions: Collection[Choice] = ("approve", "edit", "reject")
    roles: Collection[str] = ()
    users: Collection[str] = ()
    self_approval: bool = _UNSTATED
    timeout: Duration | None = DAY
    remember: bool = False
    quorum: int = 1
    remind_after: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: Collection[str] = ()
    background: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.when, bool) or callable(self.when)):
            raise TypeError(f"approval takes a bool, a predicate or an Approval: {self.when!r}.")
        if not isinstance(self.background, bool):
            raise TypeError(f"Approval.background takes True or False, not {self.background!r}.")
        check_parameters("Approval.when", self.when, "args", "caller")
        check_parameters("Approval.description", self.description, "args")
        check_parameters("Approval.preview", self.preview, "proposal")
        for name in ("decisions", "roles", "users", "escalate_to"):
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
        check_quorum(self.quorum, self.roles, self.users)
        if self.remember and self.quorum > 1:
            raise ValueError("A grant never lifts a quorum, so remember=True needs quorum=1.")
        self._check_timers()

    def _check_timers(self) -> None:
        longest = 36_500 * DAY if self.timeout is None else seconds(self.timeout)
        for name in ("remind_after", "escalate_after"):
            after = getattr(self, name)
            if after is not None and not 0 < seconds(after) < longest:
                raise ValueError(
                    f"Approval.{name} takes seconds above zero and below the timeout of "
                    f"{longest:g}, not {after!r}."
                )
        if (self.escalate_after is None) == bool(names("escalate_to", self.escalate_to)):
            raise ValueError("Give escalate_after and escalate_to together.")


@dataclass(frozen=True)
class Verdict:
    """What a policy says of a call. Make one with `allow`, `ask` or `deny`.

    Attributes:
        action: Whether the call may run, needs a person's approval, or must not run.
        reason: Why. The card shows it for `ask`, and the model reads it for `deny`.
        roles: The roles that `ask` names.
        users: The users that `ask` names. With no roles and no users, the tool's approvers decide.
        quorum: How many of them must say yes.
        self_approval: Whether the requester may be one of them. None leaves it to the tool's rules.
    """

    action: Literal["allow", "ask", "deny"]
    reason: str | None = None
    _: KW_ONLY
    roles: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    quorum: int = 1
    self_approval: bool | None = None

    def __post_init__(self) -> None:
        if self.action not in ("allow", "ask", "deny"):
            raise ValueError(f"A verdict is allow, ask or deny, not {self.action!r}.")
        if self.reason is not None:
            object.__setattr__(self, "reason", shorten(as_text(self.reason), REASON_CHARS))
        object.__setattr__(self, "roles", names("roles", self.roles))
        object.__setattr__(self, "users", names("users", self.users))
        if not (self.self_approval is None or isinstance(self.self_approval, bool)):
            raise TypeError(f"self_approval takes True or False, not {self.self_approval!r}.")
        # Without names of its own, it may get roles from the tool.
        check_quorum(self.quorum, self.roles or not self.users, self.users)

    @property
    def chooses_approvers(self) -> bool:
        """Whether it asks for anything else than the tool's own approvers."""
        return bool(self.roles or self.users or self.quorum > 1 or self.self_approval is False)


@dataclass(frozen=True, slots=True)
class Ruling:
    """What all the rules together say of a call: the strictest action, and each rule that asks."""

    action: Literal["allow", "ask", "deny"]
    reason: str | None = None
    asks: tuple[Verdict, ...] = ()

    @classmethod
    def of(cls, *verdicts: Verdict) -> "Ruling":
        if denial := next((each for each in verdicts if each.action == "deny"), None):
            return cls("deny", denial.reason)
        if asks := tuple(each for each in verdicts if each.action == "ask"):
            reasons = dict.fromkeys(each.reason for each in asks if each.reason)
            return cls("ask", shorten(" ".join(reasons), REASON_CHARS) or None, asks)
        return cls("allow", verdicts[-1].reason if verdicts else None)


def request_for(
    rules: Approval, ruling: Ruling, agent: str, now: float, program: Program | None = None
) -> ApprovalRequest:
    """Work out what the rules ask of whom. The request's card is worded later.

    This is the one place where approvers are resolved: when a call is proposed, after it is
    edited, and just before it starts.
    """
    asked = approvers_for(rules, ruling.asks or [Verdict("ask")], program)
    request = ApprovalRequest(
        id=new_id(),
        description="",
        at=now,
        expires_at=_after(now, rules.timeout),
        why=ruling.reason,
        decisions=tuple(rules.decisions),
        can_remember=rules.remember and votes.one_is_enough(asked) and program is None,
        agent=agent,
        background=rules.background and program is None,
        lacks_own_rule=all(each.chooses_approvers for each in ruling.asks),
    )
    if rules.quorum > 1 or any(each.chooses_approvers for each in ruling.asks):
        request.listed_rules = asked
    else:
        request.roles, request.users = asked[0].roles, asked[0].users
        request.self_approval = asked[0].self_approval
    if rules.remind_after or rules.escalate_after:
        times = _after(now, rules.remind_after), _after(now, rules.escalate_after)
        request.timers = Timers(*times, tuple(rules.escalate_to))
    return request


def approvers_for(
    rules: Approval, asks: Sequence[Verdict], program: Program | None = None
) -> tuple[Approvers, ...]:
    """One rule for each that asks, except for any that a stricter one makes redundant."""
    kept: list[Approvers] = []
    for ask in asks:
        asked = _approvers(rules, ask)
        if program and not _lets_in(program, asked, rules, ask):
            roles = asked.roles if asked.principals else (program.operator_role,)
            asked = replace(asked, roles=roles, self_approval=False)
        if not any(each.imply(asked) for each in kept):
            kept = [*(each for each in kept if not asked.imply(each)), asked]
    return tuple(kept)


def names(what: str, given: Collection[str]) -> tuple[str, ...]:
    """Check a list of roles or users, in which a failed lookup may have left None."""
    if isinstance(given, str):
        raise TypeError(f"{what} takes a list, not one string.")
    listed = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
    for name in listed:
        if not (isinstance(name, str) and name):
            raise ValueError(f"{what} takes names as strings, not {name!r}.")
    return tuple(dict.fromkeys(map(well_formed, listed)))


def check_quorum(quorum: int, roles: object, users: Collection[str]) -> None:
    if type(quorum) is not int or quorum < 1:
        raise ValueError(f"quorum takes a whole number of 1 or more, not {quorum!r}.")
    if not roles and quorum > max(1, len(set(users))):
        raise ValueError(f"A quorum of {quorum} needs a role, or at least {quorum} users.")


def _approvers(rules: Approval, ask: Verdict) -> Approvers:
    """An `ask` that names nobody stands for the tool's approvers, and can only tighten those."""
    if ask.roles or ask.users:
        self_approval = rules.self_approval if ask.self_approval is None else ask.self_approval
        return Approvers(ask.roles, ask.users, bool(self_approval), ask.quorum)
    self_approval = rules.self_approval and ask.self_approval is not False
    quorum = max(rules.quorum, ask.quorum)
    return Approvers(tuple(rules.roles), tuple(rules.users), bool(self_approval), quorum)


def _lets_in(program: Program, asked: Approvers, rules: Approval, ask: Verdict) -> bool:
    """Whether a rule says outright that a program may approve its own call."""
    is_stated = ask.self_approval is not None or not isinstance(rules.self_approval, _Unstated)
    return asked.self_approval and (is_stated or program.id in asked.users)


def _after(now: float, duration: Duration | None) -> float | None:
    return now + seconds(duration) if duration else None


def check_parameters(name: str, function: object, *expected: str) -> None:
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*expected)
        except TypeError:
            raise TypeError(f"{name} must take ({', '.join(expected)}).") from None
