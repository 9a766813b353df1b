"""Predicted state: a call's argument, shown in the shared state before its tool has run.

A prediction is never stored as state. It is laid over the state for as long as its call is open,
so whatever ends the call without a result also takes the prediction back.
"""

import copy
from collections.abc import Collection, Mapping
from typing import Any, Self

from pydantic_core import from_json

from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread


class WatchedState(dict[str, Any]):
    """A tool's copy of the state. Comparing values would miss a key that is set to what it was."""

    assigned: frozenset[str] = frozenset()
    replaced: frozenset[str] = frozenset()
    """The same, without those that only got their own list or object back, as by `+=`."""

    def __init__(self, state: Json) -> None:
        super().__init__(state)
        self.defaults: Json = {}
        """What `setdefault` has begun keys with, before the tool added anything."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Or else `copy` would fill the new one key by key, and each would count as assigned."""
        return type(self), (dict(self),), vars(self) | {"defaults": dict(self.defaults)}

    def copy(self) -> Self:
        return copy.copy(self)

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self.defaults[key] = copy.deepcopy(default)
        return super().setdefault(key, default)

    def __setitem__(self, key: str, value: Any) -> None:
        self.assigned |= {key}
        if not (isinstance(value, list | dict) and value is self.get(key)):
            self.replaced |= {key}
        super().__setitem__(key, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __ior__(self, other: Any) -> Self:  # type: ignore[override, misc]
        self.update(other)
        return self


def of_call(call: Call) -> Json:
    return _picked(call.predicts, call.args) if call.predicts else {}


def so_far(predicts: Mapping[str, str], arguments: str) -> Json:
    """What arguments that broke off have predicted."""
    try:
        args = from_json(arguments, allow_inf_nan=False, allow_partial="trailing-strings")
    except ValueError:
        return {}
    return _picked(predicts, _as_object(args))


def is_start_of(value: Any, whole: Any) -> bool:
    """Whether a client could have read a value from the first part of another's JSON."""
    if isinstance(value, dict) and isinstance(whole, dict):
        if not value.keys() <= whole.keys():
            return False
        value, whole = list(value.values()), [whole[key] for key in value]
    if isinstance(value, list) and isinstance(whole, list):
        if not 0 < len(value) <= len(whole):
            return not value
        last = len(value) - 1
        return value[:last] == whole[:last] and is_start_of(value[last], whole[last])
    return isinstance(value, str) == isinstance(whole, str) and str(whole).startswith(str(value))


def shown_state(thread: Thread) -> Any:
    """The state that clients are sent."""
    state = thread.state.value
    for call in thread.open_among(thread.foreground):
        if predicted := of_call(call):
            state = _as_object(state) | predicted
    return state


def changed_keys(before: Any, after: Any, keys: Collection[str]) -> set[str]:
    """Those of the keys whose values differ between two states."""
    old, new = _as_object(before), _as_object(after)
    return {key for key in keys if not jsontext.same(old.get(key), new.get(key))}


def without(sent: Any, keys: Collection[str], stored: Any) -> Any:
    """A client's state, with the stored values in the place of those that it may have predicted."""
    if not keys or not isinstance(sent, dict):
        return sent
    kept = {key: value for key, value in sent.items() if key not in keys}
    return kept | {key: value for key, value in _as_object(stored).items() if key in keys}


def _picked(predicts: Mapping[str, str], args: Json) -> Json:
    return {key: args[name] for key, name in predicts.items() if name in args}


def _as_object(state: Any) -> Json:
    return state if isinstance(state, dict) else {}
