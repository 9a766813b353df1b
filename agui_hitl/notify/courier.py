"""The job that every worker runs for a subscriber. Whichever holds the lease delivers."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from agui_hitl.core.errors import StoreError, Unavailable
from agui_hitl.core.values import timestamp
from agui_hitl.notify.delivery import Delivery, wait_for
from agui_hitl.notify.ledger import Ledger, Progress
from agui_hitl.notify.subscribers import Subscriber, cause
from agui_hitl.storage.repository import Repository
from agui_hitl.telemetry import logger

_SAVE_GAP_SECONDS = 0.1
"""A burst of deliveries shares one commit."""


async def prepare(
    subscriber: Subscriber, lease: float, repository: Repository
) -> Callable[[], Awaitable[None]]:
    """Fix where a new subscriber starts, before this worker can cause an event."""
    courier = Courier(repository, subscriber, lease)
    with suppress(StoreError):
        await courier.subscribe()
    return courier.run


class Courier:
    def __init__(self, repository: Repository, subscriber: Subscriber, lease: float) -> None:
        self._repository = repository
        self._subscriber = subscriber
        self._ledger = Ledger(repository.store, subscriber.name, lease)
        self._started = timestamp(time.time())

    async def subscribe(self) -> None:
        await self._ledger.create(Progress(await self._repository.store.journal_end()))

    async def run(self) -> None:
        while True:
            try:
                await self._deliver_if_free()
            except Unavailable as error:
                logger.debug("Delivery to %s waits: %s", self._subscriber.name, error)
            except Exception as error:
                logger.error("Delivery to %s failed: %s", self._subscriber.name, cause(error))
            await asyncio.sleep(min(1.0, self._ledger.lease_seconds / 4))

    async def _deliver_if_free(self) -> None:
        progress = None
        try:
            # There is no document if the store was down at start, or has been emptied since.
            progress = await self._ledger.claim(Progress(None, since=self._started))
            if progress:
                await self._deliver(progress)
        except BaseException:
            with suppress(Exception):
                await self._ledger.release(progress)
            raise

    async def _deliver(self, progress: Progress) -> None:
        """Until the lease is lost or a lane fails."""
        delivery = Delivery(self._repository, self._subscriber, progress)
        lanes = delivery.send_new(), delivery.send_retries(), self._keep(progress, delivery.unsaved)
        tasks = [asyncio.create_task(lane) for lane in lanes]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep(self, progress: Progress, unsaved: asyncio.Event) -> None:
        while True:
            await wait_for(unsaved, self._ledger.lease_seconds / 3)
            if not await self._ledger.renew(progress):
                return
            await asyncio.sleep(_SAVE_GAP_SECONDS)
