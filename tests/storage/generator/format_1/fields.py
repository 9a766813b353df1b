"""The release's stored structs: what they are, and whether a store uses all of them."""

# These are the release's modules, which the sorter cannot find.
# isort: skip_file

from collections import defaultdict
from typing import Literal, get_args, get_origin

import msgspec
from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from agui_hitl.api.schemas import ApprovalFilter
from agui_hitl.core.events import Logged
from agui_hitl.core.thread import Head, Part, ThreadStatus
from agui_hitl.notify.ledger import Progress
from agui_hitl.runner import layout
from agui_hitl.runner.layout import ANY, JournalLine, Listing

AUDIT_TYPES = {
    *("proposal", "verdict", "approval_required", "approval_decision", "refusal", "grant"),
    *("revocation", "execution", "retry", "outcome", "late_outcome", "resolution"),
}
NEVER_DEFAULT = {(Head, "versions")}
"""A head without versions is one that has not been stored."""


def stored_structs():
    found = {}

    def visit(kind):
        if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Struct):
            found[kind.__name__] = kind
            for field in fields(kind):
                visit(field.type)
        for argument in get_args(kind):
            visit(argument)

    visit(Head | Part | Logged | Listing | JournalLine | Progress)
    return found


def default_of(field):
    return field.default if field.default_factory is NODEFAULT else field.default_factory()


def describe():
    def stored(field):
        return "required" if field.required else {"default": msgspec.to_builtins(default_of(field))}

    return {
        name: {
            "tag_field": kind.__struct_config__.tag_field,
            "tag": kind.__struct_config__.tag,
            "array_like": kind.__struct_config__.array_like,
            "omit_defaults": kind.__struct_config__.omit_defaults,
            "fields": {field.encode_name: stored(field) for field in fields(kind)},
        }
        for name, kind in stored_structs().items()
    }


async def gaps(store):
    """All that the release can store and this store lacks."""
    seen = defaultdict(list)

    def visit(value):
        if isinstance(value, Struct):
            for field in fields(value):
                seen[type(value), field.name].append(getattr(value, field.name))
                visit(getattr(value, field.name))
        elif isinstance(value, list | tuple):
            for item in value:
                visit(item)

    visit([value async for value in _contents(store)])
    for name, kind in stored_structs().items():
        for field in fields(kind):
            values, default = seen[kind, field.name], default_of(field)
            if all(value == default for value in values):
                yield f"{name}.{field.name} is never set"
            if not (field.required or default in values or (kind, field.name) in NEVER_DEFAULT):
                yield f"{name}.{field.name} is never at its default"
            for choice in get_args(field.type) if get_origin(field.type) is Literal else ():
                if choice not in values:
                    yield f"{name}.{field.name} is never {choice}"
    for kind in AUDIT_TYPES ^ {entry["type"] for entry in seen[JournalLine, "entry"]}:
        yield f"audit type {kind}"
    tags = [layout.approval_tag(status, ANY) for status in get_args(ApprovalFilter)]
    tags += [layout.thread_tag(status, ANY, ANY) for status in get_args(ThreadStatus)]
    for tag in tags:
        if not await store.find([tag], None, 1):
            yield f"no record has the tag {tag}"


async def _contents(store):
    decode = msgspec.json.decode
    for body in await store.find([layout.thread_tag(ANY, ANY, ANY)], None, 1000):
        yield (listing := layout.read_listing(body))
        key = layout.thread_key(listing.item["threadId"])
        thread = layout.read_thread(await store.load(key))
        yield [thread.head, thread.parts]
        yield [decode(event, type=Logged) for event in await store.events(key, 0, 1000)]
    yield [layout.read_journal_line(entry.body) for entry in await store.journal(None, 1000)]
    for name in ("on_approval", "webhook-000000000000"):
        yield decode((await store.load(f"courier:{name}")).head, type=Progress)
