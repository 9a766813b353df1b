"""The stored pieces of a thread: its head, and the parts beside its entries."""

from typing import Any, Literal

from msgspec import Struct

from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.values import ToolSpec, Usage

RunStatus = Literal["running", "paused", "finished", "stopped", "failed"]
"""Whether a run is in progress, or how it ended."""

HANDED_OVER = 0.0
"""The `until` of a lease that its holder has given up, for any worker to take."""


class Options(Struct, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """The ways in which a client has narrowed its runs."""

    tools: list[str] | None = None
    model: str | None = None
    instructions: str | None = None
    max_turns: int | None = None


class Setup(Struct, tag="setup", omit_defaults=True, forbid_unknown_fields=True):
    """What the last request brought for the model, kept so that a run can go on without one."""

    client_tools: list[ToolSpec] = []
    context: list[tuple[str, str]] = []
    tool_choice: str | None = None
    options: Options | None = None


class State(Struct, tag="state", omit_defaults=True, forbid_unknown_fields=True):
    """The state that the client and the tools share."""

    value: Any = {}
    changed_by: str | None = None
    """The result of the last tool that changed it. A client that lacks it has a stale state.

    For a sub-agent's tool, it becomes the first message since then that clients do get.
    """


class Run(Struct, tag="run", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One stretch of work on a thread, from a message or a decision to a reply or a pause."""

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
    """One worker's right to drive the thread's last run, for a limited time.

    A lease holds no rule about approvals, so unknown fields in it are ignored.
    """

    token: str
    """Names the holder. A worker commits only while the stored lease has its token."""
    until: float
    stop: bool = False
    """Someone has asked for the run to stop."""
    joined: bool = False
    """A second request waits for this run, so the first one's leaving does not stop it."""
    recoveries: int = 0
    """How many workers the run has lost."""
    commits: int = 0
    """How often the holder has committed, by which it notices that a failover lost a commit."""
    format: int = 1
    """The latest stored format that the holder can read."""
    last_chance: bool = False
    """The lease lapsed during a tool, and another worker has extended it once."""
    blocked_since: float | None = None
    """Since when the run has waited for a worker that has its next tool, or its agent."""


class Keyed(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Marks a thread that holds a program's call instead of a chat. No model answers in it."""

    digest: str
    """Identifies the tool and the arguments as they were submitted."""
    operator_role: str
    """The role that decides where a rule names nobody but the program itself."""


class Head(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The part of a thread that every commit writes."""

    id: str
    owner: str
    agent: str
    nonce: str
    """Random. It tells this thread, and its turns' ids, from an earlier one of the same id."""
    created_at: float
    updated_at: float
    roles: tuple[str, ...] = ()
    """The owner's roles, as of their last request."""
    lease: Lease | None = None
    events: int = 0
    """How many events the thread's log holds."""
    versions: list[str] = []
    """The latest commits, by which a writer that got no reply learns whether it succeeded."""
    tenant: str | None = None
    claims: dict[str, Any] = {}
    """The owner's claims, as of their last request."""
    keyed: Keyed | None = None
    name: str | None = None
    """The name that the owner has given the thread."""
    archived: bool = False
    background: list[str] = []
    """The calls in the background that are open, or whose end the model has not been told."""
    has_news: bool = False
    """One of those has ended, and no run has tried to tell the model since."""
    broke_off: bool = False
    """A run was stopped, or failed, after the last entry. Only a client can have it go on."""


Part = State | Setup | Run | Message | Turn
"""A piece of a thread that is written only when it changes."""
