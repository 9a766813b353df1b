"""Tools: what they are, how their arguments are validated, and what they may know of a run."""

from agui_hitl.tools.context import RunContext, ToolContext
from agui_hitl.tools.output import ToolOutput
from agui_hitl.tools.questions import ask_user
from agui_hitl.tools.tool import Tool, Toolset, tool

__all__ = ["RunContext", "Tool", "ToolContext", "ToolOutput", "Toolset", "ask_user", "tool"]
