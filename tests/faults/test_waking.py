"""Workers that are killed between the end of a call that waited elsewhere and the next turn."""

import pytest

from tests.support.chat import Chat
from tests.support.serving import eventually


@pytest.mark.parametrize(
    ("message", "last_words", "billings_turns"),
    [
        pytest.param("billing pay A", "Told: Told: paid 5 for A", 2, id="sub-agent"),
        pytest.param("pay_later A", "News: paid 5 for A", 0, id="background"),
        pytest.param("billing pay_later A", "News: Told: paid 5 for A", 2, id="both"),
    ],
)
async def test_another_worker_goes_on_once(
    start, store_url, ledger, message, last_words, billings_turns
):
    [doomed] = await start(store_url, lease=3)
    chat = Chat(doomed.http)
    await chat.say(message)
    path = f"/threads/{chat.thread_id}"
    [approval] = (await doomed.get(path))["approvals"]
    ledger.hold("waking")
    assert (await doomed.decide(approval, approved=True)).status_code == 200
    await eventually(lambda: ledger.read("waking"))
    doomed.kill()
    ledger.release("waking")
    # It starts only now, so that it cannot be the one that gets as far as the turn. Its lease is
    # long, so that no busy machine makes it take the turn twice.
    [survivor] = await start(store_url)

    async def is_idle():
        """Reading a thread does not wake it, so this is the sweep's doing."""
        return (await survivor.get(path))["status"] == "idle"

    await eventually(is_idle)
    chat.http = survivor.http
    await chat.connect()
    said = [each.get("content") for each in chat.messages if each["role"] == "assistant"]
    assert (said[-1], said.count(last_words), chat.statuses) == (last_words, 1, ["done"])
    assert [line["pid"] for line in ledger.read("waking")] == [doomed.pid, survivor.pid]
    assert [line["pid"] for line in ledger.read("ran")] == [doomed.pid]
    assert len(ledger.read("billing asked")) == billings_turns
    assert (await chat.say("Hello")).text == "Hello"
