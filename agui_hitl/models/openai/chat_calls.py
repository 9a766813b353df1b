"""Assembles tool calls from the fragments of a Chat Completions stream.

Providers omit, repeat and change both `index` and `id`, so neither is trusted alone. Where a stream
is ambiguous, the result is one call too few or arguments that do not parse.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from msgspec import Struct

from agui_hitl.core.values import well_formed
from agui_hitl.models.base import ModelCall, ModelEvent
from agui_hitl.models.openai.quirks import make_echo, string
from agui_hitl.models.openai.reading import (
    MAX_REPLY_BYTES,
    CallDeltaBuilder,
    ReplySize,
    arguments_text,
    lookup,
)

_MAX_PARSED_BYTES = 2 * MAX_REPLY_BYTES
"""How much a reply may parse in its search for repeated arguments, which is quadratic at worst."""


class FunctionFragment(Struct, frozen=True):
    """The part of a fragment that carries the tool's name and arguments, or pieces of them."""

    name: str | None = None
    arguments: Any = None


class CallFragment(Struct):
    """One item of a chunk's `tool_calls`. Any of its fields may be missing."""

    index: int | None = None
    id: str | None = None
    function: FunctionFragment | None = None
    extra_content: Any = None


@dataclass(slots=True)
class _Draft:
    """A call whose fragments are still arriving."""

    position: int
    """Its place among the reply's calls. `index` is what the provider claims."""
    index: int | None
    id: str = ""
    name: str = ""
    arguments: bytearray = field(default_factory=bytearray)
    """The arguments so far, as UTF-8. A list of short strings would take many times the memory."""
    shown: int = 0
    """How many of those bytes have been passed on as deltas."""
    ends_in_brace: bool = False
    """Whether the arguments so far end in `}`, and so may be complete."""
    thought_signature: str = ""
    named_again: bool = False
    """Whether its name was repeated since the last piece, so that another call may be starting."""

    @property
    def text(self) -> str:
        return self.arguments.decode(errors="surrogatepass")


class CallAssembler:
    """Collects the fragments of one reply, and decides which call each belongs to."""

    def __init__(self, streams_calls: bool = False) -> None:
        self._deltas = CallDeltaBuilder(streams_calls)
        self._drafts: list[_Draft] = []
        self._latest: dict[tuple[int | None, str], _Draft] = {}
        """The latest draft for each index and id. In a key, None and "" match any."""
        self._size = ReplySize()
        self._parsed_bytes = 0

    def add(self, fragment: CallFragment) -> list[ModelEvent]:
        """Add a fragment to its call, and give any delta. Raises ModelError if that is too much."""
        function = fragment.function or FunctionFragment()
        id, name = fragment.id or "", function.name or ""
        draft = self._find(fragment.index, id, name)
        if draft is None or _starts_another_call(draft, id, name):
            draft = self._start(fragment.index)
        if id and not draft.id:
            self._size.add_text(id)
            draft.id = id
            self._register(draft)
        if draft.index is None and fragment.index is not None:
            draft.index = fragment.index
            self._register(draft)
        if name == draft.name:
            draft.named_again = bool(name)
        elif name:
            self._size.add_text(name)
            draft.name += name
        if piece := arguments_text(function.arguments):
            self._size.add_text(piece)
            draft = self._add_piece(draft, piece)
        thought_signature = string(lookup(fragment.extra_content, "google", "thought_signature"))
        if thought_signature and thought_signature != draft.thought_signature:
            self._size.add_text(thought_signature)
            draft.thought_signature = thought_signature
        return self._delta(draft) if piece and self._deltas.is_wanted else []

    def calls(self, model: str) -> list[ModelCall]:
        """Return the calls, each with the provider's id and thought signature in its echo."""
        return [
            ModelCall(
                draft.name,
                draft.text,
                make_echo(
                    model, id=well_formed(draft.id), signature=well_formed(draft.thought_signature)
                ),
            )
            for draft in self._drafts
            if draft.name or draft.arguments
        ]

    def _delta(self, draft: _Draft) -> list[ModelEvent]:
        # An empty object may be a placeholder, which the next piece replaces.
        if not draft.name or draft.arguments == b"{}":
            return []
        new, draft.shown = draft.arguments[draft.shown :], len(draft.arguments)
        # Arguments that were replaced may be cut within a character.
        with suppress(UnicodeDecodeError):
            return self._deltas.add(draft.position, draft.name, new.decode(errors="surrogatepass"))
        return []

    def _start(self, index: int | None, id: str = "", name: str = "") -> _Draft:
        self._size.add_call()
        self._size.add_text(id + name)
        draft = _Draft(len(self._drafts), index, id, name)
        self._drafts.append(draft)
        self._register(draft)
        return draft

    def _register(self, draft: _Draft) -> None:
        """Enter a draft in `_latest` under each key that matches it."""
        for key in (draft.index, draft.id), (draft.index, ""), (None, draft.id), (None, ""):
            if self._latest.get(key, draft).position <= draft.position:
                self._latest[key] = draft

    def _find(self, index: int | None, id: str, name: str) -> _Draft | None:
        """Find the call that a fragment continues, in constant time."""
        if draft := self._latest.get((index, id)) or self._latest.get((index, "")):
            return draft
        # A thought signature may come before the first call, with no index or name to place it by.
        if self._drafts and self._drafts[0].index is None and not self._drafts[0].name:
            return self._drafts[0]
        # Under a new index, a fragment without a name continues a call, unless its id is new.
        return None if name else self._latest.get((None, id))

    def _add_piece(self, draft: _Draft, piece: str) -> _Draft:
        """Add a piece of arguments, and return the call that it went to.

        A piece that opens an object after a complete one is a repeat, a placeholder or a new call.
        """
        named_again, draft.named_again = draft.named_again, False
        stripped = piece.strip()
        if draft.ends_in_brace and stripped.startswith("{"):
            so_far = self._parse_so_far(draft)
            if so_far is not None and so_far in ({}, _parse(piece)):
                draft.arguments.clear()  # They were a placeholder, or are now repeated whole.
            elif so_far is not None and _parse(piece) == {}:
                return draft
            elif so_far is not None and named_again:
                draft = self._start(draft.index, draft.id, draft.name)
        draft.arguments += piece.encode(errors="surrogatepass")
        if stripped:
            draft.ends_in_brace = stripped.endswith("}")
        return draft

    def _parse_so_far(self, draft: _Draft) -> object:
        self._parsed_bytes += len(draft.arguments)
        return _parse(draft.text) if self._parsed_bytes <= _MAX_PARSED_BYTES else None


def _starts_another_call(draft: _Draft, id: str, name: str) -> bool:
    """Whether a fragment that was matched to `draft` has the id or the name of a different call."""
    if not name or not draft.name:
        return False
    if id and draft.id and id != draft.id:
        return True
    name_in_pieces = bool(draft.id) and not id and not draft.arguments
    return name != draft.name and not name_in_pieces


def _parse(text: str) -> object:
    """Parse arguments for comparison. As floats, two different amounts could compare equal."""
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
