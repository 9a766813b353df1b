"""The proxy's rules: which tools run at once, which ask, and which are hidden."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct


@dataclass(frozen=True, slots=True)
class Names:
    """What one tool is called."""

    server: str
    own: str
    offered: Collection[str]
    """What the client sees, both when its server is the only one and when it is not."""


class Rules(Struct, forbid_unknown_fields=True):
    """Patterns of tool names. `server/pattern` applies to one server, and `pattern` to all."""

    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []

    def __add__(self, other: "Rules") -> "Rules":
        return Rules(self.allow + other.allow, self.ask + other.ask, self.deny + other.deny)

    def check(self, servers: Collection[str]) -> None:
        """A misspelt server's name, or a shell's unset variable, would switch a denial off."""
        for pattern in (*self.deny, *self.ask):
            if not pattern or pattern.endswith("/"):
                raise ValueError(f"The rule {pattern!r} names no tool. For all, end it with *.")
            if not any(_for_server(pattern, server) for server in servers):
                raise ValueError(f"The rule {pattern!r} names none of: {', '.join(servers)}.")

    def action(self, tool: Names) -> Literal["allow", "ask", "deny"]:
        if any(_restricts(pattern, tool) for pattern in self.deny):
            return "deny"
        if any(_restricts(pattern, tool) for pattern in self.ask):
            return "ask"
        return "allow" if any(_allows(pattern, tool) for pattern in self.allow) else "ask"

    def unused(self, tools: Collection[Names], unlisted: Collection[str]) -> Iterator[str]:
        """Find the patterns that match no tool, and cannot be meant for an unlisted server."""
        for patterns, matches in ((self.deny + self.ask, _restricts), (self.allow, _allows)):
            for pattern in patterns:
                is_open = any(_for_server(pattern, server) for server in unlisted)
                if not is_open and not any(matches(pattern, tool) for tool in tools):
                    yield pattern


def _allows(pattern: str, tool: Names) -> bool:
    """Not by the offered name, or `read_*` would allow all of a server named `read_write`."""
    return any(fnmatchcase(tool.own, each) for each in _for_server(pattern, tool.server))


def _restricts(pattern: str, tool: Names) -> bool:
    """People copy names from their client and the inbox, and such a rule must hold too."""
    patterns = _for_server(pattern, tool.server)
    return any(fnmatchcase(name, each) for each in patterns for name in (tool.own, *tool.offered))


def _for_server(pattern: str, server: str) -> list[str]:
    """What a pattern says of one server's tools. Either name may have slashes of its own."""
    if "/" not in pattern:
        return [pattern]
    slashes = (at for at, character in enumerate(pattern) if character == "/")
    return [pattern[at + 1 :] for at in slashes if fnmatchcase(server, pattern[:at])]
