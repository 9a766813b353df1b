"""Notices to a request's own approvers, by e-mail, Teams or anything else that Apprise reaches."""

import asyncio
import re

from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.core.values import derived_id
from agui_hitl.notify.apprise import sending
from agui_hitl.notify.apprise.addresses import AddressBook, Addresses
from agui_hitl.notify.channel import Channel, current, is_waiting, still_asks
from agui_hitl.notify.subscribers import NotDelivered, Subscriber
from agui_hitl.operations.links import inbox_link
from agui_hitl.storage import Storage
from agui_hitl.storage.notices import NoteDocument
from agui_hitl.telemetry import logger

__all__ = ["Apprise"]

_MOST_AT_ONCE = 16
_SAVE_SECONDS = 1.0
"""While an address keeps an attempt waiting, those that have the notice are stored this often."""

_PASSWORD = re.compile(r":(?!//)[^/?]*(?=@)|(?<=[?&])pass(word)?=[^&]*")


class Apprise(Channel):
    """Tells the people that a request waits for. Pass it in `Service(channels=[...])`.

    Example:
        Apprise(roles={"finance": "mailtos://bot:password@example.com?to=finance@example.com"})

    Args:
        roles: The Apprise URL, or the list of them, for each role. In a mapping, a key is a name,
            which counts only for requests without a tenant, or `(tenant, name)`. A function, sync
            or async, is called with the name and the tenant, and may return None.
        users: The same for each user's id.
        name: Tells this channel from another of its kind. A new name makes a new subscriber.
    """

    def __init__(
        self,
        *,
        roles: Addresses | None = None,
        users: Addresses | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__("apprise", "apprise", name)
        if roles is None and users is None:
            raise TypeError("Apprise needs roles=, users= or both, to know where people are.")
        self._book = AddressBook(roles, users)

    def _subscriber(self, storage: Storage, public_url: str) -> Subscriber:
        announcer = _Announcer(self.key, self._book, storage, public_url)
        return Subscriber(self.key, self.key, announcer.deliver, announcer.tidy, overlaps=True)


class _Announcer:
    """Sends each event to its addresses, and remembers which have it until all do."""

    def __init__(self, key: str, book: AddressBook, storage: Storage, public_url: str) -> None:
        self._key = key
        self._book = book
        self._storage = storage
        self._notes = storage.notes(key)
        self._public_url = public_url

    async def deliver(self, event: ApprovalEvent) -> None:
        if not still_asks(event, event.approval):
            return
        document = await self._notes.open(f"{event.approval.id}/{event.id}")
        approval = await current(self._storage, event.approval.id)
        if approval and still_asks(event, approval):
            urls, failures = await self._book.of_approvers(approval)
            if not urls and not failures:
                logger.warning("%s has no address for approval %s.", self._key, approval.id)
            notice = sending.write(approval, event.type, inbox_link(self._public_url, approval.id))
            marks = {url: _fingerprint(event, url) for url in urls}
            unsent = {url: mark for url, mark in marks.items() if mark not in document.note.sent}
            await self._send(notice, unsent, document, failures)
            if failures:
                raise NotDelivered("; ".join(dict.fromkeys(failures)))
        await document.drop()

    async def tidy(self) -> None:
        """Drop the notes of the events that were given up or erased."""
        async for subject in self._notes.subjects():
            approval = await current(self._storage, subject.partition("/")[0])
            if approval is None or not is_waiting(approval):
                await (await self._notes.open(subject)).drop()

    async def _send(
        self,
        notice: sending.Notice,
        marks: dict[str, str],
        document: NoteDocument,
        failures: list[str],
    ) -> None:
        places, sent = asyncio.Semaphore(_MOST_AT_ONCE), document.note.sent

        async def send(url: str) -> None:
            async with places:
                if failure := await sending.send(url, notice):
                    failures.append(failure)
                else:
                    sent.append(marks[url])

        pending, saved = {asyncio.create_task(send(url)) for url in marks}, len(sent)
        try:
            while pending:
                _, pending = await asyncio.wait(pending, timeout=_SAVE_SECONDS)
                if (pending or failures) and len(sent) > saved:
                    saved = len(sent)
                    await document.save()
        finally:
            for task in pending:
                task.cancel()


def _fingerprint(event: ApprovalEvent, url: str) -> str:
    """It leaves out the password, since a weak one could be guessed from a hash."""
    return derived_id(f"{event.id} {_PASSWORD.sub('', url)}")
