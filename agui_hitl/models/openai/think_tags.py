"""Separates reasoning from the answer, for models that write both into a reply's text."""

from agui_hitl.models.base import ModelEvent
from agui_hitl.models.openai.reading import DeltaBuilder

OPEN, CLOSE = "<think>", "</think>"
_MAX_INDENT = 100


class ThinkTags:
    """Reads the start of a reply's text, and passes a leading `<think>` block on as reasoning.

    A tag anywhere else is ordinary text. A tag may be split over any number of pieces.

    Attributes:
        active: Whether it wants the next piece. Once the answer has begun, it costs nothing.
        found: Whether the text began with the tag.
    """

    def __init__(self, text: DeltaBuilder, reasoning: DeltaBuilder) -> None:
        self.active, self.found = True, False
        self._text, self._reasoning = text, reasoning
        self._thinking = False
        self._held = ""

    def add(self, piece: str) -> list[ModelEvent]:
        text, self._held = self._held + piece, ""
        if self._thinking:
            return self._think(text)
        start = text.lstrip()
        if self.found:
            return self._answer(start) if start else []
        if start.startswith(OPEN):
            self.found = self._thinking = True
            return self._think(start.removeprefix(OPEN))
        if OPEN.startswith(start) and len(text) < _MAX_INDENT:
            self._held = text
            return []
        return self._answer(text)

    def end(self) -> list[ModelEvent]:
        builder = self._reasoning if self._thinking else self._text
        return builder.add(self._held) if self._held else []

    def _answer(self, text: str) -> list[ModelEvent]:
        self.active = False
        return self._text.add(text)

    def _think(self, text: str) -> list[ModelEvent]:
        thought, closed, rest = text.partition(CLOSE)
        if closed:
            self._thinking = False
            return self._reasoning.add(thought) + self.add(rest)
        if (at := text.rfind("<")) >= 0 and CLOSE.startswith(text[at:]):
            thought, self._held = text[:at], text[at:]
        return self._reasoning.add(thought)
