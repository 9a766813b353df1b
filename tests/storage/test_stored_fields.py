"""The stored names and defaults are the format, so a change to one must be made on purpose.

A new field goes into `ADDED`. If an older worker must not ignore it, see storage/format.py too.
"""

import json
from typing import get_args

import msgspec
import pytest
from msgspec import NODEFAULT, Raw, Struct
from msgspec.structs import fields

from agui_hitl.core.events import Logged
from agui_hitl.core.parts import Head, Part
from agui_hitl.storage.indexes import IndexRecord
from agui_hitl.storage.lines import JournalLine
from agui_hitl.storage.subscribers import Progress
from agui_hitl.types import ApprovalRecord, AuditEntry, Outcome, ThreadSummary
from tests.storage.saved import STORED

RENAMED = {"Ask": "ApprovalRequest", "Listing": "IndexRecord"}
"""A class's name is not stored."""

ADDED = {
    "ApprovalRequest": {"agent": None, "needs_person": False, "votes": [], "rules": []}
    | {"replaced_rules": [], "lacks_own_rule": False, "timers": None, "edited": None}
    | {"discreet_description": None, "note": None, "tool_description": None}
    | {"answer_schema": None, "background": False},
    "Decision": {"by_service": False},
    "Head": {"tenant": None, "claims": {}, "keyed": None, "name": None, "archived": False}
    | {"background": [], "has_news": False, "broke_off": False},
    "JournalLine": {"update": None, "is_listed": False},
    "Retry": {"tenant": None},
    "Call": {"toolset": None, "attempt": None, "sensitive": [], "structured": None}
    | {"progress": None, "predicts": {}, "background": False, "joined": None}
    | {"under": None, "agents": [], "postponed_until": None},
    "Turn": {"under": None, "reports": [], "follows_a_break": False},
    "IndexRecord": {"agent": None, "kept_in": None, "discreet_text": None},
    "Lease": {"format": 1, "last_chance": False, "blocked_since": None},
} | {
    f"{family}{phase}": {"subagentRunId": None}
    for family, phases in [
        ("Text", "Start Content End"),
        ("Reasoning", "Start MessageStart Content MessageEnd End"),
        ("Call", "Start Args End Result"),
    ]
    for phase in phases.split()
}
"""The fields that were added since format 1, with their defaults."""

NEW_STRUCTS = {
    "ActivitySnapshot": {"messageId": ..., "activityType": ..., "content": ...}
    | {"subagentRunId": None},
    "Approvers": {"roles": [], "users": [], "self_approval": True, "quorum": 1},
    "Custom": {"name": ..., "value": ...},
    "Edited": {"by": ..., "revision": ..., "proposed": ...},
    "Keyed": {"digest": ..., "operator_role": ...},
    "SubagentError": {"subagentRunId": ..., "message": ..., "code": ...},
    "SubagentFinished": {"subagentRunId": ..., "outcome": ...},
    "SubagentStarted": {"subagentRunId": ..., "name": ..., "parentToolCallId": ...}
    | {"parentSubagentRunId": None},
    "Timers": {"remind_at": None, "escalate_at": None, "escalate_to": []},
    "Vote": {"by": ..., "roles": [], "rules": [0], "at": None, "context": None},
}
"""The same for the structs that were added. `...` marks a required field."""

NEW_EVENTS = {"ActivitySnapshot": "ACTIVITY_SNAPSHOT", "Custom": "CUSTOM"} | {
    f"Subagent{phase}": f"SUBAGENT_{phase.upper()}" for phase in ("Started", "Finished", "Error")
}

REQUIRED = {
    ApprovalRecord: "id kind status threadId toolCallId toolName args digest description "
    "parameters decisions approverRoles approverUsers selfApproval canRemember remember "
    "requestedBy requestedAt",
    Outcome: "status",
    ThreadSummary: "threadId agent owner status title createdAt updatedAt",
    AuditEntry: "id type at threadId toolCallId toolName detail",
}


def pinned():
    saved = json.loads((STORED / "format_1_fields.json").read_text())
    structs = {RENAMED.get(name, name): struct for name, struct in saved.items()}
    for name, added in NEW_STRUCTS.items():
        stored = {
            k: "required" if value is ... else {"default": value} for k, value in added.items()
        }
        options = {"tag_field": None, "tag": None, "array_like": False, "omit_defaults": True}
        tag = {"tag_field": "type", "tag": NEW_EVENTS[name]} if name in NEW_EVENTS else {}
        structs[name] = options | tag | {"fields": stored}
    for name, added in ADDED.items():
        assert structs[name]["fields"].keys().isdisjoint(added)
        structs[name]["fields"] |= {field: {"default": value} for field, value in added.items()}
    # In format 1 it had no default to omit.
    structs["IndexRecord"]["omit_defaults"] = True
    return structs


def structs_in(kind):
    if isinstance(kind, type) and issubclass(kind, Struct):
        yield kind
        for field in fields(kind):
            yield from structs_in(field.type)
    for argument in get_args(kind):
        yield from structs_in(argument)


def stored_form(field):
    if field.required:
        return "required"
    default = field.default if field.default_factory is NODEFAULT else field.default_factory()
    if isinstance(default, Raw):
        return {"default": json.loads(bytes(default) or b"null")}
    return {"default": msgspec.to_builtins(default)}


PINNED = pinned()
STRUCTS = set(structs_in(Head | Part | Logged | IndexRecord | JournalLine | Progress))


def test_no_struct_has_come_or_gone():
    assert sorted(kind.__name__ for kind in STRUCTS) == sorted(PINNED)


@pytest.mark.parametrize("name", PINNED)
def test_a_struct_is_stored_as_it_was(name):
    [kind] = [kind for kind in STRUCTS if kind.__name__ == name]
    options = ("tag_field", "tag", "array_like", "omit_defaults")
    found = {option: getattr(kind.__struct_config__, option) for option in options}
    found["fields"] = {field.encode_name: stored_form(field) for field in fields(kind)}
    # As text, in which 0 is not false. The order of the fields counts only in an array.
    style = {"indent": 1, "sort_keys": not found["array_like"]}
    assert json.dumps(found, **style) == json.dumps(PINNED[name], **style)


@pytest.mark.parametrize("model", REQUIRED)
def test_a_stored_record_needs_no_field_that_older_ones_lack(model):
    assert sorted(model.model_json_schema()["required"]) == sorted(REQUIRED[model].split())
