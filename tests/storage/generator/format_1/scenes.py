"""What is done to the released workers."""

# These are the release's modules, which the sorter cannot find.
# isort: skip_file

import asyncio
import signal
import time

import msgspec

from agui_hitl.core import events
from agui_hitl.core.values import timestamp
from agui_hitl.notify.ledger import Ledger, Progress, Retry
from agui_hitl.runner.repository import Repository
from agui_hitl.stores import Commit
from tests.storage.office import (
    MID_RUN,
    PICK_COLOUR,
    at_rest,
    audit_of,
    by,
    chat_in,
    decide,
)
from tests.support.chat import calls_in, tool_message, user
from tests.support.released import released_worker
from tests.support.serving import eventually

BEGINNING = 1_700_000_000
"""The workers' clocks start here, so that the saved leases have lapsed on any machine."""


async def play(store, url, folder, read_answers):
    """Fill the store, leave it as a crash does, and return what the last worker answered."""
    env = {"FOLDER": folder, "CLOCK_SHIFT": time.time() - BEGINNING}
    arguments = "tests.storage.generator.format_1.app:service", url
    async with released_worker(*arguments, env=env) as first:
        await start(chat_in(first, "late"), "Count.", folder)
        await start(chat_in(first, "syncing"), "Sync.", folder)
        async with released_worker(*arguments, env=env) as http:
            await take_over(first, http, folder)
            for scene in (settled, granted, rewritten, waiting, running):
                await scene(http, folder)
            await add_unlogged_fields(store)
            await chat_in(http, "named").say("Publish.")
            await eventually((folder / "notifying").exists)
            answers = await read_answers(http)
            # The notifier saves its place each time that it renews its lease.
            for _ in range(2):
                await next_version(store, "courier:on_approval")
    await add_notifier_fields(store)
    keys = {thread: (folder / f"{thread}.key").read_text() for thread in MID_RUN}
    return {"idempotencyKeys": keys, "answers": answers}


async def take_over(first, second, folder):
    """One call is retried. The other is lost, and its outcome comes late."""
    first.worker.process.send_signal(signal.SIGSTOP)
    await audited(second, "syncing", "retry")
    await at_rest(second, "late")
    first.worker.process.send_signal(signal.SIGCONT)
    (folder / "late.go").touch()
    await audited(second, "late", "late_outcome")
    first.worker.kill()


async def settled(http, folder):
    chat = chat_in(http, "settled")
    await chat.say("Count.")
    await chat.say("Note twice.")
    first, second = chat.cards
    resume = [
        {"interruptId": first["id"], "status": "cancelled"},
        {
            "interruptId": second["id"],
            "status": "resolved",
            "payload": {"approved": False, "reason": "Once is enough."},
        },
    ]
    await chat.send(chat.body(resume=resume))
    await chat.say("Hurry.")
    await audited(http, "settled", "approval_decision", 3)
    await at_rest(http, "settled")
    await chat.connect()
    await chat.say("Stall.")
    [card] = chat.cards
    await chat.approve()
    outcome = {"status": "done", "result": "It went through."}
    ok(await http.post(f"/approvals/{card['id']}/outcome", json=outcome, headers=by("operator")))
    await chat.say("Fail.")

    chat = chat_in(http, "limited", forwardedProps={"runOptions": {"maxTurns": 1}})
    await chat.say("Count.")


async def granted(http, folder):
    chat = chat_in(http, "grant", forwardedProps={"runOptions": {}})
    await chat.say("Refund.")
    ok(await decide(http, chat.cards[0], "accountant", approved=True, remember=True))
    await at_rest(http, "grant")
    await chat.connect()
    await chat.say("Refund more.")


async def rewritten(http, folder):
    chat = chat_in(http, "edited")
    await chat.say("Refund.")
    ok(await decide(http, chat.cards[0], "accountant", approved=True, remember=True))
    await at_rest(http, "edited")
    await chat.connect()
    await chat.say("Thanks.")
    await chat.send(chat.body(messages=[user("Never mind.", chat.messages[0]["id"])]))

    messages = [
        {"id": "rules", "role": "system", "content": "Be brief."},
        {"id": "hints", "role": "developer", "content": "Use metres."},
        user([{"type": "text", "text": "How far?"}]) | {"name": "guest", "metadata": {"tab": 1}},
        {"id": "thought", "role": "reasoning", "content": "Not far."},
        {"id": "reply", "role": "assistant", "content": "Ten metres."},
    ]
    export = {"threadId": "imported", "messages": messages}
    ok(await http.post("/threads/import", json=export, headers=by("guest")))

    await chat_in(http, "deleted").say("Note.")
    ok(await http.delete("/threads/deleted", headers=by("requester")))


async def waiting(http, folder):
    chat = chat_in(http, "finance")
    await chat.say("Pay.")
    await chat.approve()  # Refused, which the card then shows.

    chat = chat_in(http, "question")
    await chat.say("Ask.")
    await chat.answer({"answer": "small"})
    await chat.say("Ask.")

    chat = chat_in(http, "front-end", tools=[PICK_COLOUR])
    await chat.say("Pick.")
    result = tool_message(calls_in(chat.messages)[0]["id"], "", error="The picker was slow.")
    result["content"] = [{"type": "text", "text": "red"}]
    await chat.send(chat.body(messages=[*chat.messages, result]))
    await chat.say("Pick.")

    options = {"tools": ["note", "count"], "model": "careful", "instructions": "Be formal."}
    chat = chat_in(
        http,
        "options",
        tools=[PICK_COLOUR],
        context=[{"description": "page", "value": "billing"}],
        forwardedProps={"runOptions": options | {"maxTurns": 1}, "toolChoice": {"name": "count"}},
    )
    await chat.say("Note.", state={"count": 40})
    await chat.say("Then count.")

    edit = {"approved": True, "reason": "Reworded.", "context": {"ticket": 7}}
    chat = chat_in(http, "context")
    await chat.say("Note twice.")
    ok(await decide(http, chat.cards[1], **edit, editedArgs={"text": "edited"}))
    await at_rest(http, "context")

    chat = chat_in(http, "batch", tools=[PICK_COLOUR])
    await chat.say("Do it all.")
    await chat.answer({"approved": True}, ..., ..., ...)
    edit |= {"editedArgs": {"amount": 4}, "remember": True}
    ok(await decide(http, chat.cards[3], "accountant", **edit))
    await at_rest(http, "batch")


async def running(http, folder):
    chat = chat_in(http, "shipping")
    await chat.say("Ship.")
    body = chat.answering({"approved": True})
    for _ in range(2):  # The second request joins the run.
        await leave(chat, body)
    await eventually((folder / "shipping.key").exists)

    await start(chat_in(http, "stopping"), "Sync.", folder)
    ok(await http.post("/agent/default/stop/stopping", headers=by("requester")))


async def add_unlogged_fields(store):
    """The release can read these fields in a log, but only ever sends them to clients."""
    repository = Repository(store)
    thread = await repository.load("limited")
    thread.emit(
        events.RunStarted(thread.id, "unlogged", "1.0", {"runId": "unlogged"}),
        events.RunFinished(thread.id, "unlogged", {"type": "success"}),
    )
    assert await repository.save(thread, thread.head.updated_at)


async def add_notifier_fields(store):
    """`since` takes an outage at the first start, and a retry is saved only once it has failed."""
    document = await store.load("courier:on_approval")
    progress = msgspec.json.decode(document.head, type=Progress)
    progress.since = timestamp(BEGINNING)
    failed, fresh = progress.retries
    progress.retries = [failed, Retry(fresh.thread_id, fresh.after, fresh.first_failure)]
    head = msgspec.json.encode(progress)
    await store.commit(Commit("courier:on_approval", document.version, "amended", head))
    await Ledger(store, "webhook-000000000000", 2).create(Progress(await store.journal_end()))


async def start(chat, text, folder):
    await leave(chat, chat.saying(text))
    await eventually((folder / f"{chat.thread_id}.key").exists)


async def leave(chat, body):
    """Send a request whose run goes on after the client has gone."""
    post = chat.http.stream("POST", "/agent/default/run", json=body, headers=chat.headers)
    async with post as response:
        ok(response)


async def audited(http, thread_id, kind, times=1):
    async def found():
        return [line["type"] for line in await audit_of(http, thread_id)].count(kind) >= times

    await eventually(found)


async def next_version(store, key):
    before = await store.versions([key])
    while await store.versions([key]) == before:
        await asyncio.sleep(0.05)


def ok(response):
    response.raise_for_status()
