"""Finding the highest matches of all shards, without reading a whole page from each."""

from collections.abc import Awaitable, Callable, Sequence
from heapq import nlargest
from itertools import chain
from typing import TypeVar

from agui_hitl.stores.redis.layout import Shard

M = TypeVar("M", str, list[bytes])


async def highest(
    shards: Sequence[Shard],
    limit: int,
    search: Callable[[Sequence[Shard], int], Awaitable[list[list[M]]]],
) -> list[M]:
    """Ask each shard for a generous share, and again only if it may have more than that.

    Args:
        search: Gives, for each of some shards, up to so many of its matches, highest first.
    """
    share = min(limit, limit * 3 // 2 // len(shards) + 8)
    found = dict(zip(shards, await search(shards, share), strict=True))
    best = nlargest(limit, chain(*found.values()))
    cut_short = [
        shard
        for shard, matches in found.items()
        if len(matches) == share < limit and matches[-1] >= best[-1]
    ]
    if not cut_short:
        return best
    found |= zip(cut_short, await search(cut_short, limit), strict=True)
    return nlargest(limit, chain(*found.values()))
