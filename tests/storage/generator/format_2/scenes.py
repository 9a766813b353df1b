"""What is done to the service: each feature that format 1's data lacks."""

from tests.storage.agency import IBAN, IMAGE, NIGHT
from tests.storage.office import approvals_in, at_rest, by, chat_in, decide
from tests.support.serving import eventually


async def play(http, service, agency):
    await at_night(http, agency)
    for scene in (approvers, granted, keyed, background, delegated, shown, listed, removed):
        await scene(http)
    trusted = await asked(http, "trusted", "Pay.")
    await service.approvals.decide(trusted["id"], approved=True)
    await at_rest(http, "trusted")
    await lose_the_archive(http, agency)


async def approvers(http):
    await asked(http, "shared", "Note.")
    await asked(http, "shared", "Pay.", "acme/requester")

    wire = await asked(http, "quorum", "Wire.")
    edit = {"editedArgs": {"amount": 800, "iban": IBAN}, "context": {"ticket": 7}}
    ok(await decide(http, wire, "accountant", approved=True, **edit))

    order = await asked(http, "reassigned", "Order.")
    change = {"users": ["reviewer"], "reason": "Finance is away."}
    ok(await http.post(f"/approvals/{order['id']}/reassign", json=change, headers=by("operator")))

    await asked(http, "escalated", "Chase.")

    async def is_escalated():
        return (await approvals_in(http, "escalated"))[0]["escalated"]

    await eventually(is_escalated)


async def granted(http):
    refund = await asked(http, "grant", "Refund.")
    ok(await decide(http, refund, "accountant", approved=True, remember=True))
    await at_rest(http, "grant")
    await asked(http, "grant", "Refund more.")
    await asked(http, "repeat", "Refund.")
    chat = chat_in(http, "repeat")
    await chat.connect()
    await chat.approve()  # Refused, so that no grant may approve it.


async def keyed(http):
    calls = {
        "waiting": {"tool": "note", "args": {"text": "keyed"}, "note": "From the nightly job."},
        "withdrawn": {"tool": "note", "args": {"text": "never"}},
        "done?wait=50": {"tool": "chart"},
    }
    for key, body in calls.items():
        ok(await http.put(f"/calls/{key}", json=body, headers=by("guest")))
    ok(await http.delete("/calls/withdrawn", headers=by("guest")))


async def background(http):
    for _ in range(2):  # The second call joins the first.
        await asked(http, "background", "Export.")

    export = await asked(http, "reported", "Export.")
    await asked(http, "reported", "Fail.")
    ok(await decide(http, export))
    await at_rest(http, "reported")

    await asked(http, "broken-off", "Shelve.")
    await asked(http, "broken-off", "Fail.")


async def delegated(http):
    for task in ("Chart.", "Fail.", "Note."):
        await asked(http, "delegated", f"billing: clerk: {task}")


async def shown(http):
    await asked(http, "plan", "Plan.")
    await asked(http, "form", "Ask.")
    await asked(http, "predicted", [{"type": "text", "text": "Like this."}, IMAGE])
    await asked(http, "predicted", "Chart.")
    await asked(http, "predicted", "Write.")


async def listed(http):
    for thread_id, changes in ("plan", {"name": "The move"}), ("reported", {"archived": True}):
        ok(await http.patch(f"/threads/{thread_id}", json=changes, headers=by("requester")))


async def removed(http):
    ok(await decide(http, await asked(http, "deleted", "Pay."), "accountant"))
    await at_rest(http, "deleted")
    ok(await http.delete("/threads/deleted", headers=by("requester")))

    ok(await decide(http, await asked(http, "erased", "Pay.", "acme/reviewer"), "acme/accountant"))
    await at_rest(http, "erased", "acme/reviewer")
    ok(await http.post("/erasures", json={"userId": "reviewer"}, headers=by("acme/operator")))


async def at_night(http, agency):
    """Two threads each get a decision for the background while a tool runs."""
    owner = f"{NIGHT}/requester"
    for thread_id, first, then, approved in (
        ("postponed", "Shelve.", "Ship.", True),
        ("shipping", "Export.", "billing: clerk: Ship.", False),
    ):
        in_background = await asked(http, thread_id, first, owner)
        ok(await decide(http, await asked(http, thread_id, then, owner), owner))
        await eventually(lambda thread_id=thread_id: thread_id in agency.held)
        ok(await decide(http, in_background, owner, approved=approved))


async def lose_the_archive(http, agency):
    """The approved call of its toolset is then postponed."""
    agency.archive.is_up = False
    agency.held["postponed"].set()
    await at_rest(http, "postponed", f"{NIGHT}/requester")


async def asked(http, thread_id, content, caller="requester"):
    """Send a message, and give the thread's latest approval, if it has any."""
    chat = chat_in(http, thread_id, caller)
    await chat.connect()
    await chat.say(content)
    approvals = await approvals_in(http, thread_id, caller)
    return approvals[-1] if approvals else None


def ok(response):
    assert response.is_success, response.text
