"""Waiting for a document, or the journal, to change."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from agui_hitl.callbacks import detached
from agui_hitl.core.errors import StoreError, Unavailable
from agui_hitl.stores.base import Store

JOURNAL = ""
"""Stands for the journal. Its version is `Store.journal_end()`."""

RECHECK_SECONDS = 10.0
"""How long a waiter sleeps before it looks at the store anyway, and so notices an outage."""

_POLL_SECONDS = 0.15


class Watcher:
    """Wakes the tasks that wait for a change in the store.

    One poll serves them all, so their number costs no connections. Polling works the same on every
    store, and leaves nothing to subscribe to again after a failover. This worker's own commits wake
    their waiters at once.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiters: defaultdict[str, dict[asyncio.Event, str | None]] = defaultdict(dict)
        self._poller: asyncio.Task[None] | None = None
        self.closed = False

    async def changed(self, key: str, version: str | None, timeout: float) -> None:
        """Return when `key` may have left `version`, or after `timeout`."""
        if not self.closed:
            woken = asyncio.Event()
            self._waiters[key][woken] = version
            if self._poller is None or self._poller.done():
                self._poller = detached(self._poll())
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(timeout):
                        await woken.wait()
            finally:
                del self._waiters[key][woken]
                if not self._waiters[key]:
                    del self._waiters[key]
        self.check_open()

    def check_open(self) -> None:
        if self.closed:
            raise shutting_down()

    def notify(self, key: str) -> None:
        for woken in self._waiters.get(key, ()):
            woken.set()

    def close(self) -> None:
        self.closed = True
        for key in self._waiters:
            self.notify(key)
        if self._poller:
            self._poller.cancel()

    async def _poll(self) -> None:
        while self._waiters:
            await asyncio.sleep(_POLL_SECONDS)
            # A waiter meets the outage itself, when its timeout sends it to the store.
            with suppress(StoreError):
                await self._compare()

    async def _compare(self) -> None:
        keys = [key for key in self._waiters if key != JOURNAL]
        current = dict(zip(keys, await self._store.versions(keys), strict=True)) if keys else {}
        if JOURNAL in self._waiters:
            current[JOURNAL] = await self._store.journal_end()
        for key, version in current.items():
            for woken, seen in self._waiters.get(key, {}).items():
                if seen != version:
                    woken.set()


def shutting_down() -> Unavailable:
    return Unavailable(
        "This worker is shutting down. Any run goes on elsewhere: connect again.",
        code="shutting_down",
    )
