"""Every type that a public call returns or needs, for annotations and for your own adapters."""

from agui_hitl.agent import Instructions
from agui_hitl.agui.request import Pause
from agui_hitl.approvals.request import Choice
from agui_hitl.approvals.rules import Predicate
from agui_hitl.approvals.schemas import (
    ApprovalEvent,
    ApprovalFilter,
    ApprovalRecord,
    ApprovalSort,
    ApprovalStatus,
    AuditEntry,
    Outcome,
    RuleRecord,
    VoteRecord,
)
from agui_hitl.core.calls import Call, Content, Status
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.jsontext import Json
from agui_hitl.core.parts import RunStatus
from agui_hitl.core.thread import ThreadStatus
from agui_hitl.core.values import Caller, Duration, ToolSpec, Usage
from agui_hitl.models.base import (
    CallDelta,
    Model,
    ModelCall,
    ModelEvent,
    ModelRequest,
    ReasoningDelta,
    Reply,
    TextDelta,
)
from agui_hitl.notify import Hook
from agui_hitl.operations.agents import Router
from agui_hitl.operations.approvals import Approvals
from agui_hitl.operations.audit import Audit
from agui_hitl.operations.calls import Calls
from agui_hitl.operations.direct import AnswerCallback
from agui_hitl.operations.schemas import (
    ApprovalPage,
    CallStatus,
    Erasure,
    KeyedCall,
    Page,
    RunRecord,
    ThreadEvent,
    ThreadExport,
    ThreadRecord,
)
from agui_hitl.operations.threads import Threads
from agui_hitl.policy import Policy, Proposal, Verdict
from agui_hitl.runner.deps import DepsFactory
from agui_hitl.storage.summaries import ThreadSummary
from agui_hitl.stores.base import (
    Commit,
    Document,
    JournalEntry,
    Record,
    Rewritten,
    Store,
    VersionConflict,
)
from agui_hitl.tools import RunContext, Tool, ToolContext, Toolset
from agui_hitl.tools.tool import Enabled

__all__ = [
    "AnswerCallback",
    "ApprovalEvent",
    "ApprovalFilter",
    "ApprovalPage",
    "ApprovalRecord",
    "ApprovalSort",
    "ApprovalStatus",
    "Approvals",
    "Audit",
    "AuditEntry",
    "Call",
    "CallDelta",
    "CallStatus",
    "Caller",
    "Calls",
    "Choice",
    "Commit",
    "Content",
    "DepsFactory",
    "Document",
    "Duration",
    "Enabled",
    "Entry",
    "Erasure",
    "Hook",
    "Instructions",
    "JournalEntry",
    "Json",
    "KeyedCall",
    "Message",
    "Model",
    "ModelCall",
    "ModelEvent",
    "ModelRequest",
    "Outcome",
    "Page",
    "Pause",
    "Policy",
    "Predicate",
    "Proposal",
    "ReasoningDelta",
    "Record",
    "Reply",
    "Rewritten",
    "Router",
    "RuleRecord",
    "RunContext",
    "RunRecord",
    "RunStatus",
    "Status",
    "Store",
    "TextDelta",
    "ThreadEvent",
    "ThreadExport",
    "ThreadRecord",
    "ThreadStatus",
    "ThreadSummary",
    "Threads",
    "Tool",
    "ToolContext",
    "ToolSpec",
    "Toolset",
    "Turn",
    "Usage",
    "Verdict",
    "VersionConflict",
    "VoteRecord",
]
