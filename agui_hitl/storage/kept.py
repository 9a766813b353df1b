"""Keeping a deleted thread's decisions in the history of the people who made them.

Records go with their document. So before a thread is deleted, those approvals that someone other
than its owner has answered are copied to a document of their own, which lasts as long as the audit
trail does. Like the trail, the copies lack the values of sensitive parameters.
"""

from collections.abc import Sequence
from contextlib import suppress

from agui_hitl.approvals import access, view
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core.calls import Call
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import new_id
from agui_hitl.storage import indexes
from agui_hitl.storage.format import encode
from agui_hitl.stores.base import Commit, Record, Store, VersionConflict

_TAG = "history"
_BATCH = 64


class KeptApprovals:
    """The documents that hold the approvals of deleted threads."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def keep(self, thread: Thread) -> None:
        """Copy the decisions of a thread that is about to be deleted. It may be repeated."""
        head, key = thread.head, _key(thread)
        records: list[Record] = []
        for call in thread.calls():
            if others := _answered_by(call) - {head.owner, access.LOCAL.id}:
                approval = view.discreet_record(thread, call)
                approval.thread_deleted = True
                # Not for the owner, who has deleted it.
                audience = indexes.audience(thread, call, [*map(access.user, sorted(others))])
                [owner] = access.scoped(head.tenant, [access.user(head.owner)])
                readers = [each for each in audience if each != owner]
                records += indexes.kept_records(approval, readers, key)
        if records:
            order = indexes.order_at(head.updated_at, f"{head.nonce}0")
            records.append(Record(key, order, [_TAG], encode(key)))
            # Earlier copies go first, since the thread may have changed.
            while not await self._commit(key, None, records):
                await self._delete(key)

    async def drop(self, thread: Thread) -> None:
        """Take back the copies, because the thread was not deleted after all."""
        await self._delete(_key(thread))

    async def replace(self, approval: ApprovalRecord, readers: list[str], key: str) -> None:
        """Rewrite one copy, unless its document has gone."""
        records = indexes.kept_records(approval, readers, key)
        while version := await self._version(key):
            if await self._commit(key, version, records):
                return

    async def trim(self, before: float) -> bool:
        """Remove some whose thread last changed before a time, and return whether more are left."""
        found = await self._store.find([_TAG], indexes.order_at(max(0, before), ""), _BATCH)
        for body in found:
            await self._delete(body.decode().strip('"'))
        return len(found) == _BATCH

    async def _commit(self, key: str, expected: str | None, records: Sequence[Record]) -> bool:
        try:
            await self._store.commit(Commit(key, expected, new_id(), b"{}", records=records))
        except VersionConflict:
            return False
        return True

    async def _delete(self, key: str) -> None:
        while version := await self._version(key):
            with suppress(VersionConflict):
                return await self._store.delete(key, version)
        return None

    async def _version(self, key: str) -> str | None:
        [version] = await self._store.versions([key])
        return version


def _key(thread: Thread) -> str:
    """It is plain ASCII, and says nothing of the thread or its owner."""
    return f"history:{indexes.order_at(thread.head.created_at, thread.head.nonce)}"


def _answered_by(call: Call) -> set[str]:
    voters = {vote.by for vote in call.approval.votes} if call.approval else set()
    decision = call.decision
    is_answer = decision and decision.status in ("approved", "rejected", "answered")
    return voters | {decision.by} if is_answer and decision and decision.by else voters
