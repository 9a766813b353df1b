"""A running worker meets a thread that a later release has written."""

import pytest

from agui_hitl.testing import ScriptedModel, call
from tests.storage.documents import LATER, everything_of, opened, rewrite
from tests.storage.office import by, chat_in, decide


@pytest.mark.parametrize("later", LATER)
async def test_it_is_refused_and_left_as_it_is(store_url, serve, office, later):
    model = ScriptedModel(call("note", text="a"), call("note", text="b"), "Done.")
    http = await serve(model)
    chat = chat_in(http, "later")
    await chat.say("Note it.")
    [card] = chat.cards
    async with opened(store_url) as store:
        await rewrite(store, "later", **LATER[later])
        before = await everything_of(store, "later")
        for response in (
            await chat.post(chat.answering({"approved": True})),
            await chat.post(chat.saying("Never mind.")),
            await chat.post(chat.body(messages=[]), "/agent/default/connect"),
            await decide(http, card),
            await decide(http, card, approved=False),
            await http.get("/threads/later", headers=by("requester")),
            await http.post("/threads/later/clear", headers=by("requester")),
            await http.delete("/threads/later", headers=by("requester")),
        ):
            assert response.status_code == 503, response.request
            assert response.json()["code"] == "store_format"
        assert (office.ran, len(model.requests)) == ([], 1)

        other = chat_in(http, "other")
        await other.say("Note it.")
        await other.approve()
        assert office.ran == [("other", "note", "b")]
        assert await everything_of(store, "later") == before
