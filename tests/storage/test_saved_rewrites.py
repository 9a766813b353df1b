"""When the current code writes a saved thread again, what it did not mean to change stays."""

from tests.storage.comparing import losses
from tests.storage.office import MID_RUN, approvals_in, at_rest, by, decide


def calls_of(parts):
    return {call["id"]: call for part in parts for call in part.get("calls", ())}


async def test_deciding_one_call_keeps_the_others_of_its_turn(load, serve):
    old_head, old = await load("batch")
    http = await serve()
    [note] = [each for each in await approvals_in(http, "batch") if each["toolName"] == "note"]
    await decide(http, note)
    await at_rest(http, "batch")
    new_head, new = await load("batch")

    decided = note["toolCallId"]
    assert calls_of(old)[decided].pop("status") == "waiting"
    assert calls_of(new)[decided]["status"] == "ready"
    assert len(calls_of(old)) == 5
    assert losses([old_head, old], [new_head, new[: len(old)]]) == []


async def test_clearing_a_thread_keeps_the_record_of_each_closed_call(saved, load, serve):
    listed = saved["answers"]["requester /threads"]["items"]
    before = {each["threadId"]: await load(each["threadId"]) for each in listed}
    http, statuses = await serve(), set()
    for thread_id in before.keys() - MID_RUN:
        cleared = await http.post(f"/threads/{thread_id}/clear", headers=by("requester"))
        assert cleared.status_code == 200, cleared.text
        (old_head, old), (new_head, new) = before[thread_id], await load(thread_id)
        assert all(part["cut"] for part in new if "calls" in part), "Each turn was written again."
        closed = {
            call_id: call
            for call_id, call in calls_of(old).items()
            if call["status"] not in ("waiting", "ready")
        }
        for call in closed.values():
            statuses.add(call["status"])
            # Clearing ends a grant.
            call.get("ask", {}).get("decision", {}).pop("remember", None)
        assert losses([old_head, closed], [new_head, calls_of(new)], thread_id) == []
    assert statuses == {"done", "failed", "unknown", "rejected", "expired", "cancelled"}
