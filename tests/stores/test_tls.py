"""TLS and passwords, with a self-signed certificate."""

import pytest

from agui_hitl.core.errors import StoreError
from agui_hitl.stores import Commit
from tests.support.certificates import make_certificate
from tests.support.redis_servers import RedisCluster, RedisSentinel, RedisServer


@pytest.fixture
def tls(tmp_path):
    return make_certificate(tmp_path)


@pytest.mark.parametrize("kind", [RedisServer, RedisCluster, RedisSentinel])
async def test_every_kind_of_redis_works_with_tls_and_a_password(kind, tmp_path, tls, connect):
    with kind(tmp_path, password="secret", tls=tls) as servers:
        assert servers.url.startswith("rediss")
        store = connect(servers.url, replicas=0 if kind is RedisServer else 1)
        await store.commit(Commit("a", None, "v", b"{}", wake_at=1))
        await store.replicate("a", "v")
        assert await store.due(1, 10) == ["a"]


async def test_an_untrusted_certificate_is_refused(tmp_path, tls, connect):
    with RedisServer(tmp_path, tls=tls) as server:
        url = f"rediss://{server.address}"
        with pytest.raises(StoreError, match="certificate verify failed"):
            await connect(url).open()
        with pytest.raises(StoreError, match="No such file"):
            await connect(url, ssl_ca_certs=tmp_path / "missing.pem").open()


async def test_a_certificate_for_another_host_is_refused_unless_allowed(tmp_path, connect):
    with RedisServer(tmp_path, tls=make_certificate(tmp_path, "127.0.0.2")) as server:
        with pytest.raises(StoreError, match="mismatch"):
            await connect(server.url).open()
        assert await connect(server.url, ssl_check_hostname="false").load("a") is None


async def test_a_client_certificate_is_presented(tmp_path, tls, connect):
    with RedisServer(tmp_path, ["tls-auth-clients yes"], tls=tls) as server:
        with pytest.raises(StoreError):
            await connect(server.url).open()
        assert await connect(server.url, ssl_certfile=tls[0], ssl_keyfile=tls[1]).load("a") is None


async def test_only_ssl_cert_reqs_none_accepts_an_untrusted_certificate(tmp_path, tls, connect):
    with RedisServer(tmp_path, tls=tls) as server:
        url = f"rediss://{server.address}"
        for value in ("required", "optional", "CERT_REQUIRED"):
            with pytest.raises(StoreError, match="certificate verify failed"):
                await connect(url, ssl_cert_reqs=value).open()
        for value in ("none", "CERT_NONE"):
            assert await connect(url, ssl_cert_reqs=value).load("a") is None
