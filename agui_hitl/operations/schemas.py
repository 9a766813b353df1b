"""The API's other types. Approvals and audit entries are in `approvals.schemas`.

The docstrings here are also the descriptions in the OpenAPI document.
"""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar, get_args

from pydantic import AliasChoices, ConfigDict, Field, StrictBool, StrictInt

from agui_hitl.approvals.schemas import ApprovalRecord, Schema, Tenant
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.parts import RunStatus
from agui_hitl.storage.summaries import ThreadSummary

T = TypeVar("T")

CallStatus = Literal[
    "pending", "running", "done", "failed", "unknown", "rejected", "expired", "cancelled"
]
"""Where a keyed call stands. The first two are open, and the others say how it ended."""

DEFAULT_LIMIT = 50
MAX_LIMIT = 500
MOST_APPROVERS = 100
NAME_CHARS = 1_000
"""The length of a user's id or a role, which is repeated in many tags of the indexes."""
MAX_WAIT = 50
"""The seconds for which a request may wait for a keyed call. Proxies often give up at 60."""


class Page(Schema, Generic[T]):
    """One page of a list."""

    items: list[T]
    """The items of this page. There may be fewer than `limit`, even if more follow."""
    next: str | None
    """The `cursor` of the next page. It is null after the last."""


class ApprovalPage(Page[ApprovalRecord]):
    """One page of approvals, and how many there are on all its pages."""

    total: int
    """How many approvals match, among those that the caller may see."""
    total_is_exact: bool
    """If false, counting ended early, and there are at least `total`."""


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LIMIT:
        raise InvalidInput(f"limit: choose from 1 to {MAX_LIMIT}.")


def check_choice(name: str, value: str, literal: object) -> None:
    if value not in get_args(literal):
        raise InvalidInput(f"{name}: choose one of {', '.join(get_args(literal))}.")


class Problem(Schema):
    """Why a request was refused, or a run failed."""

    code: str
    """A stable name for the cause."""
    detail: str
    """The cause in words."""


class Body(Schema):
    # A misspelt `editedArgs` must not approve the original arguments.
    model_config = ConfigDict(extra="forbid")


class DecisionBody(Body):
    """A person's answer to a pending approval or question."""

    approved: StrictBool | None = Field(None, validation_alias=AliasChoices("approved", "accepted"))
    """Yes or no. It is required unless there is an `answer`, and may be spelt `accepted`."""
    edited_args: Json | None = None
    """The arguments to run instead of the proposed ones. Send all of them."""
    reason: str | None = None
    """Why. After a no, the model and the requester read it."""
    context: Any = None
    """Any JSON for the tool alone."""
    remember: StrictBool = False
    """Whether to allow this tool for the rest of the thread as well."""
    answer: str | Json | None = None
    """The reply to a question: text, or an object that fits its `answerSchema`."""
    revision: StrictInt | None = None
    """The approval's `revision` as the person saw it. A yes gets 409 if it was edited since."""


class ReassignBody(Body):
    """Who is to decide a waiting call, in the place of its present approvers."""

    roles: list[str] = Field([], max_length=MOST_APPROVERS)
    """The roles that may decide."""
    users: list[str] = Field([], max_length=MOST_APPROVERS)
    """The users who may decide."""
    rule: StrictInt | None = None
    """Which of the approval's `rules` to change, from 0. It is needed if there are several."""
    reason: str | None = None
    """Why, for the audit trail."""


class CancelBody(Body):
    """Why a waiting call is taken back."""

    reason: str | None = None
    """The model and the requester read it."""


class CallBody(Body):
    """A program's call of one tool."""

    tool: str
    """The name of the tool."""
    args: Json = Field({})
    """Its arguments."""
    note: str | None = None
    """Up to 2,000 characters for the approvers to read."""
    agent: str | None = None
    """The agent that has the tool, if it is not the first."""


class KeyedCall(Schema):
    """A call that a program has made under a key."""

    key: str
    """The caller's name for it."""
    tool: str
    """The tool that is called."""
    status: CallStatus
    """`pending` while it waits for a person, then `running`, and then how it ended."""
    open: bool
    """Whether it has yet to end."""
    args: Json
    """The arguments that will run, or that ran."""
    original_args: Json | None = None
    """The arguments that were submitted, if a person changed them."""
    result: str | None = None
    """The text that the tool gave, or why it did not run. It is null while the call is open."""
    content: list[Json] | None = None
    """The result as AG-UI content parts, if it has more than text."""
    structured: Any = None
    """The result as JSON data, if the tool gave that beside its content."""
    told: str
    """What to tell a model: the result, and any note on it, such as that a person made an edit."""
    approval_id: str | None = None
    """Its approval, if it needed one or its outcome is unknown."""
    decided_by: str | None = None
    """Who decided it."""
    reason: str | None = None
    """The reason that came with the decision."""


class ErasureBody(Body):
    """Whom to erase. The id is in the body, so that it stays out of access logs."""

    user_id: str
    """The person's id, within the caller's tenant."""


class Erasure(Schema):
    """What an erasure has done."""

    threads: int
    """How many of the person's threads were removed."""
    audit_entries: int
    """How many entries of the audit trail were rewritten."""


class OutcomeBody(Body):
    """What an operator has found out about a call whose outcome is unknown."""

    status: Literal["done", "failed"]
    """`done` if the call took effect, and `failed` if it did not."""
    result: str
    """The details, which the model reads as the call's result."""


class ForkBody(Body):
    """Where to fork a thread, and under which id."""

    at: str | None = None
    """The id of the last message to keep. If it is left out, all are kept."""
    thread_id: str | None = None
    """The id of the new thread. If it is left out, a random one is made."""


class ThreadChanges(Body):
    """A thread's new name, or whether it is archived. What is left out stays as it is."""

    name: str | None = None
    """Up to 200 characters. An empty name brings back the one from the first message."""
    archived: StrictBool | None = None
    """Whether lists are to leave the thread out."""
    agent_id: str | None = None
    """CopilotKit sends this. It is ignored, since the id alone names a thread."""


class Conversation(Schema):
    """What the user and the agent said before a call."""

    messages: list[Json]
    """AG-UI messages, oldest first."""


class RunRecord(Schema):
    """One run of a thread."""

    run_id: str
    """The id from its request, or a random one if a decision or an expiry started it."""
    agent: str
    """The agent that ran."""
    status: RunStatus
    """Whether it is in progress, or how it ended."""
    started_at: datetime
    """When it started."""
    ended_at: datetime | None
    """When it ended."""
    code: str | None
    """A stable name for why it failed or stopped."""
    error: str | None
    """Why it failed, in words."""


class ThreadRecord(ThreadSummary):
    """A thread with its contents."""

    messages: list[Json]
    """Its AG-UI messages, as in a snapshot."""
    state: Any
    """Its shared state."""
    runs: list[RunRecord]
    """Its runs, oldest first."""
    approvals: list[ApprovalRecord]
    """Its pending approvals."""


class ThreadEvent(Schema):
    """One event in a thread's log."""

    seq: int
    """Its place in the log, counted from 1. Pass it as `cursor` to read on from there."""
    run_id: str | None
    """The run that it belongs to, if any."""
    event: Json
    """The AG-UI event."""


class ThreadExport(Schema):
    """A thread's conversation, without its approvals, runs or log."""

    format: Literal[1] = 1
    """The version of this shape."""
    thread_id: str | None = None
    """The thread's id. An import without one gets a random id."""
    agent: str | None = None
    """The agent that answered last."""
    name: str | None = Field(None, exclude_if=lambda name: name is None)
    """The name that its owner gave it. Absent if they gave none."""
    archived: StrictBool = Field(False, exclude_if=lambda archived: not archived)
    """Whether it is archived. Absent if it is not."""
    messages: list[Json] = Field(fail_fast=True)
    """Its AG-UI messages."""
    state: Any = None
    """Its shared state."""


class RunResult(Schema):
    """How a run ended, for a client that asks for one reply instead of a stream."""

    thread_id: str
    """The thread of the request."""
    run_id: str
    """The run of the request."""
    outcome: Literal["finished", "paused", "stopped", "failed"]
    """How it ended. `paused` means that calls wait for an answer."""
    messages: list[Json]
    """The thread's AG-UI messages."""
    state: Any
    """The thread's shared state."""
    approvals: list[ApprovalRecord]
    """The thread's pending approvals."""
    error: Problem | None = None
    """Why the run failed, if it did."""


class AgentRecord(Schema):
    """An agent of the service."""

    name: str
    """Its name in routes."""
    description: str
    """What it is for."""
    tools: list[Json]
    """Its own tools, with their schemas. Those of its toolsets are not listed."""
    capabilities: Json
    """Its AG-UI capabilities."""


class Health(Schema):
    """How this worker is doing."""

    alive: bool = True
    """Always true."""
    ready: bool
    """Whether it should be sent requests."""
    store: Literal["ok", "refusing_writes", "unavailable"]
    """Whether the store answers, and whether it took the last commit."""
    stuck_jobs: list[str] = Field([], exclude_if=lambda names: not names)
    """The background jobs that have made no progress for a minute. Absent if there are none."""
    failing_threads: int = Field(0, exclude_if=lambda count: not count)
    """How many due threads this worker cannot read or handle. Absent if there are none."""


class Identity(Schema):
    """Who the service takes the caller for."""

    id: str
    """The caller's id."""
    roles: list[str]
    """The caller's roles."""
    auth: bool
    """Whether the service has auth. Without it, there is one user."""
    tenant: Tenant = None
    """The caller's tenant. Absent if they have none."""
