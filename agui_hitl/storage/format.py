"""The stored format: how a thread and its events are encoded, and which release can read them.

Threads are stored as the structs of `core`, so the stored names and the defaults of their fields
are the format. A test pins both.

Each thread says which format it needs, and that is checked at every load:

1. The head is stored bare. Every release reads it.
2. The head is wrapped as `{"format": 2, "head": ...}`, which a release that knows only format 1
   fails to decode. A thread needs this once it holds something that the first release would ignore,
   erase or misread. `_format_of` and `next_commit` say what.

A thread keeps the lowest format that holds its rules, so that old and new workers can share the
others during a deploy. To add a rule that an older worker must not ignore, raise `FORMAT` and teach
`_format_of` about it. As a second guard, a thread with any unknown field is refused.
"""

from urllib.parse import unquote

import msgspec
from msgspec import Raw, Struct

from agui_hitl.approvals import access, plans
from agui_hitl.core.collector import in_bulk
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import Unavailable, UnreadableThread
from agui_hitl.core.events import ActivitySnapshot, Custom, Logged, SubagentStarted
from agui_hitl.core.parts import Head, Part, Run
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import ThreadAddress, new_id
from agui_hitl.stores.base import Commit, Document

FORMAT = 2
"""The latest format that this release reads and writes."""

_THREAD_PREFIX = "thread:"
_RECENT_VERSIONS = 16


class _Envelope(Struct):
    format: int = 1
    head: Raw = Raw()


encode = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Logged).decode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_head = msgspec.json.Decoder(Head).decode
_decode_parts = msgspec.json.Decoder(list[Part]).decode


def thread_key(address: ThreadAddress) -> str:
    return access.scope(address.tenant) + _THREAD_PREFIX + address.id


def address_in(key: str) -> ThreadAddress | None:
    """Read a document's key, or return None if it is not that of a thread."""
    tenant = None
    if key.startswith(access.TENANT_PREFIX):
        quoted, _, key = key.removeprefix(access.TENANT_PREFIX).partition("/")
        tenant = unquote(quoted)
    is_thread = key.startswith(_THREAD_PREFIX)
    return ThreadAddress(tenant, key.removeprefix(_THREAD_PREFIX)) if is_thread else None


@in_bulk
def decode_thread(document: Document) -> Thread:
    """Read a stored thread, or raise UnreadableThread rather than misread it."""
    parts = b"[%b]" % b",".join(document.parts)
    try:
        envelope = _decode_envelope(document.head)
        if envelope.format > FORMAT:
            raise UnreadableThread(
                f"This thread needs stored format {envelope.format}, and this worker reads up to "
                f"format {FORMAT}. A worker of a later release can serve it."
            )
        head = _decode_head(envelope.head if envelope.format > 1 else document.head)
        thread = Thread(head, _decode_parts(parts), envelope.format)
    except ValueError as error:
        raise UnreadableThread(
            f"This worker cannot read the stored thread: {str(error)[:200]}. It was written by a "
            "later release, or it is damaged."
        ) from None
    if b'"rememberable":true' in parts:
        _upgrade_requests(thread)
    return thread


def next_commit(thread: Thread) -> Commit:
    """Encode the head and what has changed. The thread moves on to the commit's version."""
    head, changes, run = thread.head, thread.changes, thread.last_run
    parts = dict(enumerate(thread.parts)) if thread.is_new else _changed_parts(thread)
    needed = max(map(_format_of, parts.values()), default=1)
    if any(
        isinstance(event, ActivitySnapshot | Custom | SubagentStarted) for event in changes.events
    ):
        needed = 2
    has_later_head = head.tenant or head.claims or head.keyed or head.name or head.archived
    _raise_format(thread, 2 if has_later_head else needed)
    # Outside a run, as when a thread is cleared, events belong to none.
    run_id = run.id if run and (thread.is_running or id(run) in changes.parts) else None
    events = [
        encode(Logged(seq, run_id, event))  # type: ignore[arg-type]
        for seq, event in enumerate(changes.events, head.events + 1)
    ]
    expected = None if thread.is_new else head.versions[-1]
    head.versions = [*head.versions[1 - _RECENT_VERSIONS :], new_id()[:12]]
    head.events += len(events)
    return Commit(
        key=thread_key(thread.address),
        expected=expected,
        version=head.versions[-1],
        head=encode(head if thread.format == 1 else {"format": thread.format, "head": head}),
        parts={position: encode(part) for position, part in parts.items()},
        events=events,
    )


def _format_of(part: Part) -> int:
    """The lowest format whose readers obey every rule in this part."""
    for call in part.calls if isinstance(part, Turn) else ():
        request = call.approval
        is_grant = request and request.votes and call.decision and call.decision.stands_as_grant
        # The first release would not bind a grant to its agent and to its giver's roles.
        if is_grant or call.toolset or call.sensitive:
            return 2
        # It would send parts to clients that throw on them.
        if call.has_parts_from_tool or call.structured is not None:
            return 2
        if call.predicts or call.progress is not None or (request and request.answer_schema):
            return 2
        # It would run the steps of a plan that an app has left out.
        if request and '"steps"' in call.arguments and plans.steps_of(call.args, request.decisions):
            return 2
        if request and (request.needs_person or request.listed_rules or request.timers):
            return 2
        if call.status == "delegated" or (request and request.background):
            return 2
    return 1


def _raise_format(thread: Thread, needed: int) -> None:
    lease = thread.head.lease
    if needed > thread.format and lease and lease.format < needed:
        # That worker could no longer load the thread, and would lose its tool's result.
        raise Unavailable(
            "A worker of an earlier release is running this thread. Try again when it is done.",
            code="store_format",
        )
    thread.format = max(thread.format, needed)


def _upgrade_requests(thread: Thread) -> None:
    """Give each request from format 1 its agent, which grants go by: that of the run before it."""
    agent = thread.head.agent
    for part in thread.parts:
        if isinstance(part, Run):
            agent = part.agent
        elif isinstance(part, Turn):
            for call in part.calls:
                if call.approval and call.approval.agent is None:
                    call.approval.agent = agent


def _changed_parts(thread: Thread) -> dict[int, Part]:
    wanted = thread.changes.parts
    found: list[int] = []
    for position in range(len(thread.parts) - 1, -1, -1):
        if len(found) == len(wanted):
            break
        if id(thread.parts[position]) in wanted:
            found.append(position)
    return {position: thread.parts[position] for position in reversed(found)}
