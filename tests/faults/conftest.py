from contextlib import AsyncExitStack

import pytest

from tests.faults.ledger import Ledger
from tests.faults.worker import Worker, start_together
from tests.support.redis_servers import RedisServer


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path)


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
async def start(ledger):
    """Starts a worker on each store URL. No busy machine lets the usual lease here lapse."""
    async with AsyncExitStack() as stack:

        async def start(*stores, lease=120, **env):
            options = ["--lease", lease] if lease else []
            env["LEDGER"] = ledger.folder
            workers = [
                Worker("tests.faults.app:service", "--store", store, *options, env=env)
                for store in stores
            ]
            return await start_together(workers, stack)

        yield start
