"""What a tool says while it runs: its progress, and the state that it publishes.

Only the latest of each is kept, and they are passed on at a pace that a page and a store can bear.
So a tool can report as often as it likes.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agui_hitl import telemetry
from agui_hitl.core import events, jsontext, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.events import Event
from agui_hitl.core.limits import Limits, Room
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import as_text, shorten
from agui_hitl.runner.shared_state import SharedState, ToolState
from agui_hitl.tools.results import as_json

_PROGRESS_CHARS = 10_000
_PROGRESS_LEVELS = 16
_BURST = 5
_BURST_SECONDS = 0.25


class ToolProgress:
    """What one attempt at a call has said. The tool may say it from any thread.

    Args:
        show: Sends an event to the client that started the run, without storing it.
        flush: Asks for a commit now.
    """

    def __init__(
        self,
        call: Call,
        shared: SharedState,
        limits: Limits,
        show: Callable[[Event], None],
        flush: Callable[[], None],
    ) -> None:
        self.count = 0
        """How many reports have been taken, by which a batch tells whether it has stored all."""
        self.state: ToolState | None = None
        """The latest published state, if there is one."""
        self._call = call
        self._shared = shared
        self._limits = limits
        self._progress: Any = None
        self._show = _Paced(lambda: show(self._event()))
        self._flush = _Paced(flush)
        self._loop = asyncio.get_running_loop()
        self._is_closed = False

    def on_progress(self, value: Any) -> None:
        self._hand_over(self._take_progress, _as_progress(value))

    def on_state(self, state: Any) -> None:
        # A state that cannot be kept is reported when the tool returns.
        with suppress(InvalidInput):
            self._hand_over(self._take_state, tool_state(state, self._limits))

    def close(self) -> None:
        """Ignore what a tool says after its timeout, or through a task that it has left behind."""
        self._is_closed = True
        self._show.cancel()
        self._flush.cancel()

    def store(self, thread: Thread) -> None:
        call = thread.find_call(self._call.id)
        if not (self.count and call and call.status == "running"):
            return
        is_new = self._progress is not None and not jsontext.same(self._progress, call.progress)
        if is_new and Room(thread, self._limits).takes_result(self._progress):
            call.progress = self._progress
            thread.touch_call(call)
            thread.emit(self._event())
        if self.state is None:
            return
        before = thread.state.value
        if problem := self._shared.store(thread, call, self.state):
            message = "The state that %s published was not kept: %s."
            telemetry.log(logging.WARNING, thread, message, call.name, problem)
        # A prediction would hide what was published, and a retry would write over it.
        elif own := predictions.changed_keys(before, thread.state.value, call.predicts):
            call.predicts = {k: name for k, name in call.predicts.items() if k not in own}
            thread.touch_call(call)

    def _event(self) -> Event:
        call = self._call
        return events.attributed(events.progress(call.id, call.name, self._progress), call.under)

    def _hand_over(self, take: Callable[[Any], None], value: Any) -> None:
        with suppress(RuntimeError):  # A sync tool can outlive the event loop.
            self._loop.call_soon_threadsafe(take, value)

    def _take_progress(self, value: Any) -> None:
        if not self._is_closed:
            self._progress, self.count = value, self.count + 1
            self._show()

    def _take_state(self, state: ToolState) -> None:
        if not self._is_closed:
            self.state, self.count = state, self.count + 1
            self._flush()


class _Paced:
    """Does something at once when it is asked to. After a burst, it does so once, after a wait."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._asked = 0
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self) -> None:
        if not self._asked:
            self._timer = asyncio.get_running_loop().call_later(_BURST_SECONDS, self._catch_up)
        self._asked += 1
        if self._asked <= _BURST:
            self._action()

    def cancel(self) -> None:
        # The action refers to its owner, and that cycle would keep the whole thread in memory.
        self._action = lambda: None
        if self._timer:
            self._timer.cancel()

    def _catch_up(self) -> None:
        is_behind, self._asked = self._asked > _BURST, 0
        if is_behind:
            self()


def tool_state(state: Any, limits: Limits) -> ToolState:
    value = plain_state(state, limits)
    if isinstance(state, predictions.WatchedState):
        # In JSON the key 17 is "17".
        replaced = frozenset(plain_state(dict.fromkeys(state.replaced), limits))
        return ToolState(value, replaced, plain_state(state.defaults, limits))
    return ToolState(value)


def plain_state(state: Any, limits: Limits) -> Any:
    """Copy a tool's state as JSON data, or raise InvalidInput."""
    # A request holds the state one level down.
    return jsontext.loads(as_json(state), "The state", limits.depth - 1)


def _as_progress(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return shorten(as_text(value or ""), _PROGRESS_CHARS)
    if len(text := as_json(value)) <= _PROGRESS_CHARS:
        with suppress(InvalidInput):
            return jsontext.loads(text, "The progress", _PROGRESS_LEVELS)
    return shorten(text, _PROGRESS_CHARS)
