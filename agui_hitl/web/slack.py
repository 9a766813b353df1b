"""The route to which Slack sends clicks. Slack's signature stands in for the service's auth."""

import asyncio

from fastapi import APIRouter, Request, Response

from agui_hitl.core.errors import TooLarge, Unauthenticated, Unavailable
from agui_hitl.notify.slack.clicks import Clicks, read_click
from agui_hitl.operations.backend import Backend
from agui_hitl.web.guard import Guard

_BODY_BYTES = 256 * 1024
_ANSWER_SECONDS = 1.5
"""Half of what Slack allows. Most clicks are stored by then, and the rest is for a warning."""


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    if not backend.settings.has_slack:
        return

    @router.post("/slack/actions", tags=["slack"])
    async def slack_actions(request: Request) -> Response:
        """Take a click on a Slack message. The request must bear Slack's signature."""
        deadline = asyncio.get_running_loop().time() + _ANSWER_SECONDS
        try:
            async with asyncio.timeout_at(deadline):
                body = await _read(request)
                await backend.ready()
        except TimeoutError:
            raise Unavailable("The click could not be taken in time. Try again.") from None
        apps = [job for job in backend.jobs if isinstance(job, Clicks)]
        signers = {app.key: app for app in apps if app.api.has_signed(body, request.headers)}
        if not signers:
            raise Unauthenticated("Slack's signature is missing, wrong or too old.")
        if (click := read_click(body)) and (app := signers.get(click.channel_key)):
            left = deadline - asyncio.get_running_loop().time()
            await app.take(click, max(0, left))
        return Response()


async def _read(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _BODY_BYTES:
            message = f"The body is above the limit of {_BODY_BYTES} bytes."
            raise TooLarge(message, code="body_too_large")
    return bytes(body)
