"""Whether the data sets each field, and has each kind of audit entry, that format 1 lacks."""

import json
import sqlite3
from contextlib import closing
from typing import get_args

from msgspec import Struct
from msgspec.json import decode
from msgspec.structs import fields

from agui_hitl.core.events import Logged
from agui_hitl.core.parts import Head, Part
from agui_hitl.core.thread import AuditType
from agui_hitl.storage.indexes import IndexRecord
from agui_hitl.storage.lines import JournalLine
from agui_hitl.storage.notices import Note
from agui_hitl.storage.subscribers import Progress
from tests.storage.saved import read
from tests.storage.test_stored_fields import RENAMED, STRUCTS, structs_in

FLEETING = {"Lease.last_chance", "Lease.blocked_since", "Note.unsure", "audit type not_started"}
"""Only a fault at one exact moment stores these."""


def gaps(sqlite_url):
    """The scenes are the same on each store, so one of them is read."""
    values = list(_structs(list(_contents(sqlite_url))))
    lines = [json.loads(bytes(each.entry)) for each in values if isinstance(each, JournalLine)]
    answers = json.loads(read(1, "sqlite_answers.json"))["answers"]
    lines += answers["operator /audit?limit=200"]["items"]
    wanted = {f"audit type {kind}" for kind in get_args(AuditType)}
    found = {f"audit type {line['type']}" for line in lines}
    for kind in {*STRUCTS, *structs_in(Note)}:
        wanted |= {f"{kind.__name__}.{field.encode_name}" for field in fields(kind)}
    for name, struct in json.loads(read(1, "fields.json")).items():
        found |= {f"{RENAMED.get(name, name)}.{field}" for field in struct["fields"]}
    for value in values:
        for field in fields(value):
            if field.required or not _is_default(getattr(value, field.name), field):
                found.add(f"{type(value).__name__}.{field.encode_name}")
    return sorted(wanted - found - FLEETING)


def _is_default(value, field):
    return value == (field.default_factory() if callable(field.default_factory) else field.default)


def _structs(value):
    if isinstance(value, Struct):
        yield value
        yield from _structs([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _structs(item)


def _contents(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        for key, head in database.execute("SELECT CAST(key AS TEXT), head FROM documents"):
            if "thread:" in key:
                stored = json.loads(head)
                yield decode(json.dumps(stored.get("head", stored)), type=Head)
            elif kind := {"courier": Progress, "notice": Note}.get(key.partition(":")[0]):
                yield decode(head, type=kind)
        for table, kind in {"parts": Part, "events": Logged, "journal": JournalLine}.items():
            for (body,) in database.execute(f"SELECT body FROM {table}"):
                yield decode(body, type=kind)
        for (body,) in database.execute("SELECT body FROM records"):
            if body.startswith(b'{"order"'):
                yield decode(body, type=IndexRecord)
