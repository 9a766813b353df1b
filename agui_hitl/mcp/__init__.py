"""Tools from MCP servers, behind the gate. This needs the extra `mcp`."""

from importlib.util import find_spec

if find_spec("mcp") is None or find_spec("mcp_types") is None:
    raise ImportError("MCP needs the extra `mcp`. Install it with: pip install 'agui-hitl[mcp]'")

from agui_hitl.mcp.toolset import MCPTools

__all__ = ["MCPTools"]
