"""Translates the messages of other APIs and frameworks to AG-UI's. Each format has a module."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from agui_hitl.cli.history.conversion import is_openai
from agui_hitl.cli.history.formats import anthropic, langchain, others, responses, vercel
from agui_hitl.cli.history.formats.builder import Builder
from agui_hitl.cli.history.saved import History
from agui_hitl.cli.history.texts import Kept, excerpt, left_out, texts
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json


class _Format(NamedTuple):
    name: str
    recognises: Callable[[Json], bool]
    """Whether a message can only be of this format."""
    read: Callable[[Json, Builder], Any]
    """Adds a message to the builder. It returns the message without its wrapping and copies."""


_LANGCHAIN = _Format("LangChain messages", langchain.recognises, langchain.read)
_ANTHROPIC = _Format("Anthropic messages", anthropic.recognises, anthropic.read)
_RESPONSES = _Format("Responses items", responses.recognises, responses.read)
_VERCEL = _Format("Vercel AI SDK or Mastra messages", vercel.recognises, vercel.read)

_INSTRUCTIONS = ("system", "instructions")
_THREAD_FIELDS = ("threadId", "thread_id", "state")


def translated(history: History) -> History:
    """Return the history in AG-UI's format, unless it is in that one or in OpenAI's already."""
    items, envelope = [*map(langchain.from_pair, history.messages)], history.envelope or {}
    if len(items) == 1 and isinstance(items[0], list):
        # LangChain's callbacks and traces hold a batch of conversations, usually of one.
        return translated(replace(history, messages=items[0], size=len(items[0])))
    found = _recognise(replace(history, messages=items))
    if found is not _LANGCHAIN:
        others.refuse(items)
    if found is None:
        for key in _INSTRUCTIONS:
            unread = texts(envelope.get(key), key)
            history.remarks += [f"Did not read {path}: {excerpt(text)}" for path, text in unread]
        return history
    builder, remarks = Builder(), [f"Read {history.source} as {found.name}."]
    sources: list[tuple[int | str, Any]] = [
        (key, {"role": "system", "content": envelope[key]})
        for key in _INSTRUCTIONS
        if envelope.get(key)
    ]
    for origin, item in [*sources, *enumerate(items)]:
        place = origin if isinstance(origin, str) else f"{history.list_name}[{origin}]"
        try:
            remarks += _read(found, item, origin, place, builder)
        except InvalidInput as error:
            raise InvalidInput(f"{place}, read as one of {found.name}: {error}") from None
    read = (*_INSTRUCTIONS, *_THREAD_FIELDS, history.list_name)
    if unread_keys := [key for key, value in envelope.items() if value and key not in read]:
        remarks.append(f"Left out the fields around the messages: {', '.join(unread_keys)}.")
    kept = {key: envelope[key] for key in _THREAD_FIELDS if key in envelope}
    return replace(
        history,
        messages=builder.messages,
        envelope=None if history.envelope is None else kept,
        translated_from=found.name,
        origins=builder.origins,
        remarks=remarks,
    )


def _recognise(history: History) -> _Format | None:
    messages = [each for each in history.messages if isinstance(each, dict)]
    if history.list_name != "messages":
        return _RESPONSES
    if any(map(langchain.recognises, messages)):
        return _LANGCHAIN
    if any(map(_pairs_as_chat_does, messages)):
        is_converted = is_openai(messages) and any(map(langchain.keeps_reasoning, messages))
        return _LANGCHAIN if is_converted else None
    for candidate in (_VERCEL, _ANTHROPIC, _RESPONSES):
        if any(map(candidate.recognises, messages)):
            return candidate
    # Plain text looks the same in each format, but Chat Completions has no `system` field.
    return _ANTHROPIC if (history.envelope or {}).get("system") else None


def _pairs_as_chat_does(message: Json) -> bool:
    return any(map(message.get, ("tool_calls", "toolCalls", "tool_call_id", "toolCallId")))


def _read(found: _Format, item: Any, origin: int | str, place: str, builder: Builder) -> list[str]:
    """Add one message of the file, and remark on whatever of it was not added."""
    if not isinstance(item, dict):
        raise InvalidInput("a message must be an object.")
    builder.begin(origin, item.get("id"))
    try:
        content = found.read(item, builder)
    except KeyError as error:
        raise InvalidInput(f"it lacks {error}.") from None
    except (TypeError, AttributeError):
        raise InvalidInput("it has a field of the wrong type.") from None
    skipped = [f"Left out {what} in {place}." for what in builder.skipped]
    missing = Kept(builder.touched).missing(content)
    return skipped + [left_out(place + path, text) for path, text in missing]
