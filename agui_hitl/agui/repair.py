"""Turning AG-UI messages from anywhere into a transcript in which every call has a result."""

from collections.abc import Collection, Sequence
from typing import Any, get_args

from agui_hitl.agui import dialects, payload
from agui_hitl.agui.messages import (
    Assistant,
    ClientMessage,
    Reasoning,
    Result,
    Said,
    ToolCall,
    User,
)
from agui_hitl.approvals.waiting import declined
from agui_hitl.core import jsontext
from agui_hitl.core.calls import OPEN, Call, Status, text_of
from agui_hitl.core.entries import Entry, Message, Turn
from agui_hitl.core.values import CONFIRM_TOOL, derived_id

NOT_RECORDED = "The outcome of this call was not recorded, and it was not run here."
_WAITED_ELSEWHERE = (
    "This call awaited approval in the thread that this one was copied from, and may have run "
    "there since. It will not run here."
)

_ENDED: dict[str, Status] = {status: status for status in get_args(Status) if status not in OPEN}


def transcript(
    messages: Sequence[ClientMessage], client_tools: Collection[str] = (), resumes: bool = False
) -> list[Entry]:
    """Build a transcript, without `confirm_changes` calls, their answers and stray results.

    No approval is carried over.
    """
    builder = _Builder(client_tools, resumes)
    skipped = copies(messages)
    for index, message in enumerate(messages):
        if index not in skipped:
            builder.add(message)
    return builder.finish()


def words(messages: Sequence[ClientMessage]) -> list[Entry]:
    """Build the same transcript without its calls, which is all that a known thread takes.

    The ids stay as they are, even if they are empty or repeated.
    """
    entries: list[Entry] = []
    for each in messages:
        if isinstance(each, Said):
            entries.append(Message(each.id, each.content, each.role, each.name, each.metadata))
        elif type(each) is Assistant and each.content:
            entries.append(Turn(each.id, each.content))
    return entries


def copies(messages: Sequence[ClientMessage]) -> set[int]:
    """Find the indexes of messages that a client holds twice, with the same id and content.

    A client that reuses ids also sends equal messages when something is said again. So a user
    message is a copy only right after itself or before a copy, and a reply to it never is.
    """
    repeats: set[int] = set()
    first: dict[str, ClientMessage] = {}
    latest: dict[str, ClientMessage] = {}
    for index, message in enumerate(messages):
        if message.id in first and message in (first[message.id], latest[message.id]):
            repeats.add(index)
        if message.id:
            first.setdefault(message.id, message)
            latest[message.id] = message
    found: set[int] = set()
    for index in sorted(repeats):
        message, before = messages[index], messages[index - 1]
        if isinstance(message, User):
            before_copy = index + 1 in repeats and not isinstance(messages[index + 1], User)
            is_copy = message == before or before_copy
        else:
            is_reply = isinstance(message, Assistant) and isinstance(before, User)
            is_copy = not is_reply or index - 1 in found
        if is_copy:
            found.add(index)
    return found


class _Builder:
    def __init__(self, client_tools: Collection[str], resumes: bool) -> None:
        self._client_tools = client_tools
        self._resumes = resumes
        self._entries: list[Entry] = []
        self._seen = {""}
        """The ids that are taken. The empty one always is."""
        self._calls: dict[str, Call] = {}
        self._unanswered: dict[str, list[Call]] = {}
        """By the client's id, which a provider may have used for several calls."""
        self._early: dict[str, tuple[Result, str]] = {}
        self._cards: dict[str, str | None] = {}
        """The call that each card asked about."""
        self._asked: set[str | None] = set()
        self._thoughts: dict[str, str] = {}

    def add(self, message: ClientMessage) -> None:
        message_id = self._unique_id(message)
        if isinstance(message, Said):
            self._thoughts.clear()
            self._entries.append(
                Message(message_id, message.content, message.role, message.name, message.metadata)
            )
        elif isinstance(message, Assistant):
            self._add_turn(message, message_id)
        elif isinstance(message, Result):
            self._add_result(message, message_id)
        elif isinstance(message, Reasoning):
            self._thoughts[message_id] = message.content

    def finish(self) -> list[Entry]:
        for call in self._calls.values():
            # The usual id is made from the call's, which here may be of any length.
            if call.result_id is None:
                call.result_id = derived_id(call.id)
                while call.result_id in self._seen:
                    call.result_id = derived_id(call.result_id)
        return self._entries

    def _unique_id(self, message: ClientMessage) -> str:
        """Give a new id to a message that has none, or one that is taken."""
        message_id = message.id
        while message_id in self._seen:
            message_id = derived_id(f"{len(self._seen) - 1}/{message_id}")
        self._seen.add(message_id)
        return message_id

    def _add_turn(self, message: Assistant, message_id: str) -> None:
        turn = Turn(message_id, message.content or "")
        if message.encrypted_value:
            turn.echo = _echo(message.encrypted_value)
        if message.tool_calls:
            turn.calls = self._add_calls(message.tool_calls)
        if self._thoughts:
            turn.reasoning_id = next(iter(self._thoughts))
            turn.reasoning = "".join(self._thoughts.values())
            self._thoughts.clear()
        if turn.text or turn.calls or turn.reasoning:
            self._entries.append(turn)

    def _add_calls(self, tool_calls: list[ToolCall]) -> list[Call]:
        for tool_call in tool_calls:
            # A result belongs to the latest turn that used its id.
            self._unanswered.pop(tool_call.id, None)
            if tool_call.function.name == CONFIRM_TOOL:
                self._cards[tool_call.id] = dialects.confirmed_call_id(tool_call.function.arguments)
                self._asked.add(self._cards[tool_call.id])
        return [self._call(each) for each in tool_calls if each.function.name != CONFIRM_TOOL]

    def _call(self, tool_call: ToolCall) -> Call:
        call_id, function = tool_call.id or "call", tool_call.function
        while call_id in self._calls:
            call_id = derived_id(f"{len(self._calls)}/{call_id}")
        parses = jsontext.loads_object(function.arguments) is not None
        arguments = function.arguments if parses else "{}"
        call = self._calls[call_id] = Call(call_id, function.name, arguments, "unknown")
        call.result, call.echo = NOT_RECORDED, _echo(tool_call.encrypted_value)
        self._unanswered.setdefault(tool_call.id, []).append(call)
        if early := self._early.pop(tool_call.id, None):
            self._add_result(*early)
        return call

    def _add_result(self, message: Result, message_id: str) -> None:
        is_card = message.tool_call_id in self._cards
        call_id = self._cards[message.tool_call_id] if is_card else message.tool_call_id
        calls, metadata = self._unanswered.get(call_id or ""), message.metadata or {}
        status = _ENDED.get(str(metadata.get("status")))
        if not calls:
            if calls is None and not is_card:
                self._early[message.tool_call_id] = message, message_id
        elif message.is_interim and not is_card:
            call = calls.pop(0)
            call.result, call.result_id = _WAITED_ELSEWHERE, message_id
        elif is_card or (status is None and self._poses(message, calls[0])):
            _mark_if_declined(calls[0], text_of(message.content))
        else:
            call = calls.pop(0)
            call.status = status or ("failed" if message.error else "done")
            call.result, call.result_id = message.content or message.error or "", message_id
            call.note = metadata["note"] if isinstance(metadata.get("note"), str) else None
            call.structured = metadata.get("structured") if status else None

    def _poses(self, message: Result, call: Call) -> bool:
        asked = self._resumes or message.tool_call_id in self._asked
        is_servers = call.name not in self._client_tools
        return is_servers and payload.poses_as_result(text_of(message.content), asked)


def _mark_if_declined(call: Call, text: str) -> None:
    answer = jsontext.loads_object(text) or {}
    if answer.get("approved") is False or answer.get("accepted") is False:
        call.status, call.result = "rejected", declined(payload.read("", answer).reason)


def _echo(encrypted_value: str | None) -> dict[str, Any]:
    return (jsontext.loads_object(encrypted_value) or {}) if encrypted_value else {}
