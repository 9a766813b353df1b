"""What a released worker writes is found: before a deploy, and during one."""

from agui_hitl import Agent, Service
from agui_hitl.storage import backfill
from agui_hitl.testing import ScriptedModel
from tests.storage.office import at_rest, auth, chat_in, decide
from tests.support.released import released_worker


async def test_its_approvals_are_searched_and_sorted(store_url, tmp_path, monkeypatch):
    (tmp_path / "ran").touch()
    # The line of the first request is then out of reach, as it is in an old store.
    monkeypatch.setattr(backfill, "DISORDER_SECONDS", 0)
    app = "tests.storage.recording_app:service"
    async with (
        released_worker(app, store_url, env={"RECORDS": tmp_path}) as released,
    ):
        before, during = chat_in(released, "before"), chat_in(released, "during")
        await before.say("refund 3004")
        async with Service(Agent(ScriptedModel()), auth=auth, store=store_url) as service:

            async def found(**query):
                page = await service.approvals.list(**query)
                assert page.total == len(page.items)
                return [each.thread_id for each in page.items]

            assert await found(q="3004", tool_name="refund") == ["before"]
            await during.say("refund 5005")
            assert await found(q="5005") == ["during"]
            edit = {"approved": True, "editedArgs": {"amount": 7007}, "remember": True}
            assert (await decide(released, before.cards[0], "accountant", **edit)).is_success
            await at_rest(released, "before")
            assert await found(q="7007") == await found(status="granted") == ["before"]
            assert await found(sort="decidedAt") == ["before", "during"]
            assert await found(agent="default") == ["during", "before"]

            # Until the listings have caught up, a search reads the approvals themselves.
            monkeypatch.setattr(backfill, "_PATIENCE_SECONDS", 0)
            await chat_in(released, "later").say("refund 9009")
            assert await found(q="9009", requested_by="requester") == ["later"]
    assert (tmp_path / "ran").read_text().splitlines() == ["before refund 7007"]
