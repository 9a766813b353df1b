"""What an earlier release stored still opens whole, and its pause can be answered."""

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.testing import ScriptedModel
from tests.storage.saved import STORED, restore_sqlite
from tests.support.chat import Chat
from tests.support.serving import serving


@tool(approval=True)
async def pay(amount: int) -> str:
    return f"paid {amount}"


@pytest.fixture
def service(sqlite_url):
    restore_sqlite(sqlite_url, (STORED / "format_1.sql").read_text())
    return Service(Agent(ScriptedModel("Done."), tools=[pay]), store=sqlite_url)


@pytest.fixture
async def http(service):
    async with serving(service) as http:
        yield http


async def test_format_1_opens_and_goes_on(service, http):
    chat = Chat(http, "interrupt", thread_id="saved")

    waiting, edited = (await service.approvals.list()).items
    assert (waiting.status, waiting.preview) == ("pending", {"before": 0, "after": 3})
    assert (edited.original_args, edited.outcome.result) == ({"amount": 1}, "paid 2")
    assert [thread.status for thread in (await service.threads.list()).items] == ["paused"]
    assert len((await service.audit.list(thread_id="saved")).items) == 10
    assert (await service.threads.events("saved")).items[0].event["type"] == "RUN_STARTED"

    await chat.connect()
    await chat.approve()
    assert [message.get("content") for message in chat.messages] == [
        *("Pay 1.", "They want 1.", "Paying.", "paid 2", "Paid."),
        *("Pay 3.", None, "paid 3", "Done."),
    ]
    assert chat.state == {"paid": 2}
