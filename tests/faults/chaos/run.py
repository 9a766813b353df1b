"""The run: conversations under faults, then calm, then the final accounts."""

import asyncio
import itertools
import time
import traceback
from random import Random

from agui_hitl.testing import StrictProvider
from tests.faults.chaos.checker import of_thread
from tests.faults.chaos.conversation import Conversation
from tests.faults.chaos.fleet import running_fleet
from tests.faults.chaos.script import Script

CLIENTS = 16
STUCK_SECONDS = 180
SETTLING_SECONDS = 60
"""How long the sweep gets, in the calm, to finish what the last decisions have begun."""


async def run(ledger, approvals, seed, store):
    """The seed fixes every plan. How the plans interleave is up to the machine."""
    script = Script(ledger, Random(f"{seed}/provider"))
    with StrictProvider(script.reply, delay=0.005, keep=0) as provider:
        async with running_fleet(ledger, provider.base_url, store) as fleet:
            conversations = await _storm(fleet, ledger, approvals, seed)
            script.faulty = False
            await _write_accounts(conversations, ledger, probed=False)
            await _write_finals(fleet.workers[0], ledger)
            await _probe(conversations, ledger)
            await _write_accounts(conversations, ledger, probed=True)
            for worker in fleet.workers:
                if "Traceback" in worker.log:
                    ledger.write("broken", why=worker.log)
    for refusal in provider.refusals:
        ledger.write("refused", why=refusal)


async def _storm(fleet, ledger, approvals, seed):
    conversations, numbers, failures = [], itertools.count(), []

    def done():
        # A service that never asks must not keep the run going for ever.
        hopeless = len(failures) > CLIENTS or len(conversations) > 10 * approvals + 1000
        return hopeless or sum(len(each.orders) for each in conversations) >= approvals

    async def client(harms):
        while not all(harm.done() for harm in harms):
            name = f"thread-{next(numbers)}"
            conversation = Conversation(name, fleet, ledger, Random(f"{seed}/{name}"))
            conversations.append(conversation)
            if not await _attempt(conversation, conversation.hold(), ledger):
                failures.append(name)

    async with asyncio.TaskGroup() as group:
        harms = [
            group.create_task(fleet.harm_workers(Random(f"{seed}/workers"), done)),
            group.create_task(fleet.harm_store(Random(f"{seed}/redis"), done)),
        ]
        for _ in range(CLIENTS):
            group.create_task(client(harms))
    return conversations


async def _write_accounts(conversations, ledger, probed):
    """Reading a thread does not wake it, so whatever is left to do is up to the sweep."""
    deadline = time.monotonic() + SETTLING_SECONDS
    stopped = {line["thread"] for line in ledger.read("stopped")}

    async def write(conversation):
        while True:
            account = await conversation.account() | {"probed": probed}
            if not any(of_thread(account, stopped)) or time.monotonic() > deadline:
                return ledger.write("shown", **account)
            await asyncio.sleep(0.2)

    for conversation in conversations:
        await _attempt(conversation, write(conversation), ledger)


async def _write_finals(worker, ledger):
    cursor = {}
    while True:
        page = await worker.get("/approvals", limit=500, **cursor)
        for record in page["items"]:
            ledger.write(
                "final",
                thread=record["threadId"],
                agent=record["agent"],
                background=record.get("background", False),
                order=record["args"]["order"],
                amount=record["args"]["amount"],
                status=record["status"],
                outcome=(record["outcome"] or {}).get("status"),
                result=(record["outcome"] or {}).get("result") or "",
            )
        if page["next"] is None:
            return
        cursor = {"cursor": page["next"]}


async def _probe(conversations, ledger):
    waiting = iter(conversations)

    async def client():
        for conversation in waiting:
            if await _attempt(conversation, conversation.probe(), ledger):
                ledger.write("probed", thread=conversation.chat.thread_id, answered=True)

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def _attempt(conversation, work, ledger):
    thread = conversation.chat.thread_id
    try:
        await asyncio.wait_for(work, STUCK_SECONDS)
    except TimeoutError:
        ledger.write("probed", thread=thread, answered=False)
    except AssertionError:
        ledger.write("broken", why=f"{thread}: {traceback.format_exc()}")
    else:
        return True
    return False
