"""Converts a thread's history to Pydantic AI's messages."""

from pydantic_ai import messages as ai
from pydantic_ai.models import Model

from agui_hitl.core.calls import Call, text_of, told_parts
from agui_hitl.core.entries import Turn
from agui_hitl.core.values import derived_id, well_formed
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.openai.quirks import safe_arguments, safe_name
from agui_hitl.models.pydantic_ai import echo
from agui_hitl.models.pydantic_ai.media import user_content

# Providers refuse blank text, and a history that does not begin and end with the user.
_NO_MESSAGE = "(No message.)"
_NO_OUTPUT = "(No output.)"


def to_messages(request: ModelRequest, model: Model, echoes_from: int) -> list[ai.ModelMessage]:
    """Convert a history. Entries before the position `echoes_from` lose their echoes."""
    system, taken = [request.instructions], set[str]()
    messages: list[ai.ModelMessage] = []
    asked: list[ai.ModelRequestPart] = []
    for position, entry in enumerate(request.history):
        if isinstance(entry, Turn):
            reader = model if position >= echoes_from else None
            calls = [_call(call, reader, taken) for call in entry.calls]
            if not calls and not entry.text.strip():
                continue
            messages.append(ai.ModelRequest(asked or [ai.UserPromptPart(_NO_MESSAGE)]))
            messages.append(_response(entry, calls, reader))
            pairs = zip(entry.calls, calls, strict=True)
            asked = [_result(call, part, model.system) for call, part in pairs]
        elif entry.role == "user":
            content = user_content(entry.content, model.system)
            asked.append(ai.UserPromptPart(content or _NO_MESSAGE))
        else:
            system.append(text_of(entry.content))  # These APIs have one system prompt.
    instructions = well_formed("\n\n".join(filter(str.strip, system))) or None
    last = ai.ModelRequest(asked or [ai.UserPromptPart(_NO_MESSAGE)], instructions=instructions)
    return [*messages, last]


def _call(call: Call, reader: Model | None, taken: set[str]) -> ai.ToolCallPart:
    kept = echo.read(call.echo, echo.CallEcho, reader) if reader else None
    id = kept.id if kept and kept.id else call.id
    while id in taken or not echo.CALL_ID.match(id):
        id = derived_id(well_formed(f"{len(taken)} {id}"))
    taken.add(id)
    part = ai.ToolCallPart(safe_name(call.name), safe_arguments(call.arguments), id)
    if reader and kept and kept.details:
        part.provider_name, part.provider_details = reader.system, kept.details
    return part


def _result(call: Call, part: ai.ToolCallPart, system: str) -> ai.ToolReturnPart:
    content = user_content(told_parts(call) or [], system)
    texts = [each for each in content if isinstance(each, str)]
    if len(texts) < len(content):
        return ai.ToolReturnPart(part.tool_name, content, part.tool_call_id)
    told = well_formed("\n".join(texts) or call.told)
    return ai.ToolReturnPart(
        part.tool_name, told if told.strip() else _NO_OUTPUT, part.tool_call_id
    )


def _response(turn: Turn, calls: list[ai.ToolCallPart], reader: Model | None) -> ai.ModelResponse:
    """Put the turn's text and calls among its signed reasoning, as the provider sent them."""
    kept = echo.read(turn.echo, echo.TurnEcho, reader) if reader else None
    provider = kept.provider if kept else None
    text, pending = well_formed(turn.text), iter(calls)
    parts: list[ai.ModelResponsePart] = []
    for place in kept.parts if kept else ():
        if isinstance(place, echo.Called):
            if call := next(pending, None):
                parts.append(call)
        elif isinstance(place, echo.Said):
            said, text = text[: place.length], text[place.length :]
            if said.strip() or place.details:
                parts.append(
                    ai.TextPart(said, provider_name=provider, provider_details=place.details)
                )
        elif place.signature or place.details:
            parts.append(
                ai.ThinkingPart(
                    place.text,
                    id=place.id,
                    signature=place.signature,
                    provider_name=provider,
                    provider_details=place.details,
                )
            )
    if text.strip():
        parts.append(ai.TextPart(text))
    return ai.ModelResponse(
        [*parts, *pending], provider_name=provider, canonical_system=kept.system if kept else None
    )
