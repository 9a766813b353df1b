import pytest

from agui_hitl.notify import delivery
from tests.notify.parts import Receiver
from tests.notify.workspace import Workspace


@pytest.fixture
async def receiver():
    async with Receiver().listening() as receiver:
        yield receiver


@pytest.fixture
async def workspace():
    async with Workspace().listening() as workspace:
        yield workspace


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(delivery, "_FIRST_DELAY_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_LONGEST_DELAY_SECONDS", 0.16)
