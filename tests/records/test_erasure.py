"""Erasing a person. The proof is a search of all that the database holds."""

import asyncio
import re

import pytest

from agui_hitl import Approval, Caller, policy, tool
from agui_hitl.errors import Conflict, Forbidden, InvalidInput, StoreError
from agui_hitl.storage.erasure import Eraser
from tests.company.firm import by, person
from tests.records.bank import ask, bank, decide, entries, indexed, journal_of
from tests.support.serving import serving

LEAVER = Caller("leaver@example.com", ["finance", "operator"], "acme", {"born": "their-birthday"})
TRACES = ["leaver@example", "their-birthday", "their-thread", "their-memo", "their-edit", "of-them"]
TRACES += ["their-context"]
REQUESTER, OPERATOR = person("requester", "acme"), person("operator", "acme")


async def leave_traces(service):
    """As a requester, an approver, an editor, a voter, a giver of grants and an operator."""
    long = "their-memo " * 50
    for thread_id in ("their-thread", "their-thread, deleted"):
        await ask(service, "look", LEAVER, thread_id, memo="their-memo")
        approval = await ask(service, "send", LEAVER, thread_id, memo=long)
        await decide(service, approval, edited_args={"memo": "their-edit"}, reason="of-them")
        await ask(service, "sign", LEAVER, thread_id, memo="their-memo")
    await service.threads.delete("their-thread, deleted", caller=LEAVER)

    for thread_id in ("other", "other, deleted"):
        await decide(
            service, await ask(service, "send", REQUESTER, thread_id, memo="no"), LEAVER, False
        )
        await decide(service, await ask(service, "send", REQUESTER, thread_id, memo="lost"))
        lost = (await service.approvals.list(status="unknown")).items[0]
        await service.approvals.resolve(lost.id, status="done", result="Found.", caller=LEAVER)
        signed = await ask(service, "sign", REQUESTER, thread_id, memo="reassigned")
        await service.approvals.reassign(signed.id, users=[LEAVER.id], caller=OPERATOR)
        with pytest.raises(Forbidden, match="leaver"):
            await decide(service, signed, "operator")
        await decide(service, signed, LEAVER, context="their-context")
        granted = await ask(service, "send", REQUESTER, thread_id, memo="granted")
        await decide(service, granted, LEAVER, remember=True)
        waiting = await ask(service, "wire", REQUESTER, thread_id, memo="waits")
        await decide(service, waiting, LEAVER, edited_args={"memo": "still waits"})
    await service.threads.delete("other, deleted", caller=REQUESTER)
    await indexed(service)


async def test_nothing_of_them_is_left_and_what_was_approved_stays(site):
    async with bank(site.connect()) as service:
        await leave_traces(service)
        before, contents = await entries(service), site.contents()
        assert [trace for trace in TRACES if trace.encode() not in contents] == []

        done = await service.erase(LEAVER.id, tenant="acme")
        contents, after = site.contents(), await entries(service)
        assert [trace for trace in TRACES if trace.encode() in contents] == []

        assert (done.threads, after[-1].type, after[-1].detail["threads"]) == (1, "erasure", 1)
        left = {each.id: (each.type, each.at, each.detail.get("status")) for each in after}
        assert all(left[e.id] == (e.type, e.at, e.detail.get("status")) for e in before)
        [pseudonym] = {each.actor for each in after if (each.actor or "").startswith("erased-")}
        found = await entries(service, actor=pseudonym, caller=OPERATOR)
        assert len(found) == sum(each.actor == LEAVER.id for each in before)

        history = (await service.approvals.list(caller=person("controller", "acme"))).items
        theirs = [each for each in history if each.requested_by == pseudonym]
        assert [(e.status, e.decided_by, e.args) for e in theirs] == [
            ("approved", "controller", {})
        ] * 2
        assert (await service.erase(LEAVER.id, tenant="acme")).audit_entries == 0


async def test_others_threads_go_on_without_their_vote_and_their_grant():
    async with bank("memory://") as service:
        await leave_traces(service)
        await service.erase(LEAVER.id, caller=OPERATOR)
        assert "vote was taken back" in str(await entries(service, type="revocation"))
        [waiting] = (await service.approvals.list(status="pending")).items
        assert (waiting.args, waiting.rules[0].missing) == ({"memo": "still waits"}, 2)
        assert (await decide(service, waiting, LEAVER)).status == "pending"
        assert (await decide(service, waiting)).status == "approved"
        assert (await ask(service, "send", REQUESTER, "other", memo="new")).status == "pending"


async def test_a_thread_that_is_deleted_meanwhile_leaves_no_copy_that_names_them(monkeypatch):
    async with bank("memory://") as service:
        await decide(service, await ask(service, "send", REQUESTER, memo="a"), LEAVER)
        search = Eraser.search_approvals

        async def overtaken(eraser):
            monkeypatch.undo()
            found = await search(eraser)
            await service.threads.delete("thread", caller=REQUESTER)
            return found

        monkeypatch.setattr(Eraser, "search_approvals", overtaken)
        await service.erase(LEAVER.id, tenant="acme")
        [kept] = (await service.approvals.list()).items
        assert kept.decided_by.startswith("erased-")


async def test_a_second_attempt_goes_on_with_the_first_and_sends_nothing_out(monkeypatch):
    async def fail(eraser):
        monkeypatch.undo()
        raise StoreError("Down.")

    async with bank("memory://") as service:
        await leave_traces(service)
        position = await service.approvals.position()
        monkeypatch.setattr(Eraser, "rewrite_journal", fail)
        with pytest.raises(StoreError):
            await service.erase(LEAVER.id, caller=OPERATOR)
        await ask(service, "sign", REQUESTER, "later", memo="The next event.")
        events = service.approvals.watch(after=position)
        # Only the end of their grant in someone else's thread is news, and it does not name them.
        revoked = await anext(events)
        assert revoked.type == "approval_revoked"
        assert LEAVER.id not in revoked.model_dump_json()
        assert (await anext(events)).approval.thread_id == "later"

        assert (await service.erase(LEAVER.id, caller=OPERATOR)).threads == 1
        everything = f"{await entries(service)} {await service.approvals.list()}"
        assert len(set(re.findall("erased-[0-9a-f]+", everything))) == 1


async def test_others_words_stay_even_where_they_spell_the_id():
    @tool(approval=Approval(users=["ann.smith", "controller"]))
    def pay(memo: str) -> None: ...

    def limit(proposal):
        return policy.deny("Only ann may pay.") if proposal.args["memo"] else policy.allow()

    async with bank("memory://", pay, policy=limit) as service:
        approval = await ask(service, "pay", memo="")
        for name, edit in (("requester", None), ("controller", {"memo": "more"})):
            with pytest.raises((Forbidden, InvalidInput)):
                await decide(service, approval, name, edited_args=edit)
        assert (await service.erase("ann")).audit_entries == 0


async def test_namesakes_and_similar_ids_keep_everything():
    others = [Caller("ann", tenant="globex"), Caller("ann"), Caller("anna", tenant="acme")]
    async with bank("memory://") as service:
        for caller in others:
            await decide(service, await ask(service, "send", caller, memo="ann"))
        before = await journal_of(service)
        assert (await service.erase("ann", tenant="acme")).audit_entries == 0
        assert (await journal_of(service)).startswith(before)
        assert len((await service.threads.list()).items) == 3


@pytest.mark.parametrize("user_id", ['a "quoted"\n\\id', "日本語", "*"])
async def test_any_id_can_be_erased(user_id):
    async with bank("memory://") as service:
        await ask(service, "send", Caller(user_id), memo="their-memo")
        await service.erase(user_id)
        assert "their-memo" not in await journal_of(service)
        assert user_id not in {each.actor for each in await entries(service)}


async def test_it_waits_for_a_running_call_and_for_an_unknown_outcome():
    started, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def slow() -> None:
        started.set()
        await may_end.wait()

    async with bank("memory://", slow) as service:
        await ask(service, "look", thread_id="at rest", memo="a")
        running = asyncio.create_task(ask(service, "slow"))
        await started.wait()
        with pytest.raises(Conflict, match="is running"):
            await service.erase("requester")
        may_end.set()
        await running
        await decide(service, lost := await ask(service, "send", memo="lost"))
        with pytest.raises(Conflict, match=lost.id):
            await service.erase("requester")
        assert len((await service.threads.list()).items) == 2

        await service.approvals.resolve(lost.id, status="failed", result="Not sent.")
        assert (await service.erase("requester")).threads == 2


async def test_only_an_operator_of_their_tenant_may():
    async with serving(service := bank("memory://")) as http:
        await ask(service, "send", REQUESTER, memo="a")

        async def erase(name, tenant, user_id="requester"):
            return await http.post("/erasures", json={"userId": user_id}, headers=by(name, tenant))

        assert (await erase("requester", "acme")).status_code == 403
        assert (await erase("operator", "acme", "operator")).status_code == 403
        for user_id in ("", "local"):
            assert (await erase("operator", "acme", user_id)).status_code == 422
        for tenant in (None, "globex"):
            assert (await erase("operator", tenant)).json() == {"threads": 0, "auditEntries": 0}
            with pytest.raises(Forbidden):
                await service.erase("requester", tenant="acme", caller=person("operator", tenant))
        with pytest.raises(InvalidInput):
            await service.erase("requester", tenant="")
        assert (await erase("operator", "acme")).json()["threads"] == 1
        [entry] = await entries(service, type="erasure", caller=OPERATOR)
        assert (entry.actor, entry.tenant) == ("operator", "acme")
