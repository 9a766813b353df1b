"""Erasing a person: their threads, and what the audit trail and others' approvals say of them."""

import time
from collections.abc import AsyncGenerator
from contextlib import suppress

from agui_hitl.approvals import access
from agui_hitl.approvals.access import LOCAL, Viewer
from agui_hitl.approvals.erasing import Person
from agui_hitl.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, ThreadAddress
from agui_hitl.operations.schemas import MAX_LIMIT, Erasure
from agui_hitl.operations.threads import Threads
from agui_hitl.storage import REQUEST_PATIENCE, Storage
from agui_hitl.storage.erasure import Eraser


async def erase(
    storage: Storage, threads: Threads, user_id: str, tenant: str | None, viewer: Viewer
) -> Erasure:
    """Each step can be repeated, so an erasure that fails half-way is simply asked for again."""
    owner = _owner(user_id, tenant, viewer)
    async for thread in _threads_of(storage, owner):
        _check_at_rest(thread)
    deleted, person = 0, Person(owner.id, owner.tenant)
    async for thread in _threads_of(storage, owner):
        _check_at_rest(thread)
        with suppress(NotFound):
            await threads.delete(thread.id, caller=owner)
            deleted += 1
    eraser = storage.eraser(person)
    # Others' threads come first, or else they would go on writing the id into the journal.
    await eraser.search_approvals()
    await _rename_in_threads(storage, eraser, person)
    entries = await eraser.rewrite_journal()
    await _rename_in_threads(storage, eraser, person)
    done = Erasure(threads=deleted, audit_entries=entries)
    actor = None if viewer.caller.id == LOCAL.id else viewer.caller.id
    await eraser.finish(actor, time.time(), done.model_dump())
    return done


def _owner(user_id: str, tenant: str | None, viewer: Viewer) -> Caller:
    caller = viewer.caller
    if not viewer.is_operator or not (
        tenant in (None, caller.tenant) or access.spans_tenants(caller)
    ):
        raise Forbidden("Only an operator of the person's own tenant may erase them.")
    if user_id == LOCAL.id:
        raise InvalidInput(f"userId: {LOCAL.id!r} is no one person. Delete the threads instead.")
    try:
        return Caller(user_id, tenant=caller.tenant if tenant is None else tenant)
    except ValueError as error:
        raise InvalidInput(str(error)) from None


async def _threads_of(storage: Storage, owner: Caller) -> AsyncGenerator[Thread, None]:
    cursor = None
    while True:
        summaries, cursor = await storage.indexes.threads(owner, None, None, cursor, MAX_LIMIT)
        for each in summaries:
            address = ThreadAddress(owner.tenant, each.thread_id)
            if thread := await storage.load(address, REQUEST_PATIENCE):
                yield thread
        if cursor is None:
            return


def _check_at_rest(thread: Thread) -> None:
    if thread.is_running:
        message = f"Their thread {thread.id!r} is running. Try again when it has ended."
        raise Conflict(message, code="thread_busy")
    for call in thread.calls():
        if call.status == "unknown" and call.approval:
            message = f"The outcome of their call {call.approval.id} is unknown. Record it first."
            raise Conflict(message, code="outcome_unknown")


async def _rename_in_threads(storage: Storage, eraser: Eraser, person: Person) -> None:
    while eraser.threads:
        address = eraser.threads.pop()
        while thread := await storage.load(address, REQUEST_PATIENCE):
            person.out_of_thread(thread)
            if not thread.changes or await storage.save(thread, time.time()):
                await storage.reindex_thread(address)
                break
