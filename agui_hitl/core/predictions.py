"""Predicted state: a call's argument, shown in the shared state before its tool has run.

A prediction is never stored as state. It is laid over the state for as long as its call is open,
so whatever ends the call without a result also takes the prediction back.
"""

from collections.abc import Collection
from typing import Any

from agui_hitl.core.calls import Call
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread


def of_call(call: Call) -> Json:
    args = call.args if call.predicts else {}
    return {key: args[name] for key, name in call.predicts.items() if name in args}


def shown_state(thread: Thread) -> Any:
    """The state that clients are sent."""
    state = thread.state.value
    for call in thread.open_calls:
        if predicted := of_call(call):
            state = _as_object(state) | predicted
    return state


def without(sent: Any, keys: Collection[str], stored: Any) -> Any:
    """A client's state, with the stored values in the place of those that it may have predicted."""
    if not keys or not isinstance(sent, dict):
        return sent
    kept = {key: value for key, value in sent.items() if key not in keys}
    return kept | {key: value for key, value in _as_object(stored).items() if key in keys}


def _as_object(state: Any) -> Json:
    return state if isinstance(state, dict) else {}
