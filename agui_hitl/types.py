"""The types that the public calls return or need."""

from agui_hitl.operations.schemas import (
    ApprovalEvent,
    ApprovalFilter,
    ApprovalRecord,
    AuditEntry,
    Page,
    ThreadEvent,
    ThreadExport,
    ThreadRecord,
    ThreadSummary,
)

__all__ = [
    "ApprovalEvent",
    "ApprovalFilter",
    "ApprovalRecord",
    "AuditEntry",
    "Page",
    "ThreadEvent",
    "ThreadExport",
    "ThreadRecord",
    "ThreadSummary",
]
