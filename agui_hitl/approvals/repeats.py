"""Telling whether a new call repeats an earlier one that was declined, or that has started."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any

from agui_hitl.core import steps
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.thread import Thread

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")
_REMOVED = "a call that already ran and was then removed from the chat"
_RAN = "a call that already ran"
_UNKNOWN = "a call that already started, and whose outcome is unknown"


class EarlierCalls:
    """A thread's earlier calls, read once for all the calls of a new turn."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._hidden: dict[str, _HiddenCalls] = {}

    def was_just_declined(self, call: Call) -> bool:
        """Whether the same call was rejected, or left to expire, since the user last spoke."""
        return bool(self._declined) and call.digest in self._declined

    def warning(self, call: Call) -> str | None:
        """Warn if the call may repeat one that has started, and whose result the model lacks."""
        if call.name not in self._hidden:
            self._hidden[call.name] = _HiddenCalls(self._thread, call.name)
        return self._hidden[call.name].warning(call)

    @cached_property
    def _declined(self) -> set[str]:
        calls = (call for turn in steps.turns_since_user(self._thread) for call in turn.calls)
        return {c.digest for c in calls if c.approval and c.status in ("rejected", "expired")}


class _HiddenCalls:
    """One tool's calls that have started, and were cut from the transcript or ended unknown."""

    def __init__(self, thread: Thread, tool: str) -> None:
        self._by_arguments: defaultdict[frozenset[str], dict[str, str]] = defaultdict(dict)
        """What kind of call each was, by the names of its arguments and then by their values."""
        self._for_this_message: str | None = None
        self._removed = _RAN if thread.head.keyed else _REMOVED
        is_this_message = True
        for part in reversed(thread.parts):
            if isinstance(part, Message) and part.role == "user" and not part.cut:
                is_this_message = False
            elif isinstance(part, Turn):
                for call in part.calls:
                    is_hidden = part.cut or call.status == "unknown"
                    if is_hidden and call.name == tool and _has_started(call):
                        self._add(call, is_this_message)

    def warning(self, call: Call) -> str | None:
        args = call.args if self._by_arguments else {}
        for names, kinds in self._by_arguments.items():
            # Only the earlier call's arguments count, since a deploy may have added others.
            if kind := kinds.get(_fingerprint({n: args[n] for n in names if n in args})):
                return f"This repeats {kind}. Approving it runs the tool again."
        # A model that answers the same message again may word the same call differently.
        if self._for_this_message:
            return f"This may repeat {self._for_this_message}. That one had other arguments."
        return None

    def _add(self, call: Call, is_this_message: bool) -> None:
        kind = _UNKNOWN if call.status == "unknown" else self._removed
        # A model that is asked again proposes what it first did, whatever a person made of that.
        proposed = call.decision.original_args if call.decision else None
        for args in (call.args, proposed) if proposed else (call.args,):
            self._by_arguments[frozenset(args)][_fingerprint(args)] = kind
        if is_this_message:
            self._for_this_message = kind


def _has_started(call: Call) -> bool:
    # A call whose arguments were refused also ends as failed, but has no schema hash.
    ran = call.kind == "server" and call.status in ("done", "failed") and bool(call.schema_hash)
    return ran or (call.status == "unknown" and call.approval is not None)


def _fingerprint(value: Any) -> str:
    """Hide what differs between equal arguments: a Decimal's last zeros, and a set's order."""
    if isinstance(value, dict):
        members = sorted(f"{key!r}:{_fingerprint(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(sorted(map(_fingerprint, value))) + "]"
    if isinstance(value, str) and _FRACTION.fullmatch(value):
        return repr(value.rstrip("0").removesuffix("."))
    return repr(value)
