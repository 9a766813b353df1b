"""Human approval in front of an agent's tools, as an AG-UI endpoint."""

from agui_hitl.agent import Agent
from agui_hitl.approvals.rules import Approval
from agui_hitl.approvals.schemas import ApprovalEvent
from agui_hitl.core.errors import Error
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import Caller
from agui_hitl.models import Model, OpenAIModel
from agui_hitl.notify import Webhook
from agui_hitl.operations.agents import ModelRouter
from agui_hitl.service import Service
from agui_hitl.tools import RunContext, Tool, ToolContext, ToolOutput, Toolset, ask_user, tool

__all__ = [
    "Agent",
    "Approval",
    "ApprovalEvent",
    "Caller",
    "Error",
    "Limits",
    "Model",
    "ModelRouter",
    "OpenAIModel",
    "RunContext",
    "Service",
    "Tool",
    "ToolContext",
    "ToolOutput",
    "Toolset",
    "Webhook",
    "ask_user",
    "tool",
]
