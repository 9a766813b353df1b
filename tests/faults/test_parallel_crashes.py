"""A worker that is killed while several of its calls overlap."""

import shutil
import time

from agui_hitl import Service
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import Storage
from tests.faults.ledger import Ledger
from tests.faults.parallel_app import agent_for
from tests.faults.reading import Reading
from tests.faults.worker import Worker
from tests.support.chat import Chat
from tests.support.released import released_worker
from tests.support.serving import eventually, serving

APP = "tests.faults.parallel_app:service"
ADDRESS = ThreadAddress(None, "thread")


def ran(ledger):
    return sorted(line["key"] for line in ledger.read("ran"))


async def test_this_release_and_the_first_keep_what_ended_and_repeat_only_the_idempotent(tmp_path):
    (ours := tmp_path / "ours").mkdir()
    ledger, url = Ledger(ours), f"sqlite:///{ours}/threads.db"
    for key in "acde":
        ledger.hold(key)
    async with Worker(APP, "--store", url, "--lease", 600, env={"LEDGER": ours}) as doomed:
        chat = Chat(doomed.http, thread_id=ADDRESS.id)
        reading = Reading(chat, chat.saying("peek:a look:b look:c peek:d look:e"))
        await eventually(lambda: ran(ledger) == list("abcde"))
        await eventually(lambda: doomed.audit(chat, "outcome"))
        doomed.kill()
        assert await reading.broke_off()
    for key in "acde":
        ledger.release(key)
    storage = Storage(url)
    thread = await storage.load(ADDRESS)
    thread.head.lease.until = 1.0  # It has lapsed.
    assert await storage.save(thread, time.time())
    await storage.close()

    theirs = shutil.copytree(ours, tmp_path / "theirs")
    for folder, survivor in (
        (ours, serving(Service(agent_for(ledger), store=url))),
        (theirs, released_worker(APP, f"sqlite:///{theirs}/threads.db", env={"LEDGER": theirs})),
    ):
        async with survivor as chat.http:
            await chat.connect()
        assert chat.statuses == ["done", "done", "unknown", "done", "unknown"]
        assert chat.messages[-1]["content"] == "Done."
        assert ran(Ledger(folder)) == list("aabcdde")
