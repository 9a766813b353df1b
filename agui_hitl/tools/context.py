"""What a running tool can know."""

from dataclasses import dataclass, field
from typing import Any

from agui_hitl.core.values import Caller


@dataclass(kw_only=True)
class ToolContext:
    """Give a tool a parameter of this type. The model does not see that parameter."""

    thread_id: str
    caller: Caller
    """Whose thread it is."""
    idempotency_key: str
    """The same for every attempt at this call, and for no other call."""
    state: dict[str, Any] = field(default_factory=dict)
    """The thread's shared state. Changes are kept if the tool returns."""
    approved_by: str | None = None
    approval_context: Any = None
    """The `context` of the decision. The model never sees it."""
