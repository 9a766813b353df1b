"""Storing the state that a tool gives, without losing what an overlapping tool has changed."""

from collections.abc import Sequence
from typing import Any

from agui_hitl.core import jsontext, predictions, steps
from agui_hitl.core.calls import Call
from agui_hitl.core.limits import Limits, Room
from agui_hitl.core.merging import Merge
from agui_hitl.core.thread import Thread


class SharedState:
    """The state that the calls of one batch start from, and what each has made of its copy.

    The stored state is always the start with those changes in the model's order. So it does not
    depend on which tool is faster, and storing a change again has no effect.
    """

    def __init__(self, thread: Thread, calls: Sequence[Call], limits: Limits) -> None:
        self.start: dict[str, Any] = (
            thread.state.value if isinstance(thread.state.value, dict) else {}
        )
        self.has_clashed = False
        self._predicted = {call.id: tuple(call.predicts) for call in calls}
        """The keys that each call predicts, in the model's order."""
        self._limits = limits
        self._token = steps.lease_of(thread).token
        self._copies: dict[str, Any] = {}

    def store(self, thread: Thread, call: Call, state: Any) -> str | None:
        """Store a call's copy of the state, or say why that cannot be done."""
        copies, merge = self._copies | {call.id: state}, Merge()
        if len(self._predicted) > 1:
            if not (thread.head.lease and thread.head.lease.token == self._token):
                # That worker may have run a neighbour again, whose change is not known here.
                return "another worker had taken over"
            state = self._merged(copies, merge)
        is_new = not jsontext.same(state, thread.state.value)
        if is_new and not Room(thread, self._limits).takes_state(state):
            return "it is too large"
        self._copies, self.has_clashed = copies, merge.has_clashed
        thread.set_state(state, call.message_id)
        return None

    def _merged(self, copies: dict[str, Any], merge: Merge) -> Any:
        state = self.start
        for call_id, predicted in self._predicted.items():
            copy = copies.get(call_id, self.start)
            state = merge.of(self.start, state, copy)
            # A predicted key is to hold the call's argument, and not a blend of two.
            for key in predictions.changed_keys(self.start, copy, predicted):
                if isinstance(copy, dict) and key in copy:
                    state = state | {key: copy[key]}
        return state
