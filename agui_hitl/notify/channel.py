"""What the channels that tell people of a request have in common."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime

from agui_hitl.approvals import view
from agui_hitl.approvals.access import Viewer
from agui_hitl.approvals.schemas import ApprovalEvent, ApprovalRecord
from agui_hitl.core.values import NAME, ThreadAddress
from agui_hitl.notify.delivery import Delivery
from agui_hitl.notify.subscribers import Subscriber
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import Storage

_ASKING = {"approval_required", "approval_reminder", "approval_escalated", "approval_reassigned"}


class Channel(ABC):
    """A way to reach people. It holds only settings, so any number of workers may share it."""

    def __init__(self, extra: str, module: str, name: str | None) -> None:
        if name is not None and not (isinstance(name, str) and NAME.fullmatch(name)):
            raise ValueError("A channel's name is 1 to 64 letters, digits, _ or -.")
        try:
            importlib.import_module(module)
        except ImportError as error:
            message = f"This channel needs an extra: pip install 'agui-hitl[{extra}]'"
            raise ImportError(message) from error
        self.key = extra if name is None else f"{extra}-{name}"
        """Names the channel in the store, the log and the health check."""

    def jobs(self, public_url: Callable[[], str]) -> list[Callable[[Worker], Job]]:
        """Make the channel's background jobs. Only the service calls this."""
        return [lambda worker: Delivery(self._subscriber(worker.storage, public_url()), worker)]

    @abstractmethod
    def _subscriber(self, storage: Storage, public_url: str) -> Subscriber: ...


async def current(storage: Storage, approval_id: str) -> ApprovalRecord | None:
    """An approval as it stands now, without its sensitive values, or None if it has gone."""
    found = await storage.indexes.approval(approval_id, Viewer())
    if found is None or not found.record.sensitive or found.record.thread_deleted:
        return found.record if found else None
    thread = await storage.load(ThreadAddress(found.record.tenant, found.record.thread_id))
    call = thread.find_approval(approval_id) if thread else None
    return view.discreet_record(thread, call) if thread and call else None


def is_waiting(approval: ApprovalRecord) -> bool:
    is_overdue = approval.expires_at is not None and approval.expires_at <= datetime.now(UTC)
    return approval.status == "pending" and not is_overdue


def still_asks(event: ApprovalEvent, approval: ApprovalRecord) -> bool:
    """Whether an event calls for people's attention, given how its approval stands now."""
    # An edit that asks anew has an event of its own.
    is_outdated = event.type == "approval_required" and event.approval.revision != approval.revision
    return event.type in _ASKING and is_waiting(approval) and not is_outdated
