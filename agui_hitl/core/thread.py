"""A thread as it is held in memory, and the list of what has changed in it since it was loaded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agui_hitl.core import events, jsontext, overlap
from agui_hitl.core.calls import Call, Content, Status, text_of
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.events import Event
from agui_hitl.core.parts import Head, Part, Run, Setup, State
from agui_hitl.core.values import Caller, ThreadAddress, new_id

ThreadStatus = Literal["running", "paused", "idle", "failed"]
"""Whether a thread has a run in progress, waits for an answer, is at rest, or failed last."""

AuditType = Literal[
    "proposal",
    "verdict",
    "approval_required",
    "refusal",
    "vote",
    "edit",
    "reminder",
    "escalation",
    "reassignment",
    "approval_decision",
    "grant",
    "revocation",
    "execution",
    "not_started",
    "retry",
    "outcome",
    "late_outcome",
    "resolution",
    "erasure",
]


@dataclass(slots=True)
class AuditEvent:
    """Something that happened to a call, which the next commit adds to the audit trail."""

    type: AuditType
    call: Call
    actor: str | None
    detail: dict[str, Any]
    also_for: Sequence[str] = ()
    """The principals that could see the call until now, and are told that they no longer can."""


@dataclass(slots=True)
class Changes:
    """What the next commit has to write."""

    parts: set[int] = field(default_factory=set)
    """The `id()` of each part that has changed."""
    events: list[Event] = field(default_factory=list)
    audit: list[AuditEvent] = field(default_factory=list)
    labels: bool = False
    """Whether the thread was renamed, archived or brought back."""
    relisted: list[Call] = field(default_factory=list)
    """The calls whose approvals read differently now, though the audit trail has no line on it."""

    def __bool__(self) -> bool:
        return bool(self.parts or self.events or self.audit or self.labels)


class Thread:
    """One conversation: a head, and a list of parts.

    Parts are only ever appended or changed in place, so a commit costs what changed. Whoever
    changes a part must call `touch`, or `audit` for a call, or else the change is not stored.
    """

    def __init__(self, head: Head, parts: list[Part], format: int = 1) -> None:
        self.head = head
        self.parts = parts
        self.format = format
        """The stored format that a worker must know to read this thread."""
        self.changes = Changes()
        entries = [part for part in parts if isinstance(part, (Message, Turn)) and not part.cut]
        self.transcript: list[Entry] = [e for e in entries if type(e) is not Turn or not e.under]
        self.subturns: dict[str, list[Turn]] = {}
        """The turns of sub-agents, by the call that each works on."""
        for entry in entries if len(entries) > len(self.transcript) else ():
            if type(entry) is Turn and entry.under:
                self.subturns.setdefault(entry.under, []).append(entry)
        self.background: list[Call] = []
        """The calls that `head.background` names."""
        if head.background:
            found = {call.id: call for call in self.calls() if call.background}
            self.background = [found[call_id] for call_id in head.background]

    @classmethod
    def new(cls, thread_id: str, owner: Caller, agent: str, now: float) -> "Thread":
        head = Head(thread_id, owner.id, agent, new_id()[:8], now, now, tuple(owner.roles))
        head.tenant, head.claims = owner.tenant, dict(owner.claims)
        return cls(head, [State(), Setup()])

    @property
    def id(self) -> str:
        return self.head.id

    @property
    def address(self) -> ThreadAddress:
        return ThreadAddress(self.head.tenant, self.head.id)

    @property
    def is_new(self) -> bool:
        return not self.head.versions

    @property
    def is_running(self) -> bool:
        return self.head.lease is not None

    @property
    def owner(self) -> Caller:
        head = self.head
        return Caller(head.owner, head.roles, head.tenant, head.claims)

    @property
    def state(self) -> State:
        state = self.parts[0]
        assert isinstance(state, State)
        return state

    @property
    def setup(self) -> Setup:
        setup = self.parts[1]
        assert isinstance(setup, Setup)
        return setup

    @property
    def runs(self) -> list[Run]:
        return [part for part in self.parts if isinstance(part, Run)]

    @property
    def last_run(self) -> Run | None:
        return next((part for part in reversed(self.parts) if isinstance(part, Run)), None)

    @property
    def last_turn(self) -> Turn | None:
        for entry in reversed(self.transcript):
            if type(entry) is Turn:
                return entry
        return None

    @property
    def foreground(self) -> list[Call]:
        """The calls that the chat waits for, in the model's order. Only the last turn has any."""
        turn = self.last_turn
        return [call for call in turn.calls if not call.shows_result] if turn else []

    @property
    def open_calls(self) -> list[Call]:
        """Every call that has not ended, in the background and under sub-agents too."""
        return self.open_among([*self.background, *self.foreground])

    @property
    def pending_approvals(self) -> list[Call]:
        """The calls that wait for a person."""
        return _asking(self.open_calls)

    @property
    def cards(self) -> list[Call]:
        """The pending approvals that the chat is paused on."""
        return _asking(self.open_among(self.foreground))

    def open_among(self, calls: Iterable[Call]) -> list[Call]:
        """Those of the calls that are open, each followed by the open calls under it."""
        found = []
        for call in calls:
            if call.is_open:
                found.append(call)
                if call.status == "delegated":
                    found += self.open_among(self.open_under(call))
        return found

    def open_under(self, call: Call) -> list[Call]:
        """The open calls of the sub-agent that works on this one."""
        turns = self.subturns.get(call.id)
        return [each for each in turns[-1].calls if each.is_open] if turns else []

    def turns_below(self, call: Call) -> Iterator[Turn]:
        """The turns of the sub-agent that works on a call, and those of its own sub-agents."""
        for turn in self.subturns.get(call.id, ()):
            yield turn
            for each in turn.calls:
                yield from self.turns_below(each)

    def calls_below(self, call: Call) -> Iterator[Call]:
        return (each for turn in self.turns_below(call) for each in turn.calls)

    def agents_of(self, call: Call) -> tuple[str, ...]:
        """Name the agent that made a call, after any that delegated to it."""
        return call.agents or (self.head.agent,)

    @property
    def status(self) -> ThreadStatus:
        if self.is_running:
            return "running"
        if self.foreground:
            return "paused"
        run = self.last_run
        return "failed" if run and run.status == "failed" else "idle"

    def turns(self) -> Iterator[Turn]:
        """Every turn, newest first, including those of sub-agents and those that were cut."""
        return (part for part in reversed(self.parts) if isinstance(part, Turn))

    def calls(self) -> Iterator[Call]:
        """The calls of every turn in `turns`."""
        return (call for turn in self.turns() for call in turn.calls)

    def find_call(self, call_id: str) -> Call | None:
        return next((call for call in self.calls() if call.id == call_id), None)

    def find_approval(self, approval_id: str) -> Call | None:
        asked = (call for call in self.calls() if call.approval and call.approval.id == approval_id)
        return next(asked, None)

    def awaits_operator(self) -> bool:
        """Whether an approved call's outcome is unknown, which removing the thread would hide."""
        return any(call.status == "unknown" and call.decision for call in self.calls())

    def new_turn_id(self) -> str:
        return f"{self.head.nonce}-{new_id()[:12]}"

    def append(self, part: Part) -> None:
        self.parts.append(part)
        if isinstance(part, Turn) and part.under:
            self.subturns.setdefault(part.under, []).append(part)
        elif isinstance(part, Message | Turn):
            self.transcript.append(part)
            self.head.broke_off = False
        self.touch(part)

    def touch(self, part: Part) -> None:
        """Have the next commit write this part."""
        self.changes.parts.add(id(part))

    def emit(self, *emitted: Event) -> None:
        """Add events to the thread's log. Clients get them once they are committed."""
        self.changes.events.extend(emitted)

    def audit(
        self,
        type: AuditType,
        call: Call,
        actor: str | None = None,
        /,
        *,
        also_for: Sequence[str] = (),
        **detail: Any,
    ) -> None:
        """Have the next commit write a call, with a line in the audit trail that says why."""
        self.changes.audit.append(AuditEvent(type, call, actor, detail, also_for))
        self.touch_call(call)

    def touch_call(self, call: Call) -> None:
        self.touch(self._turn_of(call))

    def _turn_of(self, call: Call) -> Turn:
        return next(turn for turn in self.turns() if id(call) in map(id, turn.calls))

    def end_call(
        self, call: Call, status: Status, result: Content, actor: str | None = None
    ) -> None:
        """Give an open call its result."""
        call.move(status, result)
        # Later calls may have gone on without a task, and their results are long announced.
        peers = [call] if call.id in self.subturns else self._turn_of(call).calls
        self.emit(*map(result_event, overlap.results_due(peers, call)))
        self._note_outcome(call, actor)

    def announce_result(self, call: Call, actor: str | None = None) -> None:
        self.emit(result_event(call))
        self._note_outcome(call, actor)

    def _note_outcome(self, call: Call, actor: str | None) -> None:
        self.head.has_news |= call.background
        self.audit("outcome", call, actor, status=call.status, result=text_of(call.result))

    def note_caller(self, caller: Caller) -> None:
        """Keep the owner's roles and claims up to date, if this request is theirs."""
        if (caller.tenant, caller.id) == (self.head.tenant, self.head.owner):
            self.head.roles, self.head.claims = tuple(caller.roles), dict(caller.claims)

    def set_background(self, calls: list[Call]) -> None:
        self.background, self.head.background = calls, [call.id for call in calls]

    def set_labels(self, name: str | None, archived: bool) -> None:
        if (name, archived) != (self.head.name, self.head.archived):
            self.head.name, self.head.archived = name, archived
            self.changes.labels = True

    def set_setup(self, setup: Setup) -> None:
        if setup != self.setup:
            self.parts[1] = setup
            self.touch(setup)

    def set_state(self, value: Any, changed_by: str | None = None) -> bool:
        """Replace the shared state, and return whether that changed it."""
        state = self.state
        if jsontext.same(value, state.value):
            return False
        self.emit(events.state_delta(state.value, value))
        state.value, state.changed_by = value, changed_by or state.changed_by
        self.touch(state)
        return True


def result_event(call: Call) -> events.CallResult:
    # Always text: clients before 1.0 throw on parts here.
    text = text_of(call.result)
    return events.CallResult(call.message_id, call.id, text, "tool", subagent_run_id=call.under)


def _asking(calls: list[Call]) -> list[Call]:
    return [call for call in calls if call.status == "waiting" and call.approval]
