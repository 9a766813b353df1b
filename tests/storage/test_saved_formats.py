"""What holds for the saved data of every format, on every store that the format was saved on."""

import json

import pytest

from agui_hitl.storage.format import address_in, decode_thread, encode
from agui_hitl.stores import open_movable
from tests.storage.comparing import losses
from tests.storage.office import MID_RUN, at_rest, get

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize(
        ("format", "kind"),
        [(1, "sqlite"), (1, "redis"), (2, "sqlite"), (2, "redis"), (2, "postgres")],
    ),
]


@pytest.fixture
def store_url(request, kind):
    return request.getfixturevalue(f"{kind}_url")


def about_mid_run(path):
    # Recovery adds an approval for the stopped call, which moves the first page's end.
    threads = tuple(f"/threads/{thread_id}" for thread_id in MID_RUN)
    return path.startswith(threads) or path == "/approvals?limit=4"


def without_mid_run(answer):
    if "items" not in answer:
        return answer
    return answer | {"items": [i for i in answer["items"] if i.get("threadId") not in MID_RUN]}


async def lost_answers(http, saved, only=""):
    lost = []
    for request, old in saved["answers"].items():
        caller, path = request.split()
        if path.startswith(only) and not about_mid_run(path):
            new = await get(http, path, caller)
            lost += losses(without_mid_run(old), without_mid_run(new), request)
    return lost


async def test_every_thread_is_read_and_written_again_without_loss(saved, store_url, format):
    store, formats = open_movable(store_url), set()
    await store.open()
    try:
        documents = {key: await store.load(key) for key in await store.keys() if address_in(key)}
    finally:
        await store.close()
    for key, document in documents.items():
        thread, head = decode_thread(document), json.loads(document.head)
        stored = [head.get("head", head), *map(json.loads, document.parts)]
        assert losses(stored, json.loads(encode([thread.head, *thread.parts])), key) == []
        formats.add(thread.format)
    assert formats == set(range(1, format + 1))


async def test_every_answer_is_still_given_also_after_a_reindex(saved, serve, format):
    http = await serve()
    for thread_id in MID_RUN if format == 1 else ():  # Format 2 has those in a tenant of their own.
        await at_rest(http, thread_id)
    assert await lost_answers(http, saved) == []

    assert await http.service.reindex() > 10
    assert await lost_answers(http, saved, only=("/approvals?", "/threads?")) == []
