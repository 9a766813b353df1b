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
from typing import Any, Literal, Self

from msgspec import Struct

from agui_hitl.core.calls import Call, Content
from agui_hitl.core.entries import Entry, Message
from agui_hitl.core.values import NAME
from agui_hitl.models.openai.validity import is_json_object

_PROVIDER_ID = re.compile(r"[A-Za-z0-9_.:-]{1,40}")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_ABOUT_MEDIA = re.compile(r"image|audio|\bfile|\bpdf|multi.?modal|\bmedia|download")
_ABOUT_ECHO = re.compile(r"signature|reasoning|encrypted|call.?id|\bitem\b")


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
        attachments: Which user messages are sent with their attachments.
    """

    model: str
    use_echo: bool = True
    needs_thought_signature: bool = False
    needs_reasoning: bool = False
    needs_short_ids: bool = False
    attachments: Literal["all", "latest", "none"] = "all"

    @classmethod
    def guess(cls, model: str) -> Self:
        """Guess the quirks from the model's name."""
        name = model.lower()
        return cls(
            model,
            needs_thought_signature="gemini" in name,
            needs_reasoning="deepseek" in name,
            needs_short_ids="stral" in name or "mixtral" in name,
        )

    def after_error(self, message: str) -> Self:
        """Return the quirks to try next, after the provider rejected a history with `message`.

        A guess can be wrong, since a deployment may have any name. Provider data also goes stale
        when a key changes, and an image's URL can expire. Without another try, each of these would
        fail every later request on the thread.
        """
        words = message.lower()
        if _ABOUT_MEDIA.search(words):
            return replace(self, attachments="latest" if self.attachments == "all" else "none")
        if not _ABOUT_ECHO.search(words):
            return self
        demanded = "passed back" in words or "missing" in words
        return replace(
            self,
            use_echo=False,
            needs_thought_signature=self.needs_thought_signature or "signature" in words,
            needs_reasoning=demanded if "reasoning_content" in words else self.needs_reasoning,
            needs_short_ids=True,
        )

    def sends_attachments(self, message: Message, history: Sequence[Entry]) -> bool:
        """Whether this user message is sent with its attachments."""
        if self.attachments == "latest":
            users = (e for e in reversed(history) if isinstance(e, Message) and e.role == "user")
            return message is next(users)
        return self.attachments == "all"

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
