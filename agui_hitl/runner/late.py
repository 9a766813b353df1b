"""What a worker knows of its calls and could not store in time.

A worker can lose its lease, or its store, after a tool has returned or before it has started one.
Others can only end such a call as unknown. This worker knows better, and says so once it can.
"""

import time
from collections.abc import Mapping

from agui_hitl.core import steps
from agui_hitl.core.calls import Call
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import Thread
from agui_hitl.runner.tool_call import ToolResult
from agui_hitl.storage import Storage

Unreported = Mapping[str, ToolResult | None]
"""Results by call id. None says that the call may be marked as running, but was never started."""

_NEVER_STARTED = "Not run: the server lost its store just before it would have started the tool."


async def report(
    storage: Storage, thread_id: str, token: str, unreported: Unreported, limits: Limits
) -> bool:
    """Store what the holder of the lease `token` knows, and return whether any of it was news."""
    while thread := await storage.load(thread_id):
        now = time.time()
        for call_id, result in unreported.items():
            call = thread.find_call(call_id)
            if call and result:
                _returned(thread, call, token, result, limits, now)
            elif call and call.attempt == token:
                _never_started(thread, call, token)
        if not thread.changes:
            break
        if await storage.save(thread, now):
            return True
    return False


def _returned(
    thread: Thread, call: Call, token: str, result: ToolResult, limits: Limits, now: float
) -> None:
    is_ours = call.attempt == token
    # After a retry, only a success speaks for both attempts.
    counts = is_ours or result.status == "done"
    if counts and call.status == "running":
        result.store(thread, call, limits, now)
        _release(thread, token)
        return
    was_resolved = bool(call.approval and call.approval.resolved_by)
    if result.status == call.status and not was_resolved:
        return
    thread.audit("late_outcome", call, status=result.status, result=result.text)
    was_misjudged = was_resolved and call.status == "failed"
    if counts and (call.status == "unknown" or was_misjudged):
        result.store_late(thread, call, limits)


def _never_started(thread: Thread, call: Call, token: str) -> None:
    thread.audit("not_started", call)
    if call.status == "running":
        call.move("ready")
        _release(thread, token)
    else:
        call.move("cancelled", _NEVER_STARTED)
        thread.audit("outcome", call, status=call.status, result=_NEVER_STARTED)


def _release(thread: Thread, token: str) -> None:
    if thread.head.lease and thread.head.lease.token == token:
        steps.hand_over(thread)
