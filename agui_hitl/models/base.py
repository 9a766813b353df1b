"""The interface between the agent's loop and a language model."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from agui_hitl.core.entries import Entry
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import ToolSpec, Usage


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """Everything that a model needs to write its next reply.

    Attributes:
        instructions: The system prompt. It may be empty.
        history: The conversation so far, oldest first, as `Message` and `Turn` values from
            `agui_hitl.types`. A turn holds its calls, and each call holds its result. The calls
            carry no approval data.
        tools: The tools that the model may call, each with a name, a description and the JSON
            Schema of its parameters.
        tool_choice: The name of a tool that the model must call, or None to let it choose.
        streams_calls: Whether anyone watches calls being written. If not, yield no `CallDelta`.
    """

    instructions: str
    history: Sequence[Entry]
    tools: Sequence[ToolSpec] = ()
    tool_choice: str | None = None
    streams_calls: bool = False


@dataclass(slots=True)
class TextDelta:
    """The next piece of a reply's text.

    Attributes:
        text: The piece. A model never yields an empty one.
    """

    text: str


@dataclass(slots=True)
class ReasoningDelta:
    """The next piece of the model's reasoning, which clients show apart from the text.

    Attributes:
        text: The piece. A model never yields an empty one.
    """

    text: str


@dataclass(slots=True)
class CallDelta:
    """The next piece of a call's arguments. It is only shown: what runs is in the `Reply`.

    Attributes:
        index: Tells the calls of one reply apart.
        name: The name of the tool.
        text: The piece. A model never yields an empty one.
    """

    index: int
    name: str
    text: str


@dataclass(slots=True)
class ModelCall:
    """A tool call as the model wrote it. The loop gives it an id and checks its arguments.

    Attributes:
        name: The name of the tool.
        arguments: The arguments as the text of a JSON object. The loop refuses any other text.
        echo: Provider data, such as the provider's id for the call. It must be JSON. It is
            stored, and comes back as the call's `echo` in the history of later requests.
        truncated: Whether the reply reached its output limit inside this call. Such a call
            never runs, even if its arguments parse.
    """

    name: str
    arguments: str
    echo: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False


@dataclass(slots=True)
class Reply:
    """The last event of a complete reply. The text and reasoning came before it, as deltas.

    Attributes:
        calls: The tool calls that the model made, in order.
        echo: Provider data, such as encrypted reasoning. It must be JSON. It is stored, and
            comes back as `Turn.echo` in the history of later requests.
        usage: The token counts, if the provider reported them.
    """

    calls: list[ModelCall] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None


ModelEvent = TextDelta | ReasoningDelta | CallDelta | Reply
"""Anything that `Model.stream` yields."""


class Blocked(ModelError):
    """A 403. Unlike other errors about credentials, it may be a firewall's answer to some text."""


@runtime_checkable
class Model(Protocol):
    """A language model. Any object with these three members can be given to an `Agent`.

    It may also have a `provider`, a string such as "anthropic" that traces and metrics show.

    Example:
        class Parrot:
            name = "parrot"

            async def stream(self, request):
                yield TextDelta("Hello.")
                yield Reply()

            async def aclose(self):
                pass

    Attributes:
        name: The model's name, as traces and metrics show it.
    """

    name: str

    def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        """Stream one reply: any number of non-empty deltas, and then one `Reply`.

        Args:
            request: The instructions, history and tools to reply to.

        Raises:
            ModelError: The reply failed. Clients see the error's code and message. If the code
                is `model_context_length` and nothing was yielded, the model is asked again with
                a shorter history.
        """
        ...

    async def aclose(self) -> None:
        """Close the model's connections. It may be used again afterwards, on any event loop."""
        ...
