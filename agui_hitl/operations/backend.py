"""All the verbs over one worker: what the routes and `Service` share."""

from agui_hitl.operations.approvals import Approvals
from agui_hitl.operations.audit import Audit
from agui_hitl.operations.lifecycle import Lifecycle
from agui_hitl.operations.runs import Runs
from agui_hitl.operations.settings import Settings
from agui_hitl.operations.threads import Threads


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lifecycle = Lifecycle(settings)
        self.approvals = Approvals(self.lifecycle.ready, settings.operator_role)
        self.audit = Audit(self.lifecycle.ready, settings.operator_role)
        self.threads = Threads(self.lifecycle.ready)

    async def runs(self) -> Runs:
        return Runs(await self.lifecycle.ready(), self.settings.route)
