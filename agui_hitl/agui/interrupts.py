"""The interrupt dialect: a waiting call shown in the outcome of its run."""

from typing import Any

from ag_ui.core import ResumeEntry

from agui_hitl.agui import payload
from agui_hitl.approvals import views
from agui_hitl.approvals.decisions import Answer, ask_of
from agui_hitl.core.calls import Call
from agui_hitl.core.thread import Thread


def write(thread: Thread, call: Call) -> dict[str, Any]:
    # No `expiresAt`: past it, clients refuse to answer and lock the chat. The server expires calls.
    ask = ask_of(call)
    return {
        "id": ask.id,
        "reason": "input_required" if call.kind == "question" else "tool_call",
        "toolCallId": call.id,
        "message": f"{ask.description}\n{ask.problem}" if ask.problem else ask.description,
        "responseSchema": payload.schema(call),
        "metadata": {"approval": views.card(thread, call)},
    }


def read(entry: ResumeEntry) -> Answer:
    if entry.status == "cancelled":
        return Answer(entry.interrupt_id, "cancel")
    return payload.read(entry.interrupt_id, entry.payload)
