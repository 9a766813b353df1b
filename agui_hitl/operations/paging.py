"""Pages of index records."""

import re
from collections.abc import Callable, Sequence

from agui_hitl.core.errors import InvalidInput
from agui_hitl.storage.layout import Listing, read_listing
from agui_hitl.stores.base import Store

DEFAULT_LIMIT = 50
MAX_LIMIT = 500

_CURSOR = re.compile(r"[0-9]{17}-[0-9a-f]{1,24}")


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LIMIT:
        raise InvalidInput(f"limit: choose from 1 to {MAX_LIMIT}.")


async def find(
    store: Store,
    tags: Sequence[str],
    cursor: str | None,
    limit: int,
    keep: Callable[[Listing], bool] = lambda listing: True,
) -> tuple[list[Listing], str | None]:
    """Newest first, with the cursor of the next page."""
    check_limit(limit)
    if cursor is not None and not _CURSOR.fullmatch(cursor):
        raise InvalidInput("cursor: pass the `next` of an earlier page.")
    kept: list[Listing] = []
    while True:
        found = [read_listing(body) for body in await store.find(tags, cursor, limit + 1)]
        kept += filter(keep, found)
        if len(kept) > limit:
            return kept[:limit], kept[limit - 1].order
        if len(found) <= limit:
            return kept, None
        cursor = found[-1].order
