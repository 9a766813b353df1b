"""The protocol between the loop and a language model."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from agui_hitl.core.entries import Entry
from agui_hitl.core.values import ToolSpec, Usage


@dataclass(frozen=True, slots=True)
class ModelRequest:
    instructions: str
    history: Sequence[Entry]
    tools: Sequence[ToolSpec] = ()
    tool_choice: str | None = None
    """The name of a tool that the model must call."""


@dataclass(slots=True)
class TextDelta:
    text: str


@dataclass(slots=True)
class ReasoningDelta:
    text: str


@dataclass(slots=True)
class ModelCall:
    """A call as the model wrote it. The loop gives it an id and checks its arguments."""

    name: str
    arguments: str
    echo: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False
    """The reply ran out of room inside this call, so it must not run even if it parses."""


@dataclass(slots=True)
class Reply:
    """The end of a complete reply. `echo` comes back as `Turn.echo` in later requests."""

    calls: list[ModelCall] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None


ModelEvent = TextDelta | ReasoningDelta | Reply


@runtime_checkable
class Model(Protocol):
    name: str

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        """Yield non-empty deltas and then one Reply, or raise ModelError."""
        ...

    async def aclose(self) -> None:
        """Release connections. The model may be used again, on any event loop."""
        ...
