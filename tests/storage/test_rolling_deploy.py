"""A released worker and a current one share a store, as they do during a deploy."""

from agui_hitl.testing import ScriptedModel, call
from tests.storage.comparing import losses
from tests.storage.office import approvals_in, at_rest, audit_of, chat_in, decide, get
from tests.support.released import released_worker


async def test_a_pause_of_either_is_approved_once_on_the_other(store_url, serve, office):
    async with released_worker("tests.storage.released_app:service", store_url) as released:
        current = await serve(ScriptedModel("Done.", call("pay", amount=7)))
        for thread_id, maker, taker, result in (
            ("upgraded", released, current, "pay 7"),
            ("downgraded", current, released, "pay 7, by the release"),
        ):
            chat = chat_in(maker, thread_id)
            await chat.say("Pay.")
            [approval] = (await get(taker, "/approvals?status=pending", "accountant"))["items"]
            assert [card["id"] for card in chat.cards] == [approval["id"]]
            assert (await decide(taker, approval, "requester", "finance")).status_code == 403
            assert (await decide(taker, approval, "operator")).status_code == 403

            for http in (taker, maker):  # The second is a repeat, which changes nothing.
                assert (await decide(http, approval, "accountant")).status_code == 200
                await at_rest(http, thread_id)
            await chat.connect()
            assert [message["content"] for message in chat.messages[-2:]] == [result, "Done."]

            audit = await audit_of(released, thread_id)
            kinds = [line["type"] for line in audit]
            for kind in ("approval_required", "approval_decision", "execution", "outcome"):
                assert kinds.count(kind) == 1
            assert losses(audit, await audit_of(current, thread_id)) == []
            [decided] = await approvals_in(released, thread_id)
            assert (decided["decidedBy"], decided["outcome"]["result"]) == ("accountant", result)
            assert losses([decided], await approvals_in(current, thread_id)) == []

        for path in ("/threads", "/approvals", "/audit"):
            old = await get(released, path)
            assert {item["threadId"] for item in old["items"]} == {"upgraded", "downgraded"}
            assert losses(old, await get(current, path), path) == []
    assert office.ran == [("upgraded", "pay", 7)]
