"""Erasing a person from what others' threads, the indexes and the journal hold of them."""

import re
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import access, erasing
from agui_hitl.approvals.erasing import Person
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Caller, ThreadAddress, derived_id, new_id, timestamp
from agui_hitl.storage import lines
from agui_hitl.storage.format import encode
from agui_hitl.storage.indexes import Indexes
from agui_hitl.storage.kept import KeptApprovals
from agui_hitl.storage.lines import JournalLine
from agui_hitl.stores.base import Commit, Rewritten, Store, VersionConflict

_decode = msgspec.json.Decoder(Json).decode


class _Begun(Struct):
    """The note of an unfinished erasure, by which a second attempt goes on with the first."""

    pseudonym: str
    threads: int


class Eraser:
    """One erasure. It reads a tenant's approvals and the whole journal, for want of an index."""

    def __init__(self, store: Store, owner: Caller, begun: _Begun) -> None:
        self.person = person = Person(owner.id, owner.tenant, begun.pseudonym)
        self.own_threads = begun.threads
        """How many threads the person had when the first attempt began."""
        self._store = store
        self._key = _key_of(owner)
        # However an id is escaped in JSON, its letters and digits are not.
        self._trace = max(re.findall("[A-Za-z0-9]+", person.id), key=len, default="").encode()
        self.threads: set[ThreadAddress] = set()
        """The threads of others that were found to name the person."""

    @classmethod
    async def begin(cls, store: Store, owner: Caller, threads: int) -> "Eraser":
        key = _key_of(owner)
        while (stored := await store.load(key)) is None:
            begun = _Begun(f"erased-{new_id()[:16]}", threads)
            with suppress(VersionConflict):
                await store.commit(Commit(key, None, new_id(), encode(begun)))
        return cls(store, owner, msgspec.json.decode(stored.head, type=_Begun))

    async def search_approvals(self) -> bool:
        """Rewrite the approvals of deleted threads, and note the threads of the others.

        Returns whether any approval named the person.
        """
        person, has_found = self.person, False
        async for stored in Indexes(self._store).stored_approvals(person.tenant):
            if self._trace not in bytes(stored.item) and person.principal not in stored.audience:
                continue
            fields = _decode(stored.item)
            renamed, readers = person.out_of(fields), person.out_of_audience(stored.audience)
            if (renamed, readers) == (fields, stored.audience):
                continue
            has_found = True
            if stored.kept_in is None:
                self.threads.add(ThreadAddress(person.tenant, fields["threadId"]))
                continue
            if fields["requestedBy"] == person.id:
                renamed = erasing.approval_without_content(renamed)
            approval = ApprovalRecord.model_validate(renamed)
            await KeptApprovals(self._store).replace(approval, readers, stored.kept_in)
        return has_found

    async def rewrite_journal(self) -> int:
        return await self._store.rewrite_journal(self._rewritten, lines.tags_of)

    async def finish(self, actor: str | None, now: float, counts: Json) -> None:
        """Put the erasure itself into the audit trail, and have the store drop what is dead."""
        person, key, version = self.person, f"erasure:{new_id()}", new_id()
        entry: Json = {"id": new_id(), "type": "erasure", "at": timestamp(now), "detail": counts}
        entry |= {"actor": actor, "tenant": person.tenant}
        entry |= {"threadId": "", "toolCallId": "", "toolName": ""}
        line = JournalLine(access.audience(person.tenant, []), Raw(encode(entry)))
        # Only a document can append to the journal, which keeps its key. Ours derives from the id.
        await self._store.commit(Commit(key, None, version, b"{}"))
        await self._store.delete(key, version, [encode(line)])
        if begun := await self._store.load(self._key):
            with suppress(VersionConflict):
                await self._store.delete(self._key, begun.version)
        await self._store.purge()

    def _rewritten(self, body: bytes) -> Rewritten | None:
        person, found = self.person, lines.read(body) if self._trace in body else None
        if found is None or found[1].tenant != person.tenant:
            return None
        line, heading = found
        audience = person.out_of_audience(line.audience)
        if access.is_requester(line.audience, person.principal):
            # Without its approval, the line is no longer an event that anyone is told of.
            entry = erasing.without_content(person.out_of(_decode(line.entry)))
            emptied = JournalLine(audience, Raw(encode(entry)), is_listed=True)
            return Rewritten(encode(emptied), keeps_key=False)
        said, approval, update = map(self._renamed, (line.entry, line.approval, line.update))
        renamed = JournalLine(audience, said, approval, update, line.is_listed)
        if renamed == line:
            return None
        self.threads.add(heading.thread)
        return Rewritten(encode(renamed), keeps_key=True)

    def _renamed(self, stored: Raw) -> Raw:
        if not stored:
            return stored
        renamed = self.person.out_of(fields := _decode(stored))
        return stored if renamed == fields else Raw(encode(renamed))


def _key_of(owner: Caller) -> str:
    return f"erasing:{derived_id(encode([owner.tenant, owner.id]))}"
