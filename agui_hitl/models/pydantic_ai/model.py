"""`PydanticAIModel`, which checks its options and loads the library at its first request."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from agui_hitl.core.values import Duration, seconds
from agui_hitl.models.base import ModelEvent, ModelRequest
from agui_hitl.models.connections import LoopConnections

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from agui_hitl.models.pydantic_ai.connection import Connection

# For each of Pydantic AI's providers: our extra, its SDK, and its name in OpenTelemetry.
_PROVIDERS = {
    "anthropic": ("anthropic", "anthropic", "anthropic"),
    "bedrock": ("bedrock", "boto3", "aws.bedrock"),
    "google": ("google", "google.genai", "gcp.gemini"),
    "google-cloud": ("google", "google.genai", "gcp.vertex_ai"),
}
_ANY_PROVIDER = ("anthropic,bedrock,google", "pydantic_ai", "")


class PydanticAIModel:
    """A model that Pydantic AI can reach, such as Claude, Gemini or one on Amazon Bedrock.

    Example:
        model = PydanticAIModel("anthropic:claude-sonnet-5-5", settings={"thinking": "low"})

    Args:
        model: A name in the form `provider:model`, whose credentials are read from the environment
            at the first request. Or one of Pydantic AI's models, which you must close.
        settings: Pydantic AI's model settings, for each request.
        stall_timeout: The longest wait for the next piece of a reply, in seconds or as a
            `timedelta`.

    Attributes:
        name: The model's name, without its provider.
        provider: The provider's name, as traces and metrics show it.

    Raises:
        ImportError: The provider's extra is not installed.
    """

    def __init__(
        self,
        model: "str | Model",
        *,
        settings: Mapping[str, Any] | None = None,
        stall_timeout: Duration = 300.0,
    ) -> None:
        if not seconds(stall_timeout) > 0:
            raise ValueError(f"stall_timeout must be above 0 seconds, not {stall_timeout!r}.")
        system, self.name = _split(model) if isinstance(model, str) else _describe(model)
        self.provider = _PROVIDERS.get(system, _ANY_PROVIDER)[2] or system
        self._model = model
        self._settings = dict(settings or {})
        self._stall_timeout = seconds(stall_timeout)
        self._connections = LoopConnections(self._connect)

    def __repr__(self) -> str:
        return f"<PydanticAIModel {self.name!r} of {self.provider}>"

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        """Stream one reply: its text and reasoning as deltas, and then one `Reply`.

        Args:
            request: The instructions, history and tools to reply to.

        Raises:
            ModelError: The provider returned an error or could not be reached, or its reply
                stalled, broke off or was too large. The error's `code` says which.
        """
        connection = await self._connections.get()
        async with aclosing(connection.stream(request)) as events:
            async for event in events:
                yield event

    async def aclose(self) -> None:
        """Close this event loop's connections. A model that you passed in stays open."""
        await self._connections.aclose()

    def _connect(self) -> "Connection":
        from agui_hitl.models.pydantic_ai.connection import Connection

        return Connection(self._model, self._settings, self._stall_timeout)


def _split(model: str) -> tuple[str, str]:
    system, _, name = model.partition(":")
    # A name on Bedrock has a colon of its own, as in "amazon.nova-pro-v1:0".
    if not system or "." in system or not name.strip():
        raise ValueError(
            f'Name the provider and the model, as in "anthropic:claude-sonnet-5-5", not {model!r}.'
        )
    _require(system)
    return system, name


def _describe(model: object) -> tuple[str, str]:
    _require("")
    from pydantic_ai.models import Model

    if not isinstance(model, Model):
        raise TypeError(f"model must be a name or a Pydantic AI model, not {type(model).__name__}.")
    return model.system, model.model_name


def _require(system: str) -> None:
    """Fail at start-up, and not at the first message, if a package is missing."""
    extra, sdk, _ = _PROVIDERS.get(system, _ANY_PROVIDER)
    for module in ("pydantic_ai", sdk.partition(".")[0], sdk):
        if find_spec(module) is None:
            raise ImportError(
                f"This model needs {module}. Install it with: pip install 'agui-hitl[{extra}]'"
            )
