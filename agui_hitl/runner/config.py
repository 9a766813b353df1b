"""What a worker runs threads with."""

from collections.abc import Mapping
from dataclasses import dataclass

from agui_hitl.agent import Agent
from agui_hitl.core.limits import Limits
from agui_hitl.runner.deps import DepsFactory


@dataclass(frozen=True, slots=True)
class WorkerConfig:
    agents: Mapping[str, Agent]
    limits: Limits
    lease_seconds: float
    deps: DepsFactory | None = None
    operator_role: str = "operator"
