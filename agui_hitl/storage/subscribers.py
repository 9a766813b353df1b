"""What the store remembers of one subscriber: how far it has got, and who delivers to it."""

import time

import msgspec
from msgspec import Struct

from agui_hitl.core.parts import Lease
from agui_hitl.core.values import new_id
from agui_hitl.stores.base import Commit, Store, VersionConflict

SUBSCRIBER_PREFIX = "courier:"


class Retry(Struct, array_like=True):
    """An event that a subscriber has yet to take: a thread's first journal line after a cursor."""

    thread_id: str
    after: str | None
    first_failure: float
    failures: int = 0
    due: float = 0.0
    tenant: str | None = None


class Progress(Struct):
    """How far a subscriber has got in the journal."""

    cursor: str | None
    """Every event up to here is delivered, given up, or among `retries`."""
    since: str = ""
    """Lines from before this time are skipped. It is set if the store gave no cursor at start."""
    retries: list[Retry] = []
    lease: Lease | None = None


_decode = msgspec.json.Decoder(Progress).decode


class SubscriberDocument:
    """One worker's access to a subscriber's progress. Only the holder of its lease can save it."""

    def __init__(self, store: Store, name: str, lease_seconds: float) -> None:
        self.lease_seconds = lease_seconds
        self._store = store
        self._key = SUBSCRIBER_PREFIX + name
        self._token = new_id()
        self._version: str | None = None

    async def create(self, progress: Progress) -> None:
        """Store a subscriber's first progress, unless it has some already."""
        await self._commit(progress, None)

    async def claim(self, default: Progress) -> Progress | None:
        """Take the lease and return the progress, or return None while another worker delivers."""
        document = await self._store.load(self._key)
        progress = _decode(document.head) if document else default
        lease = progress.lease
        if lease and lease.token != self._token and lease.until > time.time():
            return None
        self._version = document.version if document else None
        return progress if await self.renew(progress) else None

    async def renew(self, progress: Progress) -> bool:
        """Save the progress and extend the lease. On False, another worker has taken over."""
        progress.lease = Lease(self._token, time.time() + self.lease_seconds)
        return await self._commit(progress, self._version)

    async def release(self, progress: Progress | None) -> None:
        """Save the progress and free the lease."""
        # It is loaded first, because a commit that was cancelled may have landed.
        while document := await self._store.load(self._key):
            stored = _decode(document.head)
            if stored.lease is None or stored.lease.token != self._token:
                return
            freed = msgspec.structs.replace(progress or stored, lease=None)
            if await self._commit(freed, document.version):
                return

    async def _commit(self, progress: Progress, expected: str | None) -> bool:
        commit = Commit(self._key, expected, new_id(), msgspec.json.encode(progress))
        try:
            await self._store.commit(commit)
        except VersionConflict:
            return False
        self._version = commit.version
        return True
