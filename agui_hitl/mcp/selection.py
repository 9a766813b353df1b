"""Which of a server's tools are offered, under which names, with which rules, and which overlap."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from agui_hitl.approvals.rules import Approval, Predicate, names
from agui_hitl.core.values import CONFIRM_TOOL, NAME, derived_id, well_formed

Rule = bool | Predicate | Approval

_PREFIX = re.compile(r"[A-Za-z0-9_-]{0,32}")
_REFUSED = re.compile(r"[^A-Za-z0-9_-]")


class Selection:
    """Patterns are matched against the server's own names, without the prefix."""

    def __init__(
        self,
        prefix: str,
        include: Collection[str] | None,
        approval: Rule | Mapping[str, Rule],
        parallel: bool | Collection[str] = False,
    ) -> None:
        if not _PREFIX.fullmatch(prefix):
            raise ValueError(f"prefix takes up to 32 letters, digits, _ and -, not {prefix!r}.")
        if isinstance(include, str):
            raise TypeError("include takes a list of patterns, not one string.")
        rules = approval if isinstance(approval, Mapping) else {"*": approval}
        self.prefix = prefix
        self.include = ("*",) if include is None else tuple(include)
        self._rules = {
            pattern: rule if isinstance(rule, Approval) else Approval(when=rule)
            for pattern, rule in rules.items()
        }
        if not all(isinstance(pattern, str) for pattern in (*self.include, *self._rules)):
            raise TypeError("The patterns of include and approval are strings, such as read_*.")
        if isinstance(parallel, bool):
            parallel = ["*"] if parallel else []
        self._parallel = names("parallel", parallel)

    def includes(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.include)

    def is_parallel(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._parallel)

    def approval(self, name: str) -> Approval:
        """The rule of the first pattern that matches. A tool that none matches is gated."""
        matching = (rule for pattern, rule in self._rules.items() if fnmatchcase(name, pattern))
        return next(matching, Approval())

    def offered_name(self, name: str) -> str:
        """A name that every provider takes.

        It depends on no other tool, so that a waiting call cannot come to mean a newer one.
        """
        whole = self.prefix + name
        if NAME.fullmatch(whole) and whole != CONFIRM_TOOL:
            return whole
        return f"{_REFUSED.sub('_', whole)[:55]}_{derived_id(well_formed(name))[:8]}"

    def unmatched(self, listed: Collection[str]) -> list[str]:
        """Find the patterns that match no tool, as a misspelt one does."""
        patterns = dict.fromkeys([*self.include, *self._rules, *self._parallel])
        return [p for p in patterns if p != "*" and not any(fnmatchcase(n, p) for n in listed)]
