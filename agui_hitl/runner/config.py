"""What a worker runs threads with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from agui_hitl.agent import Agent, with_subagents
from agui_hitl.core.limits import Limits
from agui_hitl.runner.deps import DepsFactory


@dataclass(frozen=True)
class WorkerConfig:
    agents: Mapping[str, Agent]
    limits: Limits
    lease_seconds: float
    deps: DepsFactory | None = None
    operator_role: str = "operator"

    @cached_property
    def every_agent(self) -> Mapping[str, Agent]:
        """The agents, and their sub-agents."""
        return with_subagents(self.agents.values())

    def agents_named(self, names: Sequence[str]) -> list[Agent]:
        """Find an agent and those above it. Each has a say, so if one is missing, all are."""
        found = [self.every_agent[name] for name in names if name in self.every_agent]
        return found if len(found) == len(names) else []
