"""The job that counts the waiting approvals for the metrics."""

import time

from agui_hitl import telemetry
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker

_REST_FACTOR = 50
"""The job rests this many times as long as a count took, so that a backlog costs little."""
_LONGEST_REST = 30.0


class WaitingGauge(Job):
    """Reads the count from the store, so that every worker knows it, also after a restart.

    A gauge's own callback cannot do that, because it may be called on the event loop.
    """

    name = "gauge"

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._shortest_rest = self.pause

    async def step(self) -> bool:
        if telemetry.has_metrics():
            storage, started = self.worker.storage, time.monotonic()
            waiting = None  # While the store fails, no figure is better than a stale one.
            try:
                waiting = telemetry.Waiting(storage.location, *await storage.indexes.waiting())
            finally:
                telemetry.set_waiting(self, waiting)
            rest = _REST_FACTOR * (time.monotonic() - started)
            self.pause = max(self._shortest_rest, min(rest, _LONGEST_REST))
        return False

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            telemetry.set_waiting(self, None)
