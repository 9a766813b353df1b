"""What one try at a request sends, and what the next leaves out after a refusal.

A signature goes stale but stays in the thread. Without another try, every later request would fail.
"""

import re
from typing import Any, cast

from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from agui_hitl.core import jsontext
from agui_hitl.core.entries import Entry, Turn, is_user
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.openai.refusals import ABOUT_MEDIA
from agui_hitl.models.pydantic_ai.errors import Failure
from agui_hitl.models.pydantic_ai.history import to_messages

_ABOUT_ECHO = re.compile(r"signature|thinking|thought|reasoning|tool.?use.?id", re.I)
_ABOUT_FORCING = re.compile(r"tool.?choice|forc\w+ tool", re.I)
_WANTS_THINKING = re.compile(r"(start|begin) with a .?thinking|expected .?thinking", re.I)
_BEDROCK_FIELDS = "bedrock_additional_model_requests_fields"


class Attempt:
    """A request in Pydantic AI's terms."""

    def __init__(self, model: Model, request: ModelRequest, settings: dict[str, Any]) -> None:
        self._model = model
        self._request = request
        self._settings = settings
        self._forced_tool = request.tool_choice
        self._may_think = True
        self._echoes_from = 0
        """Entries before this position are sent without their echoes."""

    def messages(self) -> list[ModelMessage]:
        return to_messages(self._request, self._model, self._echoes_from)

    def parameters(self) -> ModelRequestParameters:
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description or None,
                parameters_json_schema=jsontext.copy(tool.parameters),
            )
            for tool in self._request.tools
        ]
        if not tools and self._model.system == "bedrock" and _has_calls(self._request):
            # Bedrock refuses a history with calls, unless the request has a tool.
            tools = [ToolDefinition(name="no_tool", description="Never call this.")]
        return ModelRequestParameters(function_tools=tools)

    def settings(self) -> ModelSettings:
        settings: dict[str, Any] = {**(self._model.settings or {}), **self._settings}
        if self._forced_tool:
            settings["tool_choice"] = [self._forced_tool]
        elif not self._request.tools:
            settings.pop("tool_choice", None)
        if not self._may_think:
            settings["thinking"] = False
            if "anthropic_thinking" in settings:
                settings["anthropic_thinking"] = {"type": "disabled"}
            if "thinking" in (fields := settings.get(_BEDROCK_FIELDS) or {}):
                settings[_BEDROCK_FIELDS] = {**fields, "thinking": {"type": "disabled"}}
        return cast(ModelSettings, settings)

    def give_way(self, failure: Failure) -> str | None:
        """Leave out what may have been refused, and say what. None means that nothing can help."""
        if failure.code != "model_bad_request":
            return None
        if self._forced_tool and _ABOUT_FORCING.search(failure.message):
            self._forced_tool = None
            return "without forcing a tool"
        # Claude cannot go on thinking after a call whose reasoning is lost.
        if self._may_think and _WANTS_THINKING.search(failure.message):
            self._may_think = False
            return "without thinking"
        if ABOUT_MEDIA.search(failure.message.lower()) and not _ABOUT_ECHO.search(failure.message):
            return None
        # The words may name no cause. Gemini often says only "invalid argument".
        return self._drop_echoes()

    def _drop_echoes(self) -> str | None:
        """First drop those before the last user message, and then all."""
        history = self._request.history
        latest = max((at for at, entry in enumerate(history) if is_user(entry)), default=0)
        for end in (latest, len(history)):
            if any(map(_has_echo, history[self._echoes_from : end])):
                self._echoes_from = end
                return "with less stored reasoning"
        return None


def _has_calls(request: ModelRequest) -> bool:
    return any(isinstance(entry, Turn) and entry.calls for entry in request.history)


def _has_echo(entry: Entry) -> bool:
    return isinstance(entry, Turn) and bool(entry.echo or any(call.echo for call in entry.calls))
