"""Sends a request through one of Pydantic AI's models, and again if its history is refused."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Any

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelResponseStreamEvent
from pydantic_ai.models import Model, infer_model

from agui_hitl.core.errors import ModelError
from agui_hitl.models.base import ModelEvent, ModelRequest
from agui_hitl.models.pydantic_ai import errors
from agui_hitl.models.pydantic_ai.attempts import Attempt
from agui_hitl.models.pydantic_ai.reading import ReplyReader
from agui_hitl.models.withholding import ATTACHMENTS, Withholding

logger = logging.getLogger(__name__)


class Connection:
    """A model with its client, for one event loop."""

    def __init__(self, model: str | Model, settings: dict[str, Any], stall_timeout: float) -> None:
        try:
            self._model = infer_model(model)
        except Exception as error:
            raise errors.setup_error(error, str(model)) from None
        self._is_ours = isinstance(model, str)
        self._settings = settings
        self._stall_timeout = stall_timeout

    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        name, is_refusal = self._model.model_name, errors.may_blame_attachments
        withholding = Withholding(ATTACHMENTS, name, self._ask, is_refusal, request)
        try:
            async with aclosing(withholding.stream()) as events:
                async for event in events:
                    yield event
        except errors.Failure as failure:
            raise failure.to_error(self._model) from None

    async def aclose(self) -> None:
        if self._is_ours:
            async with self._model:  # Leaving the model is what closes its client.
                pass

    async def _ask(self, request: ModelRequest) -> AsyncGenerator[ModelEvent, None]:
        attempt, has_begun = Attempt(self._model, request, self._settings), False
        while True:
            try:
                async with aclosing(self._send(attempt, request.streams_calls)) as events:
                    async for event in events:
                        has_begun = True
                        yield event
                return
            except ModelError:
                raise
            except Exception as error:
                failure = errors.Failure(error)
                if has_begun or not (change := attempt.give_way(failure)):
                    raise failure from None
                logger.warning("The provider refused a request. Trying again %s.", change)

    async def _send(
        self, attempt: Attempt, streams_calls: bool
    ) -> AsyncGenerator[ModelEvent, None]:
        reader = ReplyReader(self._model, streams_calls)
        opening = model_request_stream(
            self._model,
            attempt.messages(),
            model_settings=attempt.settings(),
            model_request_parameters=attempt.parameters(),
            instrument=False,  # The runner has its own span, which would be counted twice.
        )
        async with AsyncExitStack() as stack:
            # One limit covers all of the SDK's own tries.
            async with asyncio.timeout(self._stall_timeout):
                response = await stack.enter_async_context(opening)
            events = aiter(response)
            while event := await self._next(events):
                for delta in reader.feed(event):
                    yield delta
        for last in reader.end(response.get()):
            yield last

    async def _next(
        self, events: AsyncIterator[ModelResponseStreamEvent]
    ) -> ModelResponseStreamEvent | None:
        try:
            async with asyncio.timeout(self._stall_timeout):
                return await anext(events, None)
        except (AgentRunError, TimeoutError):
            raise
        except Exception as error:
            # An SDK's parser failed. The request was accepted, so changing it cannot help.
            raise UnexpectedModelBehavior(type(error).__name__) from error
