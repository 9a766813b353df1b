import pytest

from agui_hitl.notify import delivery
from tests.notify.parts import Receiver


@pytest.fixture
async def receiver():
    async with Receiver().listening() as receiver:
        yield receiver


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(delivery, "_FIRST_DELAY_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_LONGEST_DELAY_SECONDS", 0.16)
