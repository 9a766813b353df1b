"""Assembles tool calls from the fragments of a Chat Completions stream.

Providers omit, repeat and change both `index` and `id`, so neither is trusted alone. Where a stream
is ambiguous, the result is one call too few or arguments that do not parse.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from agui_hitl.core.values import well_formed
from agui_hitl.models.base import ModelCall
from agui_hitl.models.openai.quirks import make_echo, string
from agui_hitl.models.openai.reading import arguments_text, lookup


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
    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    signature: str = ""
    named_again: bool = False
    """Its name has come again since the last piece, so another call of it may be starting."""


class CallAssembler:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []

    def add(self, fragment: CallFragment) -> None:
        function = fragment.function or FunctionFragment()
        id, name = fragment.id or "", function.name or ""
        draft = self._find(fragment.index, id, name)
        if draft is None or _is_another(draft, id, name):
            draft = _Draft(fragment.index)
            self._drafts.append(draft)
        draft.id = draft.id or id
        if draft.index is None:
            draft.index = fragment.index
        if name == draft.name:
            draft.named_again = bool(name)
        else:
            draft.name += name
        if piece := arguments_text(function.arguments):
            draft = self._add_piece(draft, piece)
        if signature := string(lookup(fragment.extra_content, "google", "thought_signature")):
            draft.signature = signature

    def calls(self, model: str) -> list[ModelCall]:
        return [
            ModelCall(
                draft.name,
                "".join(draft.pieces),
                make_echo(model, id=well_formed(draft.id), signature=well_formed(draft.signature)),
            )
            for draft in self._drafts
            if draft.name or draft.pieces
        ]

    def _find(self, index: int | None, id: str, name: str) -> _Draft | None:
        drafts = [draft for draft in self._drafts if index in (None, draft.index)]
        # A signature may come ahead of its call, with nothing to place it by.
        drafts = drafts or [d for d in self._drafts if d.index is None and not d.name]
        if not drafts and not name:
            # Under a new index, a fragment without a name continues a call, unless its id is new.
            drafts = [draft for draft in self._drafts if not id or draft.id == id]
        drafts = [draft for draft in drafts if id and draft.id == id] or drafts
        return drafts[-1] if drafts else None

    def _add_piece(self, draft: _Draft, piece: str) -> _Draft:
        named_again, draft.named_again = draft.named_again, False
        if draft.pieces and piece.lstrip()[:1] == "{" and draft.pieces[-1].rstrip()[-1:] in "}":
            so_far = _parse("".join(draft.pieces))
            if so_far is not None and so_far in ({}, _parse(piece)):
                draft.pieces.clear()  # They were a placeholder, or are now repeated whole.
            elif so_far is not None and _parse(piece) == {}:
                return draft
            elif so_far is not None and named_again:
                draft = _Draft(draft.index, draft.id, draft.name)
                self._drafts.append(draft)
        draft.pieces.append(piece)
        return draft


def _is_another(draft: _Draft, id: str, name: str) -> bool:
    if not name or not draft.name:
        return False
    if id and draft.id and id != draft.id:
        return True
    name_in_pieces = bool(draft.id) and not id and not draft.pieces
    return name != draft.name and not name_in_pieces


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
