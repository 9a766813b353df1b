"""Adapts a history to what a particular provider accepts.

The `echo` of a turn or a call holds provider data, such as ids, thought signatures and encrypted
reasoning. It is sent back only to the model that it names, because providers reject one another's
ids and fields. An echo can come from a client, so each value in it is read by name and checked for
its type.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import Struct

from agui_hitl.core.calls import Call, Content, text_of
from agui_hitl.core.entries import Entry, Message, Turn, is_user
from agui_hitl.core.values import NAME
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.openai.validity import is_json_object

_PROVIDER_ID = re.compile(r"[A-Za-z0-9_.:-]{1,40}")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")

NO_REPLY = Turn("bridge", "(No reply.)")
"""Fills the gap wherever a provider accepts only an assistant message."""


class PlainMessage(Struct, gc=False):
    """A message of either API that has only a role and content.

    It is a struct because thousands of dicts would set off the garbage collector.
    """

    role: str
    content: Content


@dataclass(frozen=True, slots=True)
class ProviderQuirks:
    """What one provider needs in a history, or cannot accept there.

    Attributes:
        model: The name of the model.
        use_echo: Whether provider data is sent back.
        needs_thought_signature: Whether a turn's first call must have a thought signature (Gemini).
        needs_reasoning: Whether each assistant message must have `reasoning_content` (DeepSeek).
        needs_short_ids: Whether a call's id must be nine letters or digits (Mistral).
        one_system_message: Whether a system message may stand only at the start (Qwen).
        needs_alternation: Whether two user messages may not follow one another (Gemma).
        takes_include: Whether encrypted reasoning may be asked for.
        takes_stream_options: Whether token counts may be asked for.
        takes_tool_choice: Whether a tool can be forced.
    """

    model: str
    use_echo: bool = True
    needs_thought_signature: bool = False
    needs_reasoning: bool = False
    needs_short_ids: bool = False
    one_system_message: bool = False
    needs_alternation: bool = False
    takes_include: bool = True
    takes_stream_options: bool = True
    takes_tool_choice: bool = True

    @classmethod
    def guess(cls, model: str) -> Self:
        """Guess the quirks from the model's name."""
        name = model.lower()
        return cls(
            model,
            needs_thought_signature="gemini" in name,
            needs_reasoning="deepseek" in name,
            needs_short_ids="stral" in name or "mixtral" in name,
            one_system_message="qwen" in name,
        )

    @property
    def needs_reply_to_results(self) -> bool:
        """Whether only an assistant message may follow a tool's result (Mistral, Gemma)."""
        return self.needs_short_ids or self.needs_alternation

    def arrange(self, request: ModelRequest) -> ModelRequest:
        """Put a request into a form that the provider takes, and that means the same."""
        if self.one_system_message:
            request = _with_one_system_message(request)
        if self.needs_alternation:
            request = replace(request, history=_alternating(request.history))
        if request.tool_choice and not self.takes_tool_choice:
            order = f"Reply by calling the tool {request.tool_choice}."
            request = replace(
                request,
                instructions=f"{request.instructions}\n\n{order}".lstrip(),
                tools=[tool for tool in request.tools if tool.name == request.tool_choice],
                tool_choice=None,
            )
        return request

    def usable_echo(self, echo: dict[str, Any]) -> dict[str, Any]:
        """Return the echo if it may be sent to this model, and otherwise an empty one."""
        return echo if echo and self.use_echo and echo.get("model") == self.model else {}

    def call_id(self, call: Call, taken: set[str]) -> str:
        """Choose the id under which a call is sent, and add it to `taken`.

        That is the provider's own id if it is safe and not taken, or else the call's id, or else a
        hash of the call's id.
        """
        id = string(self.usable_echo(call.echo).get("id"))
        if id in taken or not _PROVIDER_ID.fullmatch(id):
            id = call.id
            allowed = _SHORT_ID if self.needs_short_ids else _PORTABLE_ID
            while id in taken or not allowed.fullmatch(id):
                seed = f"{len(taken)} {id}".encode(errors="replace")
                id = hashlib.sha256(seed).hexdigest()[:9]
        taken.add(id)
        return id


def _with_one_system_message(request: ModelRequest) -> ModelRequest:
    sections, history = [request.instructions], list[Entry]()
    for entry in request.history:
        if isinstance(entry, Message) and entry.role != "user":
            sections.append(text_of(entry.content))
        else:
            history.append(entry)
    return replace(request, instructions="\n\n".join(filter(None, sections)), history=history)


def _alternating(history: Sequence[Entry]) -> list[Entry]:
    """A run that failed or was stopped leaves a user message without a reply."""
    entries: list[Entry] = []
    for entry in history:
        if entries and is_user(entry) and is_user(entries[-1]):
            entries.append(NO_REPLY)
        if isinstance(entry, Message) or entry.text or entry.calls:
            entries.append(entry)
    return entries


def make_echo(model: str, **values: Any) -> dict[str, Any]:
    """Make an echo from the values that are not empty, marked with the model that it is for."""
    kept = {key: value for key, value in values.items() if value}
    return {"model": model, **kept} if kept else {}


def string(value: object) -> str:
    """Return the value if it is a string, and otherwise the empty string."""
    return value if isinstance(value, str) else ""


def safe_name(name: str) -> str:
    """Change a tool's name, if need be, into one that every provider accepts."""
    if NAME.fullmatch(name):
        return name
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def safe_arguments(arguments: str) -> str:
    """Return the arguments if they are a JSON object, and otherwise an empty object."""
    return arguments if is_json_object(arguments) else "{}"
