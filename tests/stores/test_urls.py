import subprocess
import sys
import traceback
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agui_hitl.core.errors import InvalidInput
from agui_hitl.stores import open_store
from agui_hitl.stores.redis.url import SCHEMES, parse_url


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "must start with"),
        ("user:SECRET@localhost:6379", "must start with"),
        ("mysql://user:SECRET@localhost/db", "must start with"),
        ("postgresql+asyncpg://user:SECRET@localhost/db", "postgresql://"),
        ("postgresql://user:1@SECRET@localhost/db", "percent-encode"),
        ("postgresql://user:SECRET/1@localhost/db", "percent-encode"),
        ("postgresql://user:1?SECRET=1@localhost/db", "percent-encode"),
        ("postgresql://user:SECRET%@localhost/db", "cannot be parsed"),
        ("postgresql://user:SECRET%ff@localhost/db", "cannot be parsed"),
        ("postgresql://user:SECRET\0@localhost/db", "cannot be parsed"),
        ("postgresql://user:SECRET", "port"),
        ("postgresql://localhost:65536", "port"),
        ("postgresql://localhost?SECRET", "without a value"),
        ("postgresql://localhost?prefix=SECRET", "'prefix'"),
        ("postgresql://localhost?schema=SECRET", "lower-case"),
        ("postgresql://localhost?schema=a%22;b", "lower-case"),
        ("postgresql://localhost?schema=pg_catalog", "pg_"),
        ("postgresql://localhost?pool_size=0", "pool_size"),
        ("sqlite://store.db", "needs a file"),
        ("sqlite:///", "needs a file"),
        ("sqlite:///:memory:", "temporary folder"),
        ("sqlite:///store.db?password=SECRET", "no parameters"),
        ("redis://", "host"),
        ("redis://user:SECRET", "port"),
        ("redis://:SECRET@localhost:65536", "port"),
        ("redis://:SECRET@localhost/zero", "database"),
        ("redis://:SECRET/1@localhost", "percent-encode"),
        ("redis://:1?SECRET=1@localhost", "percent-encode"),
        ("redis://:SECRET#1@localhost", "percent-encode"),
        ("redis://localhost?password=SECRET", "'password'"),
        ("redis://localhost?SECRET", "without a value"),
        ("redis://localhost?ssl_ca_certs=ca.pem", "'ssl_ca_certs'"),
        ("rediss://localhost?ssl_check_hostname=no", "true or false"),
        ("rediss://localhost?ssl_cert_reqs=SECRET", "required, optional or none"),
        ("rediss://localhost?ssl_cert_reqs=none&ssl_check_hostname=true", "cannot have"),
        ("redis://:SECRET@localhost?password_file=token", "not both"),
        ("redis://localhost?password_file=", "needs a path"),
        ("redis://localhost?db=1", "'db'"),
        ("unix://:SECRET@redis.sock", "full path"),
        ("unix:///", "full path"),
        ("unix:///redis.sock?db=one", "database"),
        ("redis://localhost?replicas=-1", "replicas"),
        ("redis://localhost?prefix={a}", "prefix"),
        ("redis://localhost:1,localhost:2", "several hosts"),
        ("redis+cluster://localhost/1", "only database 0"),
        ("redis+sentinel://:SECRET@localhost", "master's name"),
    ],
)
def test_a_bad_url_names_the_cause_and_no_password(url, cause):
    with pytest.raises(InvalidInput, match=cause) as raised:
        open_store(url)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


def test_every_part_of_a_url_is_read():
    url = parse_url(
        "rediss+sentinel://app:p%40ss@[::1]:5000,localhost/main/3"
        "?prefix=shop:eu&replicas=2&sentinel_password=a+b%26&ssl_ca_certs=/ca.pem"
    )
    assert url.addresses == (("::1", 5000), ("localhost", 26379))
    assert (url.mode, url.master, url.db) == ("sentinel", "main", 3)
    assert (url.prefix, url.replicas) == ("shop:eu", 2)
    assert (url.username, url.password, url.sentinel_password) == ("app", "p@ss", "a+b&")
    assert (url.tls["ssl_ca_certs"], url.tls["ssl_check_hostname"]) == ("/ca.pem", True)
    assert "p@ss" not in repr(url)


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_any_encoded_password_is_read_back(password):
    assert parse_url(f"redis://:{quote(password, safe='')}@localhost").password == password


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["sqlite", *SCHEMES]), st.text("a1:/@,?&=%[]#\0²"))
def test_any_url_gives_a_store_or_invalid_input(scheme, rest):
    with suppress(InvalidInput):
        assert open_store(f"{scheme}://{rest}") is not None


@pytest.mark.parametrize(
    ("url", "name"),
    [(None, "agui-hitl.db"), ("sqlite:///a b.db", "a b.db"), ("sqlite:///{}/full.db", "full.db")],
)
async def test_a_sqlite_file_appears_only_on_open(connect, tmp_path, monkeypatch, url, name):
    monkeypatch.chdir(tmp_path)
    store = connect(url and url.format(tmp_path))
    assert not list(tmp_path.iterdir())
    await store.open()
    assert (tmp_path / name).exists()


def test_sqlite_does_not_import_redis():
    code = "import sys, agui_hitl.stores as s; s.open_store(None); print('redis' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
