"""A service's settings, checked."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from agui_hitl.agent import Agent
from agui_hitl.agui.request import Pause
from agui_hitl.core.limits import Limits
from agui_hitl.operations.routing import Router
from agui_hitl.storage.repository import Repository
from agui_hitl.stores import open_store

Job = Callable[[Repository], Awaitable[Callable[[], Awaitable[None]]]]
"""Prepares before the first request, and gives what then runs beside the worker until it stops."""


@dataclass(kw_only=True)
class Settings:
    agents: Mapping[str, Agent]
    store: str | None
    pause: Pause
    auth: Callable[..., Any] | None
    cors: Sequence[str]
    route: Router | None
    limits: Limits
    lease: float
    retention: float | None
    operator_role: str
    jobs: Sequence[Job] = ()

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        open_store(self.store)
        if self.pause not in get_args(Pause):
            raise ValueError(f"pause is one of {', '.join(get_args(Pause))}, not {self.pause!r}.")
        if isinstance(self.cors, str):
            raise TypeError("cors takes a list of origins, not one string.")
        for seconds in (self.lease, 1 if self.retention is None else self.retention):
            if not (isinstance(seconds, int | float) and seconds > 0):
                raise ValueError(f"lease and retention take seconds above zero, not {seconds!r}.")
