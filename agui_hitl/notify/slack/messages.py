"""Posting a request's message once, and keeping it true.

An event only says that it is time to look. What is shown is the request as it stands then, so
events that come late, twice or out of order cannot bring back an old state.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakValueDictionary

from agui_hitl.approvals.schemas import ApprovalEvent, ApprovalRecord
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext
from agui_hitl.core.calls import OPEN
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import derived_id
from agui_hitl.notify.channel import current, still_asks
from agui_hitl.notify.slack import blocks
from agui_hitl.notify.slack.api import Api, Refused
from agui_hitl.notify.subscribers import NotDelivered, cause
from agui_hitl.operations.links import inbox_link
from agui_hitl.storage import Storage
from agui_hitl.storage.notices import NoteDocument, Posted
from agui_hitl.telemetry import logger

ChooseChannel = Callable[[ApprovalRecord], str | Awaitable[str | None] | None]

_AS_WRITTEN = {"parse": "none", "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
_TOO_BIG = {"msg_blocks_too_long", "msg_too_long", "invalid_blocks"}
_BEYOND_REACH = {
    *("message_not_found", "cant_update_message", "edit_window_closed"),
    *("is_archived", "channel_not_found"),
}
_UNREADABLE = {"missing_scope", "channel_not_found", "not_in_channel", "thread_not_found"}
_CLOCK_SKEW_SECONDS = 60
_ARRIVAL_SECONDS = 120
"""A post that began has arrived within this time, if it ever does."""


class Messages:
    """The messages of one Slack app, as the worker that delivers to it sees them."""

    def __init__(
        self, key: str, api: Api, channel: str | ChooseChannel, storage: Storage, public_url: str
    ) -> None:
        self._key = key
        self._api = api
        self._channel = channel
        self._storage = storage
        self._notes = storage.notes(key)
        self._public_url = public_url
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def deliver(self, event: ApprovalEvent) -> None:
        await self._catch_up(event.approval.id, event)

    async def tidy(self) -> None:
        async for approval_id in self._notes.subjects():
            try:
                await self._catch_up(approval_id)
            except Exception as error:
                logger.debug("The message of approval %s waits: %s", approval_id, cause(error))

    async def _catch_up(self, approval_id: str, event: ApprovalEvent | None = None) -> None:
        async with self._locks.setdefault(approval_id, asyncio.Lock()):
            document = await self._notes.open(approval_id)
            stored = await current(self._storage, approval_id)
            # A deleted thread's last event still says how the request ended.
            last = event.approval if event and event.approval.status != "pending" else None
            approval, note = stored or last, document.note
            if note.unsure and (known := approval or (event.approval if event else None)):
                await self._recover(document, known)
            for message in note.messages.values():
                await self._update(document, message, approval)
            if approval and event and still_asks(event, approval):
                await self._announce(document, approval, event)
            elif stored is None or _has_ended(stored):
                await document.drop()

    async def _announce(
        self, document: NoteDocument, approval: ApprovalRecord, event: ApprovalEvent
    ) -> None:
        """Post the message, or a reply to it if the channel has it already."""
        note, link = document.note, inbox_link(self._public_url, approval.id)
        if event.id in note.sent or (channel := await self._choose(approval)) is None:
            return
        mark = _mark_of(approval, channel)
        if (message := note.messages.get(mark)) is None:

            async def post(content: Json) -> Json:
                return await self._post(document, mark, content, channel=channel)

            answer = await self._fitting(post, approval)
            shown = _fingerprint(self._content(approval))
            note.messages[mark] = Posted(answer["channel"], answer["ts"], shown)
        elif event.type != "approval_required" or approval.revision:
            mark = event.id
            if not await self._find(mark, note.unsure.get(mark), message.channel, message.ts):
                reply = blocks.nudge(approval, event.type, link)
                place = {"channel": message.channel, "thread_ts": message.ts}
                await self._post(document, mark, reply, reply_broadcast=True, **place)
        note.unsure.pop(mark, None)
        note.sent.append(event.id)
        await document.save()

    async def _post(self, document: NoteDocument, mark: str, content: Json, **place: Any) -> Json:
        """Slack takes no idempotency key, so the post bears a mark by which it can be found."""
        first, *others = content["blocks"]
        marked = {**content, "blocks": [{**first, "block_id": mark}, *others]}
        document.note.unsure[mark] = time.time()
        await document.save()
        try:
            return await self._api.call("chat.postMessage", **place, **marked, **_AS_WRITTEN)
        except Refused:
            del document.note.unsure[mark]
            await document.save()
            raise

    async def _recover(self, document: NoteDocument, approval: ApprovalRecord) -> None:
        """Look for a message whose post got no answer, or whose worker stopped."""
        if (channel := await self._choose(approval)) is None:
            return
        note, mark = document.note, _mark_of(approval, channel)
        if ts := await self._find(mark, note.unsure.get(mark), channel):
            note.messages[mark] = Posted(channel, ts)
            del note.unsure[mark]
            await document.save()

    async def _find(
        self, mark: str, began: float | None, channel: str, thread_ts: str | None = None
    ) -> str | None:
        """Return the `ts` of a post that may have arrived, if Slack lets the app see it."""
        if began is None:
            return None
        method = "conversations.replies" if thread_ts else "conversations.history"
        query = {"channel": channel, "limit": 200, **({"ts": thread_ts} if thread_ts else {})}
        query["oldest"] = f"{began - _CLOCK_SKEW_SECONDS:.6f}"
        query["latest"] = f"{began + _CLOCK_SKEW_SECONDS + _ARRIVAL_SECONDS:.6f}"
        while True:
            try:
                page = await self._api.call(method, **query)
            except Refused as error:
                if error.code not in _UNREADABLE:
                    raise
                logger.warning("%s cannot tell whether a post arrived: %s", self._key, error)
                return None
            for message in page.get("messages", ()):
                marks = [block.get("block_id") for block in message.get("blocks") or ()]
                if mark in marks and message.get("bot_id"):
                    return str(message["ts"])
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return None
            query["cursor"] = cursor

    async def _update(
        self, document: NoteDocument, message: Posted, approval: ApprovalRecord | None
    ) -> None:
        if message.shown == (shown := _fingerprint(self._content(approval))):
            return

        async def update(content: Json) -> Json:
            place = {"channel": message.channel, "ts": message.ts}
            return await self._api.call("chat.update", parse="none", **place, **content)

        try:
            await self._fitting(update, approval)
        except Refused as error:
            if error.code not in _BEYOND_REACH:
                raise
            logger.warning("%s has to leave a message as it is: %s", self._key, error)
        message.shown = shown
        await document.save()

    async def _fitting(
        self, send: Callable[[Json], Awaitable[Json]], approval: ApprovalRecord | None
    ) -> Json:
        """Slack also limits the size of a whole message, and does not say to what."""
        try:
            return await send(self._content(approval))
        except Refused as error:
            if error.code not in _TOO_BIG:
                raise
        return await send(self._content(approval, is_brief=True))

    def _content(self, approval: ApprovalRecord | None, is_brief: bool = False) -> Json:
        if approval is None:
            return blocks.gone()
        link = inbox_link(self._public_url, approval.id)
        return blocks.request(approval, link, self._key, is_brief)

    async def _choose(self, approval: ApprovalRecord) -> str | None:
        if isinstance(self._channel, str):
            if approval.tenant is None:
                return self._channel
            message = "%s leaves out approval %s: for tenants, channel must be a function."
            logger.warning(message, self._key, approval.id)
            return None
        chosen = await invoke(self._channel, approval.model_copy(deep=True))
        if chosen is None or (isinstance(chosen, str) and chosen):
            return chosen
        raise NotDelivered("the function for channel must return a channel's id, or None")


def _has_ended(approval: ApprovalRecord) -> bool:
    return approval.outcome is not None and approval.outcome.status not in (*OPEN, "unknown")


def _mark_of(approval: ApprovalRecord, channel: str) -> str:
    return derived_id(f"{approval.id} {channel}")


def _fingerprint(content: Json) -> str:
    return derived_id(jsontext.dumps(content))
