import functools
import gc
import logging
import os
from pathlib import Path
from uuid import uuid4

import fastapi.routing
import pytest

from tests.support.postgres_servers import PgBouncer, PostgresServer
from tests.support.redis_servers import RedisServer

# No test may reach a real provider, whatever the shell has set.
PREFIXES = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "AGUI_HITL_")
for name in [name for name in os.environ if name.startswith(PREFIXES)]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

# `make quick` leaves out the tests that are marked `programs` or `slow`. These rules mark most of
# them. A path is a folder or a file under tests/.
PATHS = {
    "programs": (
        *("benchmarks", "browser", "faults", "mcp", "conformance/test_real_clients.py"),
        *("models/test_aimock.py", "stores/test_failover.py", "stores/test_redis.py"),
        *("models/test_pydantic_ai_aimock.py", "stores/test_replication.py", "stores/test_tls.py"),
        *("storage/test_released_worker.py", "storage/test_rolling_deploy.py"),
        *("stores/postgres", "migration", "records/test_erasure.py", "project/test_prometheus.py"),
        *("search/test_released.py", "signin"),
    ),
    "slow": (
        *("access", "cli", "client", "conformance", "examples", "limits", "models", "notify"),
        *("service/test_background.py", "service/test_bad_requests.py"),
        *("service/test_deploys.py", "service/test_runs_in_progress.py"),
        *("project/test_docs.py", "storage/test_saved_answers.py"),
        *("storage/test_saved_threads.py", "stores"),
    ),
}
SERVER_FIXTURES = {"shared_redis", "shared_postgres"}
SERVER_PARAMETERS = ("redis", "cluster", "sentinel", "postgres", "pgbouncer")


def pytest_configure():
    # Most tests start a service, and would spend half their time while FastAPI builds the same
    # validators again. The servers that tests start as processes run FastAPI as it is.
    fastapi.routing.create_model_field = functools.cache(fastapi.routing.create_model_field)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(Path(__file__).parent)
        for marker, paths in PATHS.items():
            if any(map(path.is_relative_to, paths)):
                item.add_marker(marker)
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if _needs_server(item, parameters.values()):
            item.add_marker("programs")
        # A test that runs in both dialects is quick in one. The state machine uses both.
        if parameters.get("dialect") == "interrupt":
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # Or else each full collection walks all that has been imported.
    gc.set_threshold(20_000)


def _needs_server(item, parameters):
    named = any(isinstance(each, str) and each in SERVER_PARAMETERS for each in parameters)
    return named or not SERVER_FIXTURES.isdisjoint(item.fixturenames)


@pytest.fixture(autouse=True)
def _plain_logger():
    """A command that an earlier test ran in this process may have set the logger up."""
    logger = logging.getLogger("agui_hitl")
    logger.setLevel(logging.NOTSET)
    logger.propagate, logger.handlers = True, []


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_pgbouncer(shared_postgres):
    with PgBouncer(shared_postgres) as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/threads.db"


@pytest.fixture
def redis_url(shared_redis):
    return f"{shared_redis.url}?prefix={uuid4().hex}"


@pytest.fixture
def postgres_url(shared_postgres):
    return f"{shared_postgres.url}&schema=s{uuid4().hex}"


@pytest.fixture
def pgbouncer_url(shared_pgbouncer):
    return f"{shared_pgbouncer.url}&schema=s{uuid4().hex}"


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request):
    """An empty store of each kind that the first release has too."""
    return request.getfixturevalue(f"{request.param}_url")
