import pytest

from tests.access.office import KEYS, Client, Office
from tests.support.serving import serving


@pytest.fixture
def office():
    return Office()


@pytest.fixture
async def here(office, store_url):
    """Gives a caller's client at one worker."""
    async with serving(office.service(store_url, auth=KEYS)) as http:
        yield lambda who: Client(http, who)
        office.may_reply.set()


@pytest.fixture
async def there(office, store_url):
    """The same at another worker."""
    async with serving(office.service(store_url, auth=KEYS)) as http:
        yield lambda who: Client(http, who)
