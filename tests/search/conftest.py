from uuid import uuid4

import pytest

from tests.support.redis_servers import RedisCluster, with_parameters


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as servers:
        yield servers


@pytest.fixture
def cluster_url(cluster):
    return with_parameters(cluster.url, prefix=uuid4().hex)


@pytest.fixture(params=["memory", "sqlite", "redis", "cluster", "postgres"])
def any_url(request):
    is_memory = request.param == "memory"
    return "memory://" if is_memory else request.getfixturevalue(f"{request.param}_url")
