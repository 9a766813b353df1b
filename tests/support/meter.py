"""Counting what is read of a store, for the tests that bound the cost of a request."""

from tests.support.serving import eventually


class Meter:
    """Counts the calls of the named methods of a store, and the items and bytes that they give."""

    def __init__(self, store, *methods):
        self.store = store
        self.reset()
        for name in methods:
            setattr(store, name, self._counted(getattr(store, name)))

    def reset(self):
        self.reads = self.items = self.bytes = 0

    async def start(self, service):
        """Count from zero, once the service's background jobs have nothing left to read."""
        storage = (await service._backend.ready()).storage

        async def is_indexed():
            return not await self.store.journal(None, 1, tags=[])

        if storage.trail.needs_index:
            await eventually(is_indexed)
        while await storage.backfill.step():
            pass
        self.reset()

    def _counted(self, method):
        async def counted(*args, **kwargs):
            found = await method(*args, **kwargs)
            self.reads += 1
            self.items += len(found)
            self.bytes += sum(len(getattr(each, "body", each) or b"") for each in found)
            return found

        return counted
