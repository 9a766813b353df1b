import pytest

from tests.stores.upkeep.sites import MemorySite, PostgresSite, RedisSite, SQLiteSite
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer

SERVERS = {"redis": RedisServer, "cluster": RedisCluster, "sentinel": RedisSentinel}


@pytest.fixture(scope="module", params=["memory", "sqlite", "postgres", "pgbouncer", *SERVERS])
def new_site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "memory":
        yield MemorySite
    elif request.param == "sqlite":
        yield lambda: SQLiteSite(folder)
    elif request.param in SERVERS:
        with SERVERS[request.param](folder) as servers:
            yield lambda: RedisSite(servers)
    else:
        url = request.getfixturevalue(f"shared_{request.param}").url
        yield lambda: PostgresSite(request.getfixturevalue("shared_postgres"), url)


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
async def store(site):
    store = site.connect()
    await store.open()
    yield store
    await store.close()


@pytest.fixture
async def other(site, store):
    """Another worker's connection to the same store."""
    other = site.connect()
    yield other
    await other.close()
