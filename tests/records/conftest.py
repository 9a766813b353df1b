import pytest

from tests.company.conftest import hours_pass
from tests.stores.upkeep.conftest import new_site, site

__all__ = ["hours_pass", "new_site", "site"]


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")
