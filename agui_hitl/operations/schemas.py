"""What the API takes and gives. Fields are snake_case in Python and camelCase in JSON."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from agui_hitl.core.calls import Choice, Status
from agui_hitl.core.thread import RunStatus, ThreadStatus

T = TypeVar("T")
Json = dict[str, Any]

ApprovalStatus = Literal[
    "pending", "approved", "answered", "rejected", "expired", "cancelled", "allowed"
]
ApprovalFilter = Literal[ApprovalStatus, "decided", "unknown"]


class Schema(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class Body(Schema):
    # A misspelt `editedArgs` must not approve the original arguments.
    model_config = ConfigDict(extra="forbid")


class Page(Schema, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, or null after the last.")


class Problem(Schema):
    code: str
    detail: str


class Outcome(Schema):
    status: Status
    result: str | None = Field(None, description="Its first 2,000 characters.")
    resolved_by: str | None = None


class ApprovalRecord(Schema):
    id: str
    kind: Literal["approval", "question"]
    status: ApprovalStatus = Field(description="`allowed`: it needed no approval, and was lost.")
    thread_id: str
    tool_call_id: str
    tool_name: str
    args: Json = Field(description="What runs, or ran.")
    original_args: Json | None = Field(None, description="Set if a person changed them.")
    digest: str = Field(description="SHA-256 of `[toolName, args]`, compact, with sorted keys.")
    description: str
    preview: str | Json | None = None
    why: str | None = Field(None, description="The policy's reason for asking.")
    problem: str | None = Field(None, description="Why the last answer in the chat was refused.")
    parameters: Json = Field(description="The JSON Schema of `args`.")
    decisions: list[Choice]
    approver_roles: list[str]
    approver_users: list[str]
    self_approval: bool
    can_decide: bool = Field(False, description="Whether the caller may decide it now.")
    can_resolve: bool = Field(False, description="Whether the caller may record its outcome now.")
    can_remember: bool
    remember: bool = Field(description="Whether it stands as a grant for the rest of the thread.")
    requested_by: str
    requested_at: datetime
    expires_at: datetime | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    grant_id: str | None = Field(None, description="The approval whose grant approved this one.")
    outcome: Outcome | None = None


class DecisionBody(Body):
    approved: StrictBool | None = Field(
        None,
        validation_alias=AliasChoices("approved", "accepted"),
        description="Required, except beside `answer`. It may be spelt `accepted`.",
    )
    edited_args: Json | None = None
    reason: str | None = None
    context: Any = None
    remember: StrictBool = False
    answer: str | None = Field(None, description="The reply to a question.")


class OutcomeBody(Body):
    status: Literal["done", "failed"]
    result: str


class ApprovalEvent(Schema):
    id: str = Field(description="On the stream, resumes it. In a notification, tells repeats.")
    type: Literal["approval_required", "approval_decision", "approval_outcome"]
    at: datetime
    approval: ApprovalRecord


class AuditEntry(Schema):
    id: str
    type: str
    at: datetime
    actor: str | None = Field(None, description="Null for the service itself.")
    thread_id: str
    tool_call_id: str
    tool_name: str
    approval_id: str | None = None
    detail: Json


class Conversation(Schema):
    messages: list[Json]


class ThreadSummary(Schema):
    thread_id: str
    agent: str
    owner: str
    status: ThreadStatus
    title: str = Field(description="The start of the first user message.")
    created_at: datetime
    updated_at: datetime


class RunRecord(Schema):
    run_id: str
    agent: str
    status: RunStatus
    started_at: datetime
    ended_at: datetime | None
    code: str | None
    error: str | None


class ThreadRecord(ThreadSummary):
    messages: list[Json]
    state: Any
    runs: list[RunRecord]
    approvals: list[ApprovalRecord] = Field(description="Those that are open.")


class ThreadEvent(Schema):
    seq: int
    run_id: str | None
    event: Json


class ThreadExport(Schema):
    format: Literal[1] = 1
    thread_id: str | None = None
    agent: str | None = None
    messages: list[Json] = Field(fail_fast=True)
    state: Any = None


class ForkBody(Body):
    at: str | None = Field(None, description="The last message to keep. All, if left out.")
    thread_id: str | None = Field(None, description="Of the new thread. Random, if left out.")


class RunResult(Schema):
    thread_id: str
    run_id: str
    outcome: Literal["finished", "paused", "stopped", "failed"]
    messages: list[Json]
    state: Any
    approvals: list[ApprovalRecord] = Field(description="Those that are open.")
    error: Problem | None = None


class AgentRecord(Schema):
    name: str
    description: str
    tools: list[Json]
    capabilities: Json


class Health(Schema):
    alive: bool = True
    ready: bool
    store: Literal["ok", "refusing_writes", "unavailable"]


class Identity(Schema):
    id: str
    roles: list[str]
    auth: bool = Field(description="False for a single-user service.")
