"""The `confirm_changes` dialect: a waiting call shown as a pseudo tool call."""

import re
from dataclasses import dataclass
from typing import Any

from agui_hitl.agui import payload
from agui_hitl.agui.messages import Result
from agui_hitl.approvals import views
from agui_hitl.approvals.decisions import Answer, ask_of
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import Call, text_of
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import CONFIRM_TOOL

_CARD_ID = re.compile(r"confirm_([0-9a-f]{24})_([0-9]{1,9})")


@dataclass(frozen=True, slots=True)
class Card:
    """In a message of its own: CopilotKit gives no buttons to a call in a message it has seen."""

    id: str
    arguments: str

    @property
    def message_id(self) -> str:
        return f"card-{self.id}"

    def events(self) -> list[Event]:
        return events.call_events(self.id, CONFIRM_TOOL, self.arguments, self.message_id)

    def message(self) -> dict[str, Any]:
        function = {"name": CONFIRM_TOOL, "arguments": self.arguments}
        call = {"id": self.id, "type": "function", "function": function}
        return {"id": self.message_id, "role": "assistant", "toolCalls": [call]}


def write(thread: Thread, call: Call) -> Card:
    ask = ask_of(call)
    arguments = {
        "function_name": call.name,
        "function_call_id": call.id,
        "function_arguments": call.args,
        "steps": [{"description": ask.description, "status": "enabled"}],
        "approval": views.card(thread, call),
    }
    return Card(f"confirm_{ask.id}_{ask.round}", jsontext.dumps(arguments))


def read(message: Result) -> Answer | None:
    """The answer in a tool message, if it is to one of our cards."""
    card = _CARD_ID.fullmatch(message.tool_call_id)
    if card is None:
        return None
    if message.error:
        return Answer(card[1], "cancel")
    return payload.read_text(card[1], text_of(message.content), int(card[2]))


def gated_call_id(arguments: str) -> str | None:
    """Which call a card in an imported history, ours or another server's, asked about."""
    call_id = (jsontext.loads_object(arguments) or {}).get("function_call_id")
    return call_id if isinstance(call_id, str) else None
