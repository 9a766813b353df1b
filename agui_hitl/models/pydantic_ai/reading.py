"""Turns Pydantic AI's stream into deltas and a `Reply`."""

from pydantic_ai import messages as ai
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage
from agui_hitl.models.base import ModelCall, ModelEvent, ReasoningDelta, TextDelta
from agui_hitl.models.openai.reading import (
    CallDeltaBuilder,
    DeltaBuilder,
    ReplySize,
    arguments_text,
    make_reply,
)
from agui_hitl.models.pydantic_ai import echo

# Pydantic AI's stand-ins for a model never say why a reply ended.
_STAND_INS = ("function", "test")


class ReplyReader:
    """Assembles one reply."""

    def __init__(self, model: Model, streams_calls: bool = False) -> None:
        self._model = model
        self._text = DeltaBuilder(TextDelta)
        self._reasoning = DeltaBuilder(ReasoningDelta)
        self._calls = CallDeltaBuilder(streams_calls)
        self._size = ReplySize()

    def feed(self, event: ai.ModelResponseStreamEvent) -> list[ModelEvent]:
        if not isinstance(event, ai.PartStartEvent | ai.PartDeltaEvent):
            return []
        match piece := event.part if isinstance(event, ai.PartStartEvent) else event.delta:
            case ai.TextPart(content=text) | ai.TextPartDelta(content_delta=text) if text:
                return self._text.add(text)
            case ai.ThinkingPart():
                self._size.add_text(piece.signature or "")
                return self._reasoning.add(piece.content)
            case ai.ThinkingPartDelta():
                self._size.add_text(piece.signature_delta or "")
                return self._reasoning.add(piece.content_delta or "")
            case ai.ToolCallPart():
                self._size.add_call()
                self._size.add_text(text := arguments_text(piece.args or None))
                return self._calls.add(event.index, piece.tool_name, text)
            case ai.ToolCallPartDelta():
                self._size.add_text(text := arguments_text(piece.args_delta))
                return self._calls.add(event.index, "", text)
        return []

    def end(self, response: ai.ModelResponse) -> list[ModelEvent]:
        """Return any text that was held back and the Reply, or raise ModelError."""
        calls = [
            ModelCall(part.tool_name, arguments_text(part.args), echo.of_call(part, self._model))
            for part in response.parts
            if isinstance(part, ai.ToolCallPart)
        ]
        self._check_ending(response, is_empty=not calls and not self._text.started)
        reply = make_reply(
            calls,
            echo.of_turn(response, self._model),
            _usage(response.usage, self._model.model_name),
            truncated=response.finish_reason == "length",
            has_text=self._text.started,
        )
        return [*self._reasoning.end(), *self._text.end(), reply]

    def _check_ending(self, response: ai.ModelResponse, is_empty: bool) -> None:
        name = f"the model {self._model.model_name!r}"
        reason = response.finish_reason
        own_reason = (response.provider_details or {}).get("finish_reason")
        if reason == "content_filter":
            message = f"The provider's content filter stopped the request to {name}."
            raise ModelError(message, code="model_content_filter")
        if own_reason == "model_context_window_exceeded" and is_empty:
            message = f"The conversation is too long for {name}."
            raise ModelError(message, code="model_context_length")
        if reason == "error" or (own_reason and not reason and is_empty):
            message = f"The reply of {name} failed ({str(own_reason)[:64]}). Try again."
            raise ModelError(message, code="model_unavailable")
        has_ended = reason or own_reason or self._model.system in _STAND_INS
        if response.state != "complete" or not has_ended:
            raise ModelError(
                f"The reply of {name} ended early. Try again.", code="model_incomplete"
            )


def _usage(usage: RequestUsage, model: str) -> Usage | None:
    """Pydantic AI has 0 for a count that was not reported, where we have None."""
    if not usage.total_tokens:
        return None
    reasoning = usage.details.get("thoughts_tokens") or usage.details.get("thinking_tokens")
    return Usage(
        model=model,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        reasoning_tokens=reasoning or usage.details.get("reasoning_tokens") or None,
        cached_input_tokens=usage.cache_read_tokens or None,
    )
