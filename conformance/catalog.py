"""The register of scenarios."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from .scene import Scene
from .tab import Dialect

Play = Callable[[Scene], Awaitable[None]]


class Source(StrEnum):
    SPEC = "spec"
    """AG-UI 1.0 says so."""
    CONVENTION = "convention"
    """The protocol's guides, its clients or model providers expect it."""
    SAFETY = "safety"
    """Beyond the spec: without it an approval cannot be trusted or a chat gets stuck."""


@dataclass(frozen=True)
class Scenario:
    name: str
    group: str
    rule: str
    source: Source
    dialects: tuple[Dialect, ...]
    workers: int
    """How many of the target's processes it needs under its control. The third is older."""
    alone: bool
    """Whether it stops or floods the target, so that no other scenario may run beside it."""
    play: Play


REGISTER: list[Scenario] = []


def scenario(
    source: Source, *, only: Dialect | None = None, workers: int = 0, heavy: bool = False
) -> Callable[[Play], Play]:
    """Register a function as a scenario. Its docstring is the rule, its module the group."""

    def register(play: Play) -> Play:
        name, group = play.__name__.replace("_", "-"), play.__module__.rpartition(".")[2]
        rule = " ".join((play.__doc__ or "").split())
        dialects = (only,) if only else tuple(Dialect)
        alone = heavy or workers > 0
        REGISTER.append(Scenario(name, group, rule, source, dialects, workers, alone, play))
        return play

    return register
