"""The pages of approvals that a scale run asks for, as arguments of `approvals.list`."""

from typing import Any

from agui_hitl import Caller
from benchmarks.scale.moulds import order_number

QUERIES: dict[str, dict[str, Any]] = {
    "Pending": {"status": "pending"},
    "Waiting for me, by expiry": {"can_decide": True, "sort": "expiresAt"},
    "Decided, by decision": {"status": "decided", "sort": "decidedAt"},
    "One order number": {"q": order_number(77)},
    "A word that all have": {"q": "order"},
    "A tool that none has": {"tool_name": "none"},
    "That word, for a viewer who sees 20": {"q": "order", "caller": Caller("counsel", ["legal"])},
    "Two common filters with no match": {"tool_name": "refund", "agent": "warehouse"},
}
