from uuid import uuid4

import pytest

from tests.support.redis_servers import RedisCluster, with_parameters


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def empty(request, tmp_path):
    """Gives the URL of a new store of a kind."""

    def url_of(kind):
        name = f"s{uuid4().hex}"
        if kind == "sqlite":
            return f"sqlite:///{tmp_path}/{name}.db"
        url = request.getfixturevalue(f"shared_{kind}").url
        if kind == "cluster":
            return with_parameters(url, prefix=name, replicas=1)
        return with_parameters(url, **{"prefix" if kind == "redis" else "schema": name})

    return url_of
