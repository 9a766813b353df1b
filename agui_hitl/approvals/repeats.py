"""Telling whether a new call repeats an earlier one that waits, was declined or has started."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import Call, approval_of, digest_of
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.thread import Thread

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")
_REMOVED = "a call that already ran and was then removed from the chat"
_RAN = "a call that already ran"
_UNKNOWN = "a call that already started, and whose outcome is unknown"


class EarlierCalls:
    """A thread's earlier calls, read once for all the calls of a new turn.

    Args:
        under: The call that the turn's sub-agent works on.
        reports: The calls in the background whose end the turn is to report.
    """

    def __init__(
        self, thread: Thread, under: str | None = None, reports: Collection[str] = ()
    ) -> None:
        self._thread = thread
        self._under = under
        self._reports = reports
        self._hidden: dict[str, _HiddenCalls] = {}
        self._awaited: dict[tuple[str, str | None, str], Call] = {}
        for call in thread.open_among(thread.background):
            # One that is merely held up by a sub-agent's earlier call waits for nobody's yes.
            if call.kind == "server" and (call.approval or call.status == "delegated"):
                self.note_wait(call)
        # A task is still in the foreground while other tasks of the same sub-agent's turn go on.
        for call in thread.cards:
            if approval_of(call).background:
                self.note_wait(call)

    def note_wait(self, call: Call) -> None:
        """Let later calls join one that is in the background, or is about to be."""
        for arguments in filter(None, (call.arguments, call.proposed_arguments)):
            self._awaited[self._key(call, arguments)] = call

    def awaited(self, call: Call) -> Call | None:
        """Find the same call in the background, as it was proposed or as it has been edited."""
        return self._awaited.get(self._key(call, call.arguments)) if self._awaited else None

    def was_just_declined(self, call: Call) -> bool:
        """Whether the same call was rejected, or left to expire, since the user last spoke."""
        return bool(self._declined) and call.digest in self._declined

    def warning(self, call: Call) -> str | None:
        """Warn if the call may repeat one that has started, and whose result the model lacks."""
        if call.name not in self._hidden:
            self._hidden[call.name] = _HiddenCalls(self._thread, call.name, self._under)
        return self._hidden[call.name].warning(call)

    def _key(self, call: Call, arguments: str) -> tuple[str, str | None, str]:
        digest = digest_of(call.name, jsontext.loads_object(arguments) or {})
        return self._thread.agents_of(call)[-1], call.toolset, digest

    @cached_property
    def _declined(self) -> set[str]:
        thread = self._thread
        turns = [*steps.turns_since_user(thread), *thread.subturns.get(self._under or "", ())]
        calls = [call for turn in turns for call in turn.calls]
        if reported := {*self._reports, *(id for turn in turns for id in turn.reports)}:
            calls += [call for call in thread.calls() if call.id in reported]
        calls += [below for call in calls for below in thread.calls_below(call)]
        return {c.digest for c in calls if c.approval and c.status in ("rejected", "expired")}


class _HiddenCalls:
    """One tool's calls that have started, and were cut, ended unknown or are another agent's."""

    def __init__(self, thread: Thread, tool: str, under: str | None) -> None:
        self._by_arguments: defaultdict[frozenset[str], dict[str, str]] = defaultdict(dict)
        """What kind of call each was, by the names of its arguments and then by their values."""
        self._for_this_message: str | None = None
        removed = _RAN if thread.head.keyed else _REMOVED
        is_this_message = True
        for part in reversed(thread.parts):
            if isinstance(part, Message) and part.role == "user" and not part.cut:
                is_this_message = False
            elif isinstance(part, Turn):
                for call in part.calls:
                    if call.name != tool or not call.has_started:
                        continue
                    if call.status == "unknown":
                        self._add(call, _UNKNOWN, is_this_message)
                    elif part.cut:
                        self._add(call, removed, is_this_message)
                    elif part.under != under:
                        self._add(call, _RAN, is_this_message=False)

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

    def _add(self, call: Call, kind: str, is_this_message: bool) -> None:
        # A model that is asked again proposes what it first did, whatever a person made of that.
        proposed = call.decision.original_args if call.decision else None
        for args in (call.args, proposed) if proposed else (call.args,):
            self._by_arguments[frozenset(args)][_fingerprint(args)] = kind
        if is_this_message:
            self._for_this_message = kind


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
