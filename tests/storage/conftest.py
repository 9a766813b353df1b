import json
from contextlib import AsyncExitStack

import pytest

from agui_hitl.stores import open_store
from agui_hitl.testing import ScriptedModel
from tests.storage.agency import Agency
from tests.storage.office import Office
from tests.storage.saved import restore
from tests.support.serving import serving


@pytest.fixture
def format():
    """The stored format whose saved data a test opens."""
    return 1


@pytest.fixture
def office(format):
    return Office() if format == 1 else Agency()


@pytest.fixture
def saved(store_url, format):
    """Puts the saved data into the store, and gives what its writer said of it."""
    return restore(store_url, format)


@pytest.fixture
async def load(saved, store_url):
    """A thread's stored head, without what each commit changes, and its stored parts."""
    store = open_store(store_url)
    await store.open()

    async def load(thread_id):
        document = await store.load(f"thread:{thread_id}")
        head = json.loads(document.head)
        for key in ("updated_at", "events", "versions"):
            head.pop(key, None)
        return head, [json.loads(part) for part in document.parts]

    yield load
    await store.close()


@pytest.fixture
async def serve(store_url, office):
    """Starts the current code with the office's tools. Its model says "Done." unless given."""
    async with AsyncExitStack() as stack:

        async def serve(model=None, **settings):
            model = model or ScriptedModel(lambda request: "Done.")
            service = office.service(model, store=store_url, **settings)
            return await stack.enter_async_context(serving(service))

        yield serve
