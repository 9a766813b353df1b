"""Searching, as an approver does it: by words, fields and grants, while approvals change."""

import asyncio

import pytest

from agui_hitl import Approval, Caller, tool
from agui_hitl.errors import InvalidInput
from tests.company.firm import by, person
from tests.records.bank import ask, bank, decide
from tests.support.serving import serving

CONTROLLER = person("controller")


@tool(
    approval=Approval(roles=["finance"], description="Log in as {user} with {password}"),
    sensitive=["password"],
)
def login(user: str, password: str) -> str:
    return "In."


@tool(approval=Approval(roles=["finance"], timeout=3600))
def order(lines: list[dict[str, str | float]]) -> str:
    return "Ordered."


async def found(service, caller=CONTROLLER, **query):
    page = await service.approvals.list(caller=caller, **query)
    assert (page.total, page.total_is_exact, page.next) == (len(page.items), True, None)
    return [each.thread_id for each in page.items]


async def test_words_and_fields_follow_an_approval_through_its_life(any_url):
    async with bank(any_url, order, login) as service:
        sent = await ask(service, "send", thread_id="sent", memo="A-3004 to buyer@example.com")
        await ask(service, "order", thread_id="ordered", lines=[{"item": "請求書", "sum": 1250.5}])
        await ask(service, "login", thread_id="secret", user="clerk", password="swordfish")
        many = " ".join(f"w{n}" for n in range(10_000, 15_000))
        await ask(service, "send", person("counsel"), thread_id="long", memo=f"{many} needle")
        await ask(service, "send", person("requester", "other"), thread_id="far", memo="A-3004")

        for q in ("A-3004", "3004", "a-3004 SEND", "buyer@example.com", "exam"):
            assert await found(service, q=q, tool_name="send", requested_by="requester") == ["sent"]
        assert await found(service, q="請求 1,250.50", agent=sent.agent) == ["ordered"]
        assert await found(service, q="needle") == ["long"]
        assert await found(service, q="clerk") == ["secret"]
        for q in ("swordfish", "memo", "buyer needle", "?"):
            assert await found(service, q=q) == []
        assert await found(service, agent="nobody/\ud800") == []
        assert await found(service, q=" ") == ["long", "secret", "ordered", "sent"]
        assert await found(service, person("director"), q="3004") == []
        assert await found(service, person("controller", "other"), q="3004") == ["far"]
        assert await found(service, Caller("local"), q="A-3004") == ["far", "sent"]

        await decide(service, sent, edited_args={"memo": "B-7001"})
        assert await found(service, q="3004") == []
        assert await found(service, q="7001", status="approved", thread_id="sent") == ["sent"]
        assert await found(service, Caller("controller"), q="7001") == ["sent"]
        assert await found(service, sort="decidedAt") == ["sent", "long", "secret", "ordered"]
        assert await found(service, sort="expiresAt") == ["ordered", "sent", "secret", "long"]

        await service.threads.delete("sent", caller=person("requester"))
        assert await found(service, q="7001", sort="decidedAt") == ["sent"]
        assert await found(service, person("requester"), q="7001") == []
        await service.erase("requester")
        assert await found(service, q="7001") == await found(service, q="clerk") == []
        assert await found(service, requested_by="requester") == []


async def test_no_tag_holds_a_sensitive_word():
    async with bank("memory://", login) as service:
        await decide(service, await ask(service, "login", user="clerk", password="swordfish"))
        tags = " ".join((await service._backend.ready()).storage._store._tagged)
    assert "word/cle/" in tags
    assert "swo" not in tags


async def test_waiting_for_me_and_the_count_of_a_viewer_with_two_ways_to_see():
    async with bank("memory://") as service:
        wired = await ask(service, "wire", thread_id="wired", memo="x")
        await ask(service, "sign", thread_id="named", memo="x")
        await decide(service, wired)
        assert await found(service, status="pending") == ["named", "wired"]
        assert await found(service, can_decide=True) == ["named"]
        assert await found(service, can_decide=True, status="decided") == []
        assert await found(service, person("treasurer"), can_decide=True, q="x") == ["wired"]
        for bystander in ("requester", "operator"):
            assert await found(service, person(bystander), can_decide=True) == []

        # Now most wait for the controller's role, and those are counted in the index alone.
        await ask(service, "send", CONTROLLER, thread_id="own", memo="x")
        for thread_id in "abc":
            await ask(service, "send", thread_id=thread_id, memo="x")
        assert await found(service, can_decide=True) == [*"cba", "own", "named"]
        assert (await service.approvals.list(can_decide=True)).total == 6


@pytest.mark.parametrize("end", ["revoked", "cut", "deleted", "erased"])
async def test_the_end_of_a_grant_is_an_event(end):
    async with bank("memory://") as service:
        grant = await ask(service, "send", memo="first")
        await decide(service, grant, remember=True)
        await ask(service, "send", memo="second")
        [listed] = (await service.approvals.list(status="granted", caller=CONTROLLER)).items
        assert (listed.id, await found(service, q="second")) == (grant.id, ["thread"])
        after = await service.approvals.position()
        await {
            "revoked": lambda: service.approvals.revoke(grant.id),
            "cut": lambda: service.threads.clear("thread"),
            "deleted": lambda: service.threads.delete("thread"),
            "erased": lambda: service.erase("controller"),
        }[end]()
        events = service.approvals.watch(after=after, caller=person("treasurer"))
        event = await asyncio.wait_for(anext(events), 30)
        await events.aclose()
        assert (event.type, event.approval.id) == ("approval_revoked", grant.id)
        assert not event.approval.remember
        assert await found(service, person("treasurer"), status="granted") == []


async def test_the_route_and_what_it_refuses():
    service = bank("memory://")
    async with serving(service) as http:
        for name in ("first", "second"):
            await ask(service, "send", thread_id=name, memo="A-3004")

        async def get(**query):
            return (await http.get("/approvals", params=query, headers=by("controller"))).json()

        query = {"q": "3004", "toolName": "send", "requestedBy": "requester", "canDecide": "true"}
        page = await get(**query, sort="expiresAt", limit=1)
        assert (len(page["items"]), page["total"], page["totalIsExact"]) == (1, 2, True)
        rest = await get(**query, sort="expiresAt", cursor=page["next"])
        assert ([each["threadId"] for each in rest["items"]], rest["total"]) == (["second"], 2)
        for wrong, said in (
            ({"cursor": page["next"]}, "sort=expiresAt"),
            ({"cursor": "x", "sort": "decidedAt"}, "cursor: pass"),
            ({"sort": "amount"}, "sort"),
            ({"q": "x" * 201}, "200 characters"),
            ({"search": "x"}, "Use q."),
            ({"orderBy": "x"}, "Use sort."),
            ({"tool": "x"}, "Use toolName."),
            ({"requester": "x"}, "Use requestedBy."),
        ):
            assert said in (await get(**wrong))["detail"]
        with pytest.raises(InvalidInput, match="sort: choose"):
            await service.approvals.list(sort="amount")
