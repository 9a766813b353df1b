"""Finds out by trial requests which of some suspects a provider refuses."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass


class OutOfTrials(Exception):
    """The budget has no trial left."""


@dataclass
class Budget:
    """The trials that one reply may still take."""

    left: int = 25

    def spend(self) -> None:
        if not self.left:
            raise OutOfTrials
        self.left -= 1


class Search:
    """Lets suspects back into a request that the provider accepts without them all.

    Attributes:
        withheld: What this reply must go without: the proven, and any that were not reached.
        proven: What the provider has refused again and again, and so is worth remembering.
    """

    def __init__(
        self, accepts_without: Callable[[Collection[str]], Awaitable[bool]], suspects: list[str]
    ) -> None:
        self._accepts_without = accepts_without
        self.withheld, self.proven = set(suspects), set[str]()

    async def run(self, *groups: list[str]) -> None:
        """Go through the suspects in the order given. A harmless group costs one trial."""
        with suppress(OutOfTrials):
            refused = [group for group in groups if group and not await self._let_in(group)]
            for group in refused:
                while group:
                    culprit, *rest = await self._from_culprit(group)
                    if not await self._confirms(culprit):
                        # The provider's answers do not depend on the history, so none counts.
                        self.withheld, self.proven = set(), set()
                        return
                    self.proven.add(culprit)
                    group = [] if rest and await self._let_in(rest) else rest

    async def _let_in(self, group: list[str]) -> bool:
        if is_accepted := await self._accepts_without(self.withheld.difference(group)):
            self.withheld.difference_update(group)
        return is_accepted

    async def _from_culprit(self, group: list[str]) -> list[str]:
        """Let in a refused group up to its first culprit, by halves, and return the rest."""
        start, end = 0, len(group)
        while end - start > 1:
            middle = (start + end) // 2
            if await self._let_in(group[start:middle]):
                start = middle
            else:
                end = middle
        return group[start:]

    async def _confirms(self, culprit: str) -> bool:
        """Whether the request passes without the culprit, and is then refused with it.

        The first is tried twice each way, which exposes a fault of every second or third request.
        """
        repeats = 1 if self.proven else 2
        for is_sent in [False] * repeats + [True] * repeats:
            withheld = self.withheld - {culprit} if is_sent else self.withheld
            if await self._accepts_without(withheld) == is_sent:
                return False
        return True
