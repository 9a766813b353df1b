"""Storing the state that a tool gives, without losing what an overlapping tool has changed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agui_hitl.core import jsontext, merging, steps
from agui_hitl.core.calls import Call
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Limits, Room
from agui_hitl.core.thread import Thread


class ToolState(NamedTuple):
    """A tool's copy of the state, as JSON data."""

    value: Any
    replaced: frozenset[str] = frozenset()
    """The keys whose values are not to be combined with a neighbour's."""
    defaults: Json | None = None
    """What it began keys with. None means that the tool has put a new state in the copy's place."""


class SharedState:
    """The state that the calls of one batch start from, and what each has made of its copy.

    The stored state is always the start with those changes in the model's order. So it does not
    depend on which tool is faster, and storing a change again has no effect.
    """

    def __init__(self, thread: Thread, calls: Sequence[Call], limits: Limits) -> None:
        self.start: Json = thread.state.value if isinstance(thread.state.value, dict) else {}
        self.is_shared = len(calls) > 1
        self.has_clashed = False
        self._limits = limits
        self._token = steps.lease_of(thread).token
        self._changes = {call.id: merging.Changes({}, {}) for call in calls}
        self._copies: dict[str, ToolState] = {}

    def store(self, thread: Thread, call: Call, copy: ToolState) -> str | None:
        """Store a call's copy of the state, or say why that cannot be done."""
        state, changes, has_clashed = copy.value, self._changes, False
        if self.is_shared:
            if not (thread.head.lease and thread.head.lease.token == self._token):
                # That worker may have run a neighbour again, whose change is not known here.
                return "another worker had taken over"
            if not isinstance(state, dict):
                return "it is not an object"
            if copy is not self._copies.get(call.id):
                changes = changes | {call.id: merging.changes(self.start, *copy)}
            state, has_clashed = merging.merge(self.start, changes.values())
        is_new = not jsontext.same(state, thread.state.value)
        if is_new and not Room(thread, self._limits).takes_state(state):
            return "it is too large"
        self._changes, self._copies[call.id], self.has_clashed = changes, copy, has_clashed
        thread.set_state(state, call.message_id)
        return None
