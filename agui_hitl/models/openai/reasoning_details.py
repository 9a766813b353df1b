"""OpenRouter's `reasoning_details`, which carry the signatures of the model behind it."""

from typing import Any

from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import well_formed
from agui_hitl.models.openai.quirks import string
from agui_hitl.models.openai.reading import ITEM_BYTES, ReplySize

_STREAMED = {"reasoning.text": "text", "reasoning.summary": "summary"}
_TEXTS = ("type", "id", "format", "text", "summary", "data", "signature")


class DetailsAssembler:
    """Joins the fragments of each block, since a signature holds only for the whole text."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Json, bytearray]] = []
        self._size = ReplySize()

    def add(self, fragments: object) -> None:
        for fragment in known_details(fragments):
            field = _STREAMED.get(fragment["type"])
            if not (field and self._continues(fragment)):
                self._size.add_bytes(ITEM_BYTES)
                self._blocks.append(({}, bytearray()))
            block, text = self._blocks[-1]
            for key, value in fragment.items():
                if key == field:
                    self._size.add_text(value)
                    text += value.encode(errors="surrogatepass")
                elif not block.get(key):
                    self._size.add_text(string(value))
                    block[key] = value

    def blocks(self) -> list[Json]:
        """Return the whole blocks. Without a signature they only repeat the reasoning."""
        if not any(block.get("signature") or block.get("data") for block, _ in self._blocks):
            return []
        for block, text in self._blocks:
            if field := _STREAMED.get(block["type"]):
                block[field] = text.decode(errors="surrogatepass")
        return [{key: _clean(value) for key, value in b.items()} for b, _ in self._blocks]

    def _continues(self, fragment: Json) -> bool:
        if not self._blocks:
            return False
        block = self._blocks[-1][0]
        # A signature ends its block, and the next block may have the same index.
        if block.get("signature") and fragment.get("signature") != block["signature"]:
            return False
        return all(block.get(key) == fragment.get(key) for key in ("type", "index"))


def known_details(details: object) -> list[Json]:
    """Keep the known fields of each block. A list in an echo may have come from a client."""
    kept = []
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and string(detail.get("type")):
            block = {key: detail[key] for key in _TEXTS if isinstance(detail.get(key), str)}
            if type(index := detail.get("index")) is int and 0 <= index < 2**31:
                block["index"] = index
            kept.append(block)
    return kept


def _clean(value: Any) -> Any:
    return well_formed(value) if isinstance(value, str) else value
