"""Over format 1's saved data, the current code only adds to what the release answered."""

from tests.storage.comparing import losses
from tests.storage.office import MID_RUN, at_rest, audit_of, by, get


async def recovered(serve):
    http = await serve()
    for thread_id in MID_RUN:
        await at_rest(http, thread_id)
    return http


async def test_recovery_only_adds_to_what_was_answered(saved, serve):
    http, answers = await recovered(serve), saved["answers"]
    for thread_id in MID_RUN:
        path = f"/threads/{thread_id}"
        old, new = answers[f"requester {path}"], await get(http, path)
        assert (old["status"], new["status"]) == ("running", "idle")
        for key in ("status", "updatedAt"):
            del old[key]
        for key in ("status", "endedAt", "code"):
            del old["runs"][-1][key]
        del new["messages"][len(old["messages"]) :]
        assert losses(old, new, path) == []

        path += "/events?limit=200"
        old, new = answers[f"requester {path}"]["items"], (await get(http, path))["items"]
        assert losses(old, new[: len(old)], path) == []
        assert [event["seq"] for event in new] == list(range(1, len(new) + 1))

        audit = answers["operator /audit?limit=200"]["items"]
        old = [line for line in audit if line["threadId"] == thread_id]
        assert losses(old, (await audit_of(http, thread_id))[: len(old)], thread_id) == []


async def test_saved_threads_are_listed_with_names_and_can_be_archived(saved, serve):
    http = await serve()
    page = await get(http, "/threads?limit=200")
    assert len(page["threads"]) > 5
    for item, thread in zip(page["items"], page["threads"], strict=True):
        assert (thread["id"], thread["archived"]) == (item["threadId"], False)
        assert (thread["name"] or "")[:5] == item["title"][:5]

    first, *others = [each["id"] for each in page["threads"]]
    assert (
        await http.post(f"/threads/{first}/archive", headers=by("requester"))
    ).status_code == 200
    assert [each["id"] for each in (await get(http, "/threads?limit=200"))["threads"]] == others
