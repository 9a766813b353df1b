import os
from uuid import uuid4

import pytest

from tests.support.redis_servers import RedisServer

# No test may reach a real provider, whatever the shell has set.
for name in [name for name in os.environ if name.startswith(("OPENAI_", "AGUI_HITL_"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/threads.db"


@pytest.fixture
def redis_url(shared_redis):
    return f"{shared_redis.url}?prefix={uuid4().hex}"


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request):
    """An empty store of each kind."""
    return request.getfixturevalue(f"{request.param}_url")
