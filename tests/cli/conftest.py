import json
from uuid import uuid4

import pytest

from tests.cli.driving import KEYS, Shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """On SQLite, with no auth."""
    with Shop(tmp_path_factory.mktemp("shop")) as shop:
        yield shop


@pytest.fixture(scope="session")
def office(tmp_path_factory, shared_redis):
    """On Redis, with API keys, and pausing with cards. The requester is signed in."""
    options = ["--store", f"{shared_redis.url}?prefix={uuid4().hex}", "--pause", "confirm_changes"]
    env = {"AGUI_HITL_API_KEYS": json.dumps(KEYS)}
    with Shop(tmp_path_factory.mktemp("office"), *options, env=env, token="requester-key") as shop:
        yield shop


@pytest.fixture(params=["shop", "office"])
def either(request):
    return request.getfixturevalue(request.param)
