"""What the service says of each thread and approval, once all is quiet."""

import asyncio
import time
from urllib.parse import quote

from tests.faults.chaos.chat import RUN, Chat
from tests.faults.chaos.checker import of_thread
from tests.faults.chaos.client import RETRY_SECONDS
from tests.faults.chaos.record import story_of
from tests.faults.chaos.script import name_of
from tests.faults.chaos.witness import facts_of, subcalls
from tests.support.chat import calls_in

SETTLING_SECONDS = 60
"""How long the sweep gets, in the calm, to finish what the last decisions have begun."""


async def write_account(client, was_stopped, deadline, probed=False):
    """Reading a thread does not wake it, so whatever is left to do is up to the sweep."""
    while True:
        account = _account(await Chat(client).thread()) | {"probed": probed}
        if not any(of_thread(account, was_stopped)) or time.monotonic() > deadline:
            client.write("shown", **account)
            return account
        await asyncio.sleep(RETRY_SECONDS)


async def probe(client, was_stopped, owes_reports):
    """Have the thread answer a new message, after which it may owe no report."""
    chat = Chat(client)
    await chat.connect()
    known = len(chat.tab.messages)
    await chat.say([], RUN)
    added = chat.tab.messages[known:]
    asked = next(at for at, message in enumerate(added) if message["role"] == "user")
    assert added[asked + 1]["content"].startswith("That is all."), added
    client.write("probed")
    if owes_reports:
        await write_account(client, was_stopped, time.monotonic() + SETTLING_SECONDS, probed=True)


async def write_finals(client):
    """All the approvals that the operator of the client's tenant can list."""
    cursor = ""
    while True:
        _, page = await client.insist("GET", f"/approvals?limit=500{cursor}", "operator")
        for approval in page["items"]:
            order = approval["args"]["order"]
            more = {"tenant": client.tenant, "background": approval["background"]}
            client.record.write("final", story_of(order), order=order, **facts_of(approval), **more)
        if page["next"] is None:
            return
        cursor = f"&cursor={quote(page['next'])}"


def _account(thread):
    messages, last_run = thread["messages"], (thread["runs"] or [{}])[-1]
    results = {each["toolCallId"]: each["metadata"] for each in messages if "toolCallId" in each}
    replies = [each for each in messages if each["role"] == "assistant"]
    words = {word for each in replies for word in each.get("content", "").split()}
    calls = [
        {
            "tool": call["function"]["name"],
            "status": results.get(call["id"], {}).get("status"),
            "background": results.get(call["id"], {}).get("background", False),
            "reported": name_of(call) in words,
        }
        for call in calls_in(messages)
    ]
    joined = [each for each in (*results.values(), *subcalls(messages)) if "joined" in each]
    return {
        "running": thread["status"] == "running",
        "code": last_run.get("code"),
        "calls": calls,
        "joined": len(joined),
    }
