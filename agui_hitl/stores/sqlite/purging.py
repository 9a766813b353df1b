"""Leaving nothing that has been deleted in a SQLite file or its log.

Only VACUUM does that. `secure_delete` misses the copies that rows leave when they move between
pages, and whatever was deleted while it was off.
"""

import asyncio
import sqlite3

from agui_hitl.core.errors import StoreError
from agui_hitl.stores.base import TIMEOUT
from agui_hitl.stores.sqlite.checkpoints import empty_log
from agui_hitl.stores.sqlite.connection import SQLiteConnection
from agui_hitl.stores.sqlite.upkeep import refuse_if_closed
from agui_hitl.stores.timer import LoopTimer

_POLL = 0.02


async def purge_files(writer: SQLiteConnection) -> None:
    await writer.run(_vacuum, in_transaction=False)
    timer: LoopTimer | None = None
    try:
        while not await writer.run(empty_log, in_transaction=False):
            timer = timer or LoopTimer(2 * TIMEOUT)
            if timer.remaining <= 0:
                raise StoreError(
                    "The SQLite store's files still hold erased data, because another program "
                    "keeps reading them. Try again when it has finished."
                )
            await asyncio.sleep(_POLL)
    finally:
        if timer is not None:
            timer.cancel()


def _vacuum(db: sqlite3.Connection) -> None:
    refuse_if_closed(db)
    db.execute("VACUUM")
