"""What an earlier release stored still opens whole, and its pause can be answered."""

import sqlite3
from contextlib import closing
from pathlib import Path

from agui_hitl import tool
from tests.support.chat import Chat


@tool(approval=True)
async def pay(amount: int) -> str:
    return f"paid {amount}"


async def test_format_1_opens_and_goes_on(serve, agent_with, tmp_path):
    with closing(sqlite3.connect(tmp_path / "saved.db")) as database:
        database.executescript((Path(__file__).parent / "stored/format_1.sql").read_text())
    http = await serve(agent_with("Done.", tools=[pay]), store=f"sqlite:///{tmp_path}/saved.db")
    service, chat = http.service, Chat(http, "interrupt", thread_id="saved")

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
