"""Reading journal lines whole, with a call's arguments in the place of each reference to them."""

from typing import TypeVar

import msgspec
from msgspec import Raw

from agui_hitl.approvals import sensitive
from agui_hitl.approvals.schemas import ApprovalRecord, AuditEntry, Schema
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import ThreadAddress
from agui_hitl.storage import lines
from agui_hitl.storage.format import thread_key
from agui_hitl.storage.indexes import Indexes
from agui_hitl.storage.lines import ARGUMENT_FIELDS
from agui_hitl.stores.base import Store
from agui_hitl.telemetry import logger

S = TypeVar("S", bound=Schema)

_BATCH = 64
_MOST_KEPT_BYTES = 16 * 2**20
_SOURCES = [f"type:{each}" for each in ("proposal", "edit", "approval_decision")]

_decode = msgspec.json.Decoder(Json).decode


class LineReader:
    """Reads the lines of one page or one event. It keeps the arguments that it has met."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Json] = {}
        self._kept_bytes = 0
        self.resolved_bytes = 0
        """How much the references have added to what was read."""

    async def entry(self, stored: Raw) -> AuditEntry | None:
        fields = _decode(stored)
        if isinstance(detail := fields.get("detail"), dict):
            self._keep(detail)
            await self._resolve(detail, fields, fields.get("approvalId"))
        return _validated(AuditEntry, fields)

    async def approval(self, stored: Raw) -> ApprovalRecord | None:
        fields = msgspec.json.decode(stored)
        if isinstance(fields, dict):
            await self._resolve(fields, fields, fields.get("id"))
        return _validated(ApprovalRecord, fields)

    async def _resolve(self, holder: Json, of: Json, approval_id: str | None) -> None:
        """Arguments whose line has passed the retention time, and their approval too, are gone."""
        for name in ARGUMENT_FIELDS:
            if isinstance(reference := holder.get(name), str):
                if reference not in self._known and approval_id:
                    await self._read_approval(approval_id)
                if reference not in self._known:
                    await self._search(ThreadAddress(of.get("tenant"), of["threadId"]), reference)
                if reference in self._known:
                    holder[name] = self._known[reference]
                    self.resolved_bytes += len(msgspec.json.encode(holder[name]))
                else:
                    del holder[name]
                    holder["argsExpired"] = True

    async def _read_approval(self, approval_id: str) -> None:
        """The approval usually still has the arguments, and takes only one read."""
        if found := await Indexes(self._store).stored_approval(approval_id):
            fields = _decode(found.item)
            hidden = fields.get("sensitive", ())
            held = fields.keys() & ARGUMENT_FIELDS
            self._keep({name: sensitive.hide_in_args(fields[name], hidden) for name in held})

    async def _search(self, thread: ThreadAddress, reference: str) -> None:
        """Read on a little past the line, since the next reference is often to a later one."""
        after, budget = None, _MOST_KEPT_BYTES // 2
        self._known, self._kept_bytes = {}, 0
        while found := await self._store.journal(after, _BATCH, thread_key(thread), _SOURCES):
            for stored in found:
                after = stored.cursor
                if line := lines.read(stored.body):
                    self._keep(_decode(line[0].entry).get("detail") or {}, reference)
                    budget -= len(stored.body) if reference in self._known else 0
            if len(found) < _BATCH or budget < 0:
                return

    def _keep(self, holder: Json, spared: str = "") -> None:
        """Remember the arguments that `holder` has. To make room, forget all but `spared`."""
        if self._kept_bytes > _MOST_KEPT_BYTES:
            self._known = {spared: self._known[spared]} if spared in self._known else {}
            self._kept_bytes = 0
        for name in ARGUMENT_FIELDS:
            if isinstance(args := holder.get(name), dict):
                self._known[lines.reference_to(args)] = args
                self._kept_bytes += len(msgspec.json.encode(args))


def _validated(kind: type[S], fields: object) -> S | None:
    try:
        return kind.model_validate(fields)
    except ValueError:
        logger.error("Skipped a journal line whose %s cannot be read.", kind.__name__)
        return None
