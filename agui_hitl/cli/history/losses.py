"""Says what text a repair leaves out.

It compares the messages before and after, so it needs to know none of the repair's rules.
"""

from collections.abc import Iterator

from agui_hitl.cli.history.conversion import as_ag_ui
from agui_hitl.cli.history.saved import History
from agui_hitl.cli.history.texts import Kept, excerpt, left_out, texts
from agui_hitl.core.jsontext import Json

_READ = {"content", "refusal", "error", "toolCalls", "tool_calls", "function_call"}


def unread_fields(history: History) -> Iterator[str]:
    """Remark on each field that holds text, and that neither AG-UI nor OpenAI's format has."""
    for index, message in enumerate(history.messages):
        if isinstance(message, dict):
            for path, text in texts({k: v for k, v in message.items() if k not in _READ}):
                yield f"Did not read {history.place(index)}{path}: {excerpt(text)}"


def losses(history: History, repaired: list[Json], written: list[Json]) -> Iterator[str]:
    """Remark on each text that is not in `written`, which is `repaired` in its final format."""
    ids = [message["id"] for message in as_ag_ui(history.messages)]
    kept = {each["id"]: Kept([final]) for each, final in zip(repaired, written, strict=True)}
    known = set(ids)
    renamed = [text for id, text in kept.items() if id not in known]
    # The repair joins the reasoning messages of a turn into one.
    thoughts = Kept([each for each in written if each["role"] == "reasoning"])
    nothing, seen = Kept([]), set()
    for index, (id, message) in enumerate(zip(ids, history.messages, strict=True)):
        if message["role"] == "reasoning":
            successor = thoughts
        elif id in seen:
            successor = _take_closest(renamed, message) or nothing
        else:
            successor = kept.get(id, nothing)
        seen.add(id)
        for path, text in successor.missing(message):
            # A translated message has other fields than the one in the file.
            yield left_out(history.place(index) + ("" if history.translated_from else path), text)


def _take_closest(renamed: list[Kept], message: Json) -> Kept | None:
    """Remove and return what became of a message whose id was taken, if anything did."""
    if not any(texts(message)):
        return None
    for index, candidate in enumerate(renamed):
        if not candidate.missing(message):
            return renamed.pop(index)
    return None
