"""A service's settings, checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from agui_hitl.agent import Agent
from agui_hitl.agui.request import Pause
from agui_hitl.core.limits import Limits
from agui_hitl.operations.agents import Router
from agui_hitl.runner.jobs import Job
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import MemoryStore, Store, open_store


@dataclass(kw_only=True)
class Settings:
    """The arguments of `Service`, which has their meanings. Durations are in seconds here."""

    agents: Mapping[str, Agent]
    store: Store | str | None
    pause: Pause
    auth: Callable[..., Any] | None
    cors: Sequence[str]
    route: Router | None
    limits: Limits
    lease: float
    retention: float | None
    operator_role: str
    jobs: Sequence[Callable[[Worker], Job]] = ()
    """Make the background jobs that a worker has beside its own."""

    def __post_init__(self) -> None:
        self._check()

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.store, MemoryStore)

    def override(self, **settings: Any) -> None:
        """Replace the settings whose value is not None, before the service starts."""
        vars(self).update({name: value for name, value in settings.items() if value is not None})
        self._check()

    def _check(self) -> None:
        store = open_store(self.store)
        if isinstance(store, MemoryStore):
            self.store = store  # It holds the data, so each start must get the same one.
        if self.pause not in get_args(Pause):
            raise ValueError(f"pause is one of {', '.join(get_args(Pause))}, not {self.pause!r}.")
        if isinstance(self.cors, str):
            raise TypeError("cors takes a list of origins, not one string.")
        for seconds in (self.lease, 1 if self.retention is None else self.retention):
            if not (isinstance(seconds, int | float) and seconds > 0):
                raise ValueError(f"lease and retention take seconds above zero, not {seconds!r}.")
