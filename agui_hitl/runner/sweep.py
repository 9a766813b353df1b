"""Attending to threads whose time has come: a lapsed lease, an expiry, the end of retention."""

import asyncio
import time
from contextlib import suppress

from agui_hitl.approvals import decisions
from agui_hitl.core.errors import Error, NotFound, StoreError, Unavailable
from agui_hitl.core.thread import Thread
from agui_hitl.runner.worker import Worker
from agui_hitl.storage.layout import THREAD_PREFIX
from agui_hitl.telemetry import logger

_BATCH = 50


async def sweep_forever(worker: Worker) -> None:
    while True:
        attended = 0
        try:
            attended = await sweep(worker)
        except StoreError as error:
            worker.repository.outage.failed(error)
            worker.spare_leases()
        except Error as error:
            logger.error("The sweep cannot use the store. %s", error)
        if attended < _BATCH:
            await asyncio.sleep(min(1.0, worker.lease_seconds / 4))


async def sweep(worker: Worker) -> int:
    """One batch. Workers may sweep at the same time: compare-and-set picks one for each thread."""
    keys = await worker.repository.store.due(time.time(), _BATCH)
    threads = [key.removeprefix(THREAD_PREFIX) for key in keys if key.startswith(THREAD_PREFIX)]
    return sum(await asyncio.gather(*(_attend(worker, thread_id) for thread_id in threads)))


async def _attend(worker: Worker, thread_id: str) -> bool:
    repository = worker.repository
    try:
        thread, now = await repository.load(thread_id), time.time()
        if thread is None or (thread.head.lease and not worker.is_abandoned(thread, now)):
            return False
        removal = repository.removal_time(thread)
        if thread.head.lease is None and removal and removal <= now:
            decisions.cut(thread, 0, "The thread passed its retention time.", None, now)
            await repository.delete(thread, now)
        elif thread.head.lease or decisions.expire(thread, now):
            with suppress(NotFound):
                await worker.enter(thread_id, _nothing)
        else:
            # The retention setting has changed since it was scheduled.
            await repository.save(thread, now)
    except Unavailable:
        return False
    except Exception:
        logger.exception("The sweep failed on thread %r.", thread_id)
        return False
    return True


async def _nothing(thread: Thread, now: float) -> bool:
    """Entering is enough: it recovers and expires."""
    return False
