"""What a user declares about a tool."""

from agui_hitl.approvals.rules import Approval
from agui_hitl.tools.context import ToolContext
from agui_hitl.tools.tool import Tool, ask_user, tool

__all__ = ["Approval", "Tool", "ToolContext", "ask_user", "tool"]
