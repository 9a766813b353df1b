import pytest

from agui_hitl.stores import open_store
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer, with_parameters


@pytest.fixture
async def connect():
    """Makes stores, unopened, and closes them after the test."""
    stores = []

    def make(url, **parameters):
        stores.append(open_store(with_parameters(url, **parameters) if parameters else url))
        return stores[-1]

    yield make
    for store in stores:
        await store.close()


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(params=[RedisSentinel, RedisCluster])
def servers(request, tmp_path):
    with request.param(tmp_path) as servers:
        yield servers
