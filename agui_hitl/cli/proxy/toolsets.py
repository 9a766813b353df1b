"""Making a toolset of each server behind the proxy, under the rules that apply to it."""

import logging
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from agui_hitl.approvals.rules import Approval
from agui_hitl.cli.proxy.files import Upstream
from agui_hitl.cli.proxy.rules import Names, Rules
from agui_hitl.core.values import derived_id, well_formed
from agui_hitl.mcp import MCPTools
from agui_hitl.mcp.selection import Selection

logger = logging.getLogger(__name__)


class _Rulebook:
    """The rules, and the tools of all servers, since a rule may be meant for any of them."""

    def __init__(self, rules: Rules, servers: Collection[str]) -> None:
        rules.check(servers)
        self.rules = rules
        self._servers = set(servers)
        self._listed: dict[str, list[Names]] = {}
        self._logged: set[str] = set()

    def note_tools(self, server: str, tools: list[Names]) -> None:
        self._listed[server] = tools
        known = [tool for listed in self._listed.values() for tool in listed]
        for pattern in self.rules.unused(known, self._servers - self._listed.keys()):
            if pattern not in self._logged:
                self._logged.add(pattern)
                logger.warning("The rule %r matches no tool.", pattern)


class _RuledSelection(Selection):
    def __init__(self, upstream: Upstream, prefix: str, book: _Rulebook) -> None:
        super().__init__(prefix, upstream.only, approval=True)
        self._upstream, self._book = upstream, book
        # Switching another server on or off changes the prefix, and must not switch a rule off.
        self._namings = [Selection(each, None, True) for each in ("", _prefix(upstream.name))]

    def includes(self, name: str) -> bool:
        is_off = any(fnmatchcase(name, each) for each in self._upstream.switched_off)
        is_on = super().includes(name) and not is_off
        return is_on and self._book.rules.action(self._names(name)) != "deny"

    def approval(self, name: str) -> Approval:
        return Approval(when=self._book.rules.action(self._names(name)) != "allow")

    def unmatched(self, listed: Collection[str]) -> list[str]:
        self._book.note_tools(self._upstream.name, list(map(self._names, listed)))
        return super().unmatched(listed)

    def _names(self, name: str) -> Names:
        return Names(self._upstream.name, name, [e.offered_name(name) for e in self._namings])


class _Ruled(MCPTools):
    def __init__(self, upstream: Upstream, prefix: str, book: _Rulebook, timeout: float) -> None:
        super().__init__(**upstream.connection, prefix=prefix, timeout=timeout)
        self._selection = _RuledSelection(upstream, prefix, book)
        self._label = repr(upstream.name)


def toolsets_for(upstreams: Sequence[Upstream], rules: Rules, timeout: float) -> list[MCPTools]:
    """A lone server's tools keep their names. Those of several begin with their server's."""
    book = _Rulebook(rules, [each.name for each in upstreams])
    toolsets: list[MCPTools] = []
    for upstream in upstreams:
        prefix = _prefix(upstream.name) if len(upstreams) > 1 else ""
        try:
            toolsets.append(_Ruled(upstream, prefix, book, timeout))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Server {upstream.name!r}: {error}") from None
    return toolsets


def _prefix(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:24]
    return f"{plain}_" if plain == name else f"{plain}_{derived_id(well_formed(name))[:4]}_"
