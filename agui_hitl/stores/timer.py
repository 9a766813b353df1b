"""A time limit that leaves out the time during which the event loop stalls."""

import asyncio
from collections.abc import Callable

_SLICES = 16


class LoopTimer:
    """Counts down in slices, each started when the last has ended, so a stall uses up only one.

    It starts when it is made, and calls `on_expiry` at the end unless it is cancelled. Until the
    first slice ends, it costs one timer of the loop, as an ordinary timeout does.
    """

    def __init__(self, seconds: float, on_expiry: Callable[[], object] = lambda: None) -> None:
        self._slice = seconds / _SLICES
        self._slices_left = _SLICES
        self._on_expiry = on_expiry
        self._loop = asyncio.get_running_loop()
        self._handle = self._loop.call_later(self._slice, self._end_slice)

    @property
    def remaining(self) -> float:
        """The seconds that are left, rounded up to a whole slice."""
        return self._slices_left * self._slice

    def cancel(self) -> None:
        self._handle.cancel()

    def _end_slice(self) -> None:
        self._slices_left -= 1
        if self._slices_left:
            self._handle = self._loop.call_later(self._slice, self._end_slice)
        else:
            self._on_expiry()
