"""Erasing a person: their threads, and what the audit trail and others' approvals say of them."""

import time
from collections.abc import AsyncGenerator

from agui_hitl.approvals import access, waiting
from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.core.errors import Conflict, Forbidden, InvalidInput
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller
from agui_hitl.operations.schemas import Erasure
from agui_hitl.storage import REQUEST_PATIENCE, Storage
from agui_hitl.storage.erasure import Eraser

_MOST_SEARCHES = 5


async def erase(storage: Storage, user_id: str, tenant: str | None, viewer: Viewer) -> Erasure:
    """Erase a person. Each step can be repeated, so after a failure it is simply called again."""
    owner, threads = _owner(user_id, tenant, viewer), 0
    actor = None if viewer.caller.id == LOCAL.id else viewer.caller.id
    async for thread in _threads_of(storage, owner):
        _check_at_rest(thread)
        threads += 1
    eraser = await storage.eraser(owner, threads)
    async for thread in _threads_of(storage, owner):
        await _delete(storage, thread, actor)
    # Others' threads come first, or else they would go on writing the id into the journal.
    await _rename_in_approvals(storage, eraser)
    entries = await eraser.rewrite_journal()
    await _rename_in_threads(storage, eraser)
    done = Erasure(threads=eraser.own_threads, audit_entries=entries)
    await eraser.finish(actor, time.time(), done.model_dump())
    return done


def _owner(user_id: str, tenant: str | None, viewer: Viewer) -> Caller:
    caller = viewer.caller
    if not viewer.is_operator or not (
        tenant in (None, caller.tenant) or access.spans_tenants(caller)
    ):
        raise Forbidden("Only an operator of the person's own tenant may erase them.")
    if user_id == caller.id != LOCAL.id:
        raise Forbidden("You cannot erase yourself, since that would hide what you have done.")
    if user_id == LOCAL.id:
        raise InvalidInput(f"userId: {LOCAL.id!r} is no one person. Delete the threads instead.")
    try:
        return Caller(user_id, tenant=caller.tenant if tenant is None else tenant)
    except ValueError as error:
        raise InvalidInput(str(error)) from None


async def _threads_of(storage: Storage, owner: Caller) -> AsyncGenerator[Thread, None]:
    async for address in storage.summaries.addresses(owner):
        if thread := await storage.load(address, REQUEST_PATIENCE):
            yield thread


def _check_at_rest(thread: Thread) -> None:
    if thread.is_running:
        message = f"Their thread {thread.id!r} is running. Try again when it has ended."
        raise Conflict(message, code="thread_busy")
    for call in thread.calls():
        if call.status == "unknown" and call.approval:
            message = f"The outcome of their call {call.approval.id} is unknown. Record it first."
            raise Conflict(message, code="outcome_unknown")


async def _delete(storage: Storage, thread: Thread | None, actor: str | None) -> None:
    while thread:
        _check_at_rest(thread)
        waiting.cut(thread, 0, "Its requester was erased.", actor, now := time.time())
        if await storage.delete(thread, now, is_quiet=True):
            return
        latest = await storage.load(thread.address, REQUEST_PATIENCE)
        thread = latest if latest and latest.head.owner == thread.head.owner else None


async def _rename_in_approvals(storage: Storage, eraser: Eraser) -> None:
    """Search until nothing is found, since a thread that is deleted meanwhile leaves copies."""
    for _ in range(_MOST_SEARCHES):
        if not await eraser.search_approvals():
            return
        await _rename_in_threads(storage, eraser)
    raise Conflict("New approvals keep naming this person. End their access, and try again.")


async def _rename_in_threads(storage: Storage, eraser: Eraser) -> None:
    while eraser.threads:
        address = eraser.threads.pop()
        while thread := await storage.load(address, REQUEST_PATIENCE):
            eraser.person.out_of_thread(thread)
            if not thread.changes or await storage.save(thread, time.time()):
                await storage.reindex_thread(address)
                break
