"""Making a toolset of each server behind the proxy, under the rules that apply to it."""

import re
from collections.abc import Sequence
from typing import Any

from agui_hitl.approvals.rules import Approval
from agui_hitl.cli.proxy.files import Rules, Upstream
from agui_hitl.core.values import derived_id, well_formed
from agui_hitl.mcp import MCPTools
from agui_hitl.tools import RunContext, Tool

_DENIED = Approval()
"""Marks the tools to leave out. Rules go by a server's own names, which MCPTools may change."""


class _Ruled(MCPTools):
    async def list_tools(self, context: RunContext) -> list[Tool[..., Any]]:
        return [tool for tool in await super().list_tools(context) if tool.approval is not _DENIED]


def toolsets_for(upstreams: Sequence[Upstream], rules: Rules, timeout: float) -> list[MCPTools]:
    """A lone server's tools keep their names. Those of several begin with their server's."""
    rules.check_servers([each.name for each in upstreams])
    toolsets: list[MCPTools] = []
    for upstream in upstreams:
        own, approval = rules.of(upstream.name), dict[str, bool | Approval]()
        for patterns, rule in ((own.deny, _DENIED), (own.ask, Approval()), (own.allow, False)):
            approval |= {pattern: rule for pattern in patterns if pattern not in approval}
        prefix = _prefix(upstream.name) if len(upstreams) > 1 else ""
        try:
            toolsets.append(
                _Ruled(**upstream.connection, prefix=prefix, approval=approval, timeout=timeout)
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"Server {upstream.name!r}: {error}") from None
    return toolsets


def _prefix(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:24]
    return f"{plain}_" if plain == name else f"{plain}_{derived_id(well_formed(name))[:4]}_"
