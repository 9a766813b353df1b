"""The two ways to show a waiting call in a chat, and to read its answer.

In the `confirm_changes` dialect, a card is a pseudo tool call, and a tool message answers it. In
the interrupt dialect, it is in the outcome of the run, and an entry of `resume` answers it. Neither
is stored: both are written from the approval each time. Once a call has been edited, the id of its
card ends with the revision, so that a yes to an older card cannot approve the new arguments.
"""

import re
from dataclasses import dataclass, replace

from ag_ui.core import ResumeEntry

from agui_hitl.agui import payload
from agui_hitl.agui.messages import Result
from agui_hitl.approvals import plans, view
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import text_of
from agui_hitl.core.events import Event
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import CONFIRM_TOOL

_CONFIRM_ID = re.compile(r"confirm_([0-9a-f]{24})_([0-9]{1,9})(?:_([0-9]{1,9}))?")
_INTERRUPT_ID = re.compile(r"([0-9a-f]{24})_([0-9]{1,9})")


@dataclass(frozen=True, slots=True)
class ConfirmCall:
    """A `confirm_changes` call.

    It has a message of its own, because CopilotKit gives no buttons to a call in a message that it
    has already seen.
    """

    id: str
    arguments: str

    @property
    def message_id(self) -> str:
        return f"card-{self.id}"

    def events(self) -> list[Event]:
        return events.call_events(self.id, CONFIRM_TOOL, self.arguments, self.message_id)

    def message(self) -> Json:
        function = {"name": CONFIRM_TOOL, "arguments": self.arguments}
        call = {"id": self.id, "type": "function", "function": function}
        return {"id": self.message_id, "role": "assistant", "toolCalls": [call]}


def write_confirm(approval: ApprovalRecord, round: int) -> ConfirmCall:
    steps = plans.steps_of(approval.args, approval.decisions) or [approval.description]
    arguments = {
        "function_name": approval.tool_name,
        "function_call_id": approval.tool_call_id,
        "function_arguments": approval.args,
        "steps": [{"description": step, "status": "enabled"} for step in steps],
        "approval": view.card(approval),
    }
    return ConfirmCall(
        f"confirm_{approval.id}_{round}{_suffix(approval)}", jsontext.dumps(arguments)
    )


def read_confirm(message: Result) -> Answer | None:
    """Read the answer in a tool message, if it is to one of our `confirm_changes` calls."""
    found = _CONFIRM_ID.fullmatch(message.tool_call_id)
    if found is None:
        return None
    if message.error:
        return Answer(found[1], "cancel")
    answer = payload.read_text(found[1], text_of(message.content), int(found[2]))
    return replace(answer, revision=int(found[3] or 0))


def confirmed_call_id(arguments: str) -> str | None:
    """Which call a `confirm_changes` call in an imported history asked about."""
    call_id = (jsontext.loads_object(arguments) or {}).get("function_call_id")
    return call_id if isinstance(call_id, str) else None


def write_interrupt(approval: ApprovalRecord) -> Json:
    subagent = approval.parent_tool_call_id
    # No `expiresAt`: past it, clients refuse to answer and lock the chat. The server expires calls.
    return {
        "id": interrupt_id(approval),
        "reason": "input_required" if approval.kind == "question" else "tool_call",
        "toolCallId": approval.tool_call_id,
        "message": "\n".join(filter(None, [approval.description, approval.problem])),
        "responseSchema": payload.schema(approval),
        "metadata": {"approval": view.card(approval)},
        **({"subagentRunId": subagent} if subagent else {}),
    }


def interrupt_id(approval: ApprovalRecord) -> str:
    return approval.id + _suffix(approval)


def read_interrupt(entry: ResumeEntry) -> Answer:
    found = _INTERRUPT_ID.fullmatch(entry.interrupt_id)
    approval_id, revision = (found[1], int(found[2])) if found else (entry.interrupt_id, 0)
    if entry.status == "cancelled":
        return Answer(approval_id, "cancel")
    return replace(payload.read(approval_id, entry.payload), revision=revision)


def _suffix(approval: ApprovalRecord) -> str:
    return f"_{approval.revision}" if approval.revision else ""
