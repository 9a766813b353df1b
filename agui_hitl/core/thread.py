"""The stored thread, which is the truth, and the bookkeeping of what has changed in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agui_hitl.core import events
from agui_hitl.core.calls import Call, Content, Status, text_of
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.events import Event
from agui_hitl.core.values import Caller, ToolSpec, Usage, new_id

RunStatus = Literal["running", "paused", "finished", "stopped", "failed"]
ThreadStatus = Literal["running", "paused", "idle", "failed"]

HANDED_OVER = 0.0
"""The `until` of a lease that its holder has given up."""


class Options(Struct, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """What a client may narrow for its runs."""

    tools: list[str] | None = None
    model: str | None = None
    instructions: str | None = None
    max_turns: int | None = None


class Setup(Struct, tag="setup", omit_defaults=True):
    """What the last request brought for the model, kept so that a run can go on without one."""

    client_tools: list[ToolSpec] = []
    context: list[tuple[str, str]] = []
    tool_choice: str | None = None
    options: Options | None = None


class State(Struct, tag="state", omit_defaults=True):
    value: Any = {}
    changed_by: str | None = None
    """The result of the last tool that changed it. A client that lacks it has a stale state."""


class Run(Struct, tag="run", omit_defaults=True):
    id: str
    agent: str
    started_at: float
    first_event: int
    """How many events the thread's log held before this run."""
    status: RunStatus = "running"
    ended_at: float | None = None
    usage: list[Usage] = []
    code: str | None = None
    """Why it failed or stopped."""
    error: str | None = None


class Lease(Struct, omit_defaults=True):
    """The right to drive the thread's last run."""

    token: str
    """Fences the holder: every commit checks it, under compare-and-set."""
    until: float
    stop: bool = False
    joined: bool = False
    """A second request waits for this run, so the first one's leaving does not stop it."""
    recoveries: int = 0
    commits: int = 0
    """By the holder, who can so tell that a failover has lost one."""


class Head(Struct, omit_defaults=True):
    id: str
    owner: str
    agent: str
    nonce: str
    """Starts the id of each turn made here, to tell a lost turn from one a client wrote."""
    created_at: float
    updated_at: float
    roles: tuple[str, ...] = ()
    """The owner's, as of their last request."""
    lease: Lease | None = None
    events: int = 0
    versions: list[str] = []
    """The latest commits, by which a writer that got no reply learns whether it succeeded."""


Part = State | Setup | Run | Message | Turn


@dataclass(slots=True)
class AuditEvent:
    """A line for the audit trail."""

    type: str
    call: Call
    actor: str | None
    detail: dict[str, Any]


@dataclass(slots=True)
class Changes:
    """What the next commit has to write."""

    parts: set[int] = field(default_factory=set)
    """By `id()`."""
    events: list[Event] = field(default_factory=list)
    facts: list[AuditEvent] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.parts or self.events or self.facts)


class Thread:
    """Parts are only ever appended or changed in place, so a commit costs what changed."""

    def __init__(self, head: Head, parts: list[Part]) -> None:
        self.head = head
        self.parts = parts
        self.changes = Changes()
        self.transcript: list[Entry] = [
            part for part in parts if isinstance(part, Message | Turn) and not part.cut
        ]

    @classmethod
    def new(cls, thread_id: str, owner: Caller, agent: str, now: float) -> "Thread":
        head = Head(thread_id, owner.id, agent, new_id()[:8], now, now, tuple(owner.roles))
        return cls(head, [State(), Setup()])

    @property
    def id(self) -> str:
        return self.head.id

    @property
    def is_new(self) -> bool:
        return not self.head.versions

    @property
    def owner(self) -> Caller:
        return Caller(self.head.owner, self.head.roles)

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
    def open_calls(self) -> list[Call]:
        """In the model's order. Only the last turn can have any."""
        for entry in reversed(self.transcript):
            if isinstance(entry, Turn):
                return [call for call in entry.calls if call.is_open]
        return []

    @property
    def waiting_calls(self) -> list[Call]:
        return [call for call in self.open_calls if call.status == "waiting"]

    @property
    def status(self) -> ThreadStatus:
        if self.head.lease:
            return "running"
        if self.open_calls:
            return "paused"
        run = self.last_run
        return "failed" if run and run.status == "failed" else "idle"

    def calls(self) -> Iterator[Call]:
        """Newest turn first, with those that were cut: what was decided and run stays."""
        for part in reversed(self.parts):
            if isinstance(part, Turn):
                yield from part.calls

    def call(self, call_id: str) -> Call:
        return next(call for call in self.calls() if call.id == call_id)

    def asked(self, ask_id: str) -> Call | None:
        return next((call for call in self.calls() if call.ask and call.ask.id == ask_id), None)

    def awaits_operator(self) -> bool:
        """An approved call's outcome is unknown. Removing the thread would hide that for good."""
        return any(call.status == "unknown" and call.decision for call in self.calls())

    def size(self) -> int:
        """About the bytes of a snapshot of messages and state."""
        return len(msgspec.json.encode([self.transcript, self.state]))

    def new_turn_id(self) -> str:
        return f"{self.head.nonce}-{new_id()[:12]}"

    def append(self, part: Part) -> None:
        self.parts.append(part)
        if isinstance(part, Message | Turn):
            self.transcript.append(part)
        self.touch(part)

    def touch(self, part: Part) -> None:
        self.changes.parts.add(id(part))

    def emit(self, *emitted: Event) -> None:
        self.changes.events.extend(emitted)

    def record(self, type: str, call: Call, actor: str | None = None, /, **detail: Any) -> None:
        """Mark a call as changed, and say how in the audit trail."""
        self.changes.facts.append(AuditEvent(type, call, actor, detail))
        for part in reversed(self.parts):
            if isinstance(part, Turn) and any(each is call for each in part.calls):
                self.touch(part)
                break

    def settle(self, call: Call, status: Status, result: Content, actor: str | None = None) -> None:
        call.move(status, result)
        self.announce_result(call, actor)

    def announce_result(self, call: Call, actor: str | None = None) -> None:
        self.emit(result_event(call))
        self.record("outcome", call, actor, status=call.status, result=text_of(call.result))

    def set_setup(self, setup: Setup) -> None:
        if setup != self.setup:
            self.parts[1] = setup
            self.touch(setup)

    def set_state(self, value: Any, changed_by: str | None = None) -> bool:
        state = self.state
        # Compared as JSON, because Python holds True equal to 1.
        if msgspec.json.encode(value) == msgspec.json.encode(state.value):
            return False
        self.emit(events.state_delta(state.value, value))
        state.value, state.changed_by = value, changed_by or state.changed_by
        self.touch(state)
        return True


def result_event(call: Call) -> events.CallResult:
    # Always text: clients before 1.0 throw on parts here.
    return events.CallResult(call.message_id, call.id, text_of(call.result), "tool")
