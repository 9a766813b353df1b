"""Over the saved data, the current code answers what the release answered."""

from tests.storage.comparing import losses
from tests.storage.office import MID_RUN, at_rest, audit_of, by, get


def about_mid_run(path):
    return path.startswith(tuple(f"/threads/{thread_id}" for thread_id in MID_RUN))


def without_mid_run(answer):
    if "items" not in answer:
        return answer
    return answer | {"items": [i for i in answer["items"] if i.get("threadId") not in MID_RUN]}


async def recovered(serve):
    http = await serve()
    for thread_id in MID_RUN:
        await at_rest(http, thread_id)
    return http


async def test_every_answer_is_still_given(saved, serve):
    http, lost = await recovered(serve), []
    for request, old in saved["answers"].items():
        caller, path = request.split()
        # Recovery adds an approval for the stopped call, which moves the first page's end.
        if not about_mid_run(path) and path != "/approvals?limit=4":
            new = await get(http, path, caller)
            lost += losses(without_mid_run(old), without_mid_run(new), request)
    assert lost == []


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
