"""Turning a click on a message into a decision, and telling the clicker if it was not taken."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qs

import msgspec
from msgspec import Struct

from agui_hitl.approvals.access import LOCAL, LOCAL_PROGRAM
from agui_hitl.callbacks import detached, invoke
from agui_hitl.core.errors import Error, Forbidden, InvalidInput, NotFound, Unavailable
from agui_hitl.core.values import Caller
from agui_hitl.notify.slack import blocks
from agui_hitl.notify.slack.api import Api
from agui_hitl.notify.subscribers import NotDelivered, cause
from agui_hitl.operations.approvals import Approvals
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.telemetry import logger

Identify = Callable[[str, str], Caller | Awaitable[Caller | None] | None]

_MOST_AT_ONCE = 200
_FINISH_SECONDS = 3.0
"""How long clicks may go on at shutdown. Their clickers are then told, within the next limit."""
_TELL_SECONDS = 5.0
_WARN_SECONDS = 1.0

_VALUE = re.compile(r"(\S+) ([\w-]{1,64}) ([0-9]{1,9})", re.ASCII)
_UNSURE = "Your click may not have been recorded. Check the request, and click again if it waits."
_SLOW = "Your click is still being handled. If the message has not changed in a minute, try again."


class _Named(Struct):
    id: str = ""
    team_id: str | None = None


class _Action(Struct):
    action_id: str = ""
    value: str = ""


class _Payload(Struct):
    type: str
    user: _Named | None = None
    team: _Named | None = None
    channel: _Named | None = None
    actions: list[_Action] = []
    response_url: str | None = None


@dataclass(frozen=True, repr=False)
class Click:
    """Someone has pressed Approve or Reject."""

    channel_key: str
    approval_id: str
    revision: int
    """Which arguments the message showed."""
    approves: bool
    user_id: str
    team_id: str
    conversation: str
    response_url: str


def read_click(body: bytes) -> Click | None:
    """Read a request from Slack, or return None if it is about something other than our buttons."""
    try:
        [text] = parse_qs(body.decode())["payload"]
        payload = msgspec.json.decode(text, type=_Payload)
    except (KeyError, ValueError, RecursionError, msgspec.DecodeError):
        raise InvalidInput("payload: this is not one of Slack's interactions.") from None
    if payload.type != "block_actions" or len(payload.actions) != 1:
        return None
    [action], user = payload.actions, payload.user or _Named()
    value = _VALUE.fullmatch(action.value)
    if value is None or action.action_id not in ("approve", "reject"):
        return None
    # In a shared channel, the user's own team is not the one that has installed the app.
    team_id = user.team_id or (payload.team.id if payload.team else "")
    if not (user.id and team_id):
        raise InvalidInput("payload: the user or their team is missing.")
    return Click(
        channel_key=value[1],
        approval_id=value[2],
        revision=int(value[3]),
        approves=action.action_id == "approve",
        user_id=user.id,
        team_id=team_id,
        conversation=payload.channel.id if payload.channel else "",
        response_url=payload.response_url or "",
    )


class Clicks(Job):
    """The clicks that one worker has taken on. As a job, it sees them out when the worker stops."""

    def __init__(self, key: str, api: Api, identify: Identify, worker: Worker) -> None:
        super().__init__(worker)
        self.name = f"{key}-clicks"
        self.key = key
        self.api = api
        self._identify = identify
        self._approvals = Approvals(self._ready, worker.config.operator_role)
        self._handling: set[asyncio.Task[None]] = set()
        self._deciding: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def take(self, click: Click, seconds: float) -> None:
        """Return once a click is settled, or else once its clicker knows that it is not yet.

        A slow click goes on afterwards, where a crash would lose it without a word.

        Args:
            seconds: How long to wait for the click. The warning may take one more.

        Raises:
            Unavailable: Neither could be done. Slack then shows the clicker a warning of its own.
        """
        if self._is_closed or len(self._handling) >= _MOST_AT_ONCE:
            raise Unavailable("This worker cannot take a click now. Try again.")
        deciding = detached(self._decide(click))
        handling = detached(self._see_through(click, deciding))
        for task, tasks in ((deciding, self._deciding), (handling, self._handling)):
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        await asyncio.wait([deciding], timeout=seconds)
        if deciding.done():
            return
        try:
            async with asyncio.timeout(_WARN_SECONDS):
                await self._tell(click, _SLOW)
        except (NotDelivered, TimeoutError):
            if not deciding.done():
                raise Unavailable(_SLOW) from None

    async def step(self) -> bool:
        return False

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._is_closed = True
            await _finish(self._deciding, _FINISH_SECONDS)
            await _finish(self._handling, _TELL_SECONDS)

    async def _ready(self) -> Worker:
        return self.worker

    async def _decide(self, click: Click) -> None:
        caller = await self._caller_of(click)
        approval = await self._approvals.get(click.approval_id, caller=caller)
        # The button's value has passed through the clicker's own client.
        if click.approves and approval.status == "pending":
            if click.revision > approval.revision:
                raise InvalidInput("This button does not belong to the request.")
            if obstacle := blocks.why_no_approve(approval):
                raise InvalidInput(obstacle)
        await self._approvals.decide(
            click.approval_id, approved=click.approves, revision=click.revision, caller=caller
        )

    async def _caller_of(self, click: Click) -> Caller:
        try:
            caller = await invoke(self._identify, click.user_id, click.team_id)
            if not isinstance(caller, Caller | None):
                raise NotDelivered("it must return a Caller or None")
        except Exception as error:
            logger.error("The caller function of %s failed: %s", self.key, cause(error))
            raise Error("Your account could not be checked, so nothing was decided.") from None
        if caller is None or caller.id in (LOCAL.id, LOCAL_PROGRAM):
            raise Forbidden("Your Slack account may not decide requests.")
        return caller

    async def _see_through(self, click: Click, deciding: asyncio.Task[None]) -> None:
        await asyncio.wait([deciding])
        error = None if deciding.cancelled() else deciding.exception()
        if isinstance(error, NotFound):
            text = "You may not decide this request, or it has been removed."
        elif isinstance(error, Error) and not isinstance(error, Unavailable):
            text = str(error)
        elif error or deciding.cancelled():
            why = cause(error) if error else "the worker is stopping"
            logger.warning("A click on approval %s may be lost: %s", click.approval_id, why)
            text = _UNSURE
        else:
            return
        try:
            await self._tell(click, text)
        except Exception as failure:
            message = "Could not say that a click on approval %s was not taken: %s"
            logger.warning(message, click.approval_id, cause(failure))

    async def _tell(self, click: Click, text: str) -> None:
        message = blocks.to_clicker(text)
        if self.api.may_respond_at(click.response_url):
            privately = {"response_type": "ephemeral", "replace_original": False}
            with suppress(NotDelivered):
                await self.api.respond(click.response_url, message | privately)
                return
        place = {"channel": click.conversation, "user": click.user_id}
        await self.api.call("chat.postEphemeral", **place, **message)


async def _finish(tasks: set[asyncio.Task[None]], seconds: float) -> None:
    if tasks:
        _, late = await asyncio.wait(tasks, timeout=seconds)
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)
