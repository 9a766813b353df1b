"""What this worker knows of its store's failures."""

import math
import time

from agui_hitl.core.errors import StoreError
from agui_hitl.telemetry import logger

_LOG_EVERY_SECONDS = 30.0


class Outage:
    def __init__(self) -> None:
        self.refuses_writes = False
        """The last commit failed. A Redis that is full, or a replica, still answers reads."""
        self._logged_at = -math.inf

    def failed(self, error: StoreError, writing: bool = False) -> None:
        self.refuses_writes |= writing
        if time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            logger.warning("The store is failing. %s", error)

    def wrote(self) -> None:
        if self._logged_at > -math.inf:
            logger.warning("The store takes writes again.")
        self.refuses_writes, self._logged_at = False, -math.inf
