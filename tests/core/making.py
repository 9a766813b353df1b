"""Threads and calls, made in memory."""

import copy
from uuid import uuid4

from agui_hitl.approvals import deciding
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.thread import Changes, Thread
from agui_hitl.core.values import Caller

NOW = 1000.0
OWNER = Caller("requester")
FINANCE = Caller("accountant", ["finance"])
STRANGER = Caller("stranger", ["staff"])


def plain(status, **fields):
    """A call that has no approval."""
    given = {"name": "pay", "arguments": '{"amount":5}', "schema_hash": "v1", **fields}
    return Call(id=given.pop("id", uuid4().hex), status=status, **given)


def request(**rules):
    return ApprovalRequest(uuid4().hex, "Pay 5", NOW, **{"agent": "default", **rules})


def asking(call=None, **rules):
    """A call that waits for a person. `call` holds fields of the call."""
    return plain("waiting", approval=request(**rules), **call or {})


def calls(words):
    """`asks` waits for a person and `client` for the front end. Any other word is a status."""
    special = {"asks": asking, "client": lambda: plain("waiting", kind="client")}
    return [special[word]() if word in special else plain(word) for word in words.split()]


def thread_of(*entries):
    thread = Thread.new("thread", OWNER, "default", NOW)
    for entry in entries:
        thread.append(entry)
    thread.changes = Changes()
    return thread


def thread_with(*made):
    return thread_of(Message("u1", "Pay."), Turn("a1", calls=list(made)))


def add_turn(thread, *made):
    thread.append(Turn(uuid4().hex, calls=list(made)))


def answer(thread, call, says="yes", caller=OWNER, edit=None, cannot_run=None, **fields):
    said = Answer(call.approval.id, says, **fields)
    deciding.decide(thread, call, said, caller, NOW, edit=edit, cannot_run=cannot_run)


def statuses(thread):
    return " ".join(call.status for call in thread.calls())


def audited(thread):
    return [event.type for event in thread.changes.audit]


def picture(thread):
    """All that a commit could write, for a comparison with later."""
    return copy.deepcopy((thread.head, thread.parts, thread.changes))
