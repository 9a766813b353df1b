"""What a channel remembers of the notices that it has sent, such as where a Slack message is.

Each note is a small document of its own. It holds no user's id, no address and nothing of the call,
and its channel drops it once the request needs no more notices.
"""

from collections.abc import AsyncGenerator
from contextlib import suppress

import msgspec
from msgspec import Struct

from agui_hitl.core.errors import Unavailable
from agui_hitl.core.values import new_id
from agui_hitl.stores.base import Commit, Record, Store, VersionConflict

_BATCH = 200


class Posted(Struct):
    """Where a message is that shows a request."""

    channel: str
    ts: str
    shown: str = ""
    """A fingerprint of its content, if that is known."""


class Note(Struct, omit_defaults=True):
    """What has been sent about one request."""

    sent: list[str] = []
    """The fingerprints of the notices that have arrived."""
    unsure: dict[str, float] = {}
    """When each post began that may have arrived, by its fingerprint."""
    messages: dict[str, Posted] = {}
    """The messages to keep up to date, by their fingerprints."""


class NoteDocument:
    """One note, and the version that it was loaded at."""

    def __init__(self, store: Store, tag: str, subject: str) -> None:
        self.note = Note()
        self._store = store
        self._key = _key(tag, subject)
        self._record = Record(self._key, self._key, [tag], msgspec.json.encode(subject))
        self._version: str | None = None

    async def load(self) -> None:
        if document := await self._store.load(self._key):
            self.note = msgspec.json.decode(document.head, type=Note)
            self._version = document.version

    async def save(self) -> None:
        head = msgspec.json.encode(self.note)
        commit = Commit(self._key, self._version, new_id(), head, records=[self._record])
        try:
            await self._store.commit(commit)
        except VersionConflict:
            raise Unavailable("Another worker is sending this notice.") from None
        self._version = commit.version

    async def drop(self) -> None:
        if self._version:
            with suppress(VersionConflict):
                await self._store.delete(self._key, self._version)


class Notes:
    """The notes of one channel. A note's subject is plain ASCII."""

    def __init__(self, store: Store, channel: str) -> None:
        self._store = store
        self._tag = f"notice:{channel}"

    async def open(self, subject: str) -> NoteDocument:
        """Load a note, or begin an empty one."""
        document = NoteDocument(self._store, self._tag, subject)
        await document.load()
        return document

    async def subjects(self) -> AsyncGenerator[str, None]:
        before = None
        while found := await self._store.find([self._tag], before, _BATCH):
            for body in found:
                subject = msgspec.json.decode(body, type=str)
                before = _key(self._tag, subject)
                yield subject


def _key(tag: str, subject: str) -> str:
    return f"{tag}:{subject}"
