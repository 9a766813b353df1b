"""The user's list of known failures, which do not fail a run."""

import re
from collections.abc import Sequence

from .report import printable
from .runner import Result, Verdict
from .scenarios import SCENARIOS
from .tab import Dialect

ENTRY = re.compile(r"(?:\w+/)?([\w-]+)\s*(?:\[(\w+)\])?")

Known = dict[tuple[str, Dialect], str]
"""The comment on each known failure, by its scenario and dialect."""


def read(text: str) -> Known:
    """Each line is `scenario` or `scenario [dialect]`, and `#` starts a comment."""
    dialects = {scenario.name: scenario.dialects for scenario in SCENARIOS}
    known: Known = {}
    for number, line in enumerate(text.splitlines(), 1):
        entry, _, comment = map(str.strip, line.partition("#"))
        if not entry:
            continue
        found = ENTRY.fullmatch(entry)
        if not found or found[1] not in dialects:
            raise ValueError(f"line {number}: {entry!r} is no scenario. Try --list.")
        name, dialect = found.groups()
        if dialect and dialect not in dialects[name]:
            choices = " and ".join(dialects[name])
            raise ValueError(f"line {number}: {name} runs in {choices}, not in {dialect}.")
        known |= {(name, each): comment for each in dialects[name] if dialect in (None, each)}
    return known


def write(results: Sequence[Result], earlier: Known) -> str:
    """List the failures, and the earlier entries that these results say nothing about."""
    known = dict(earlier)
    for result in results:
        key = result.scenario.name, result.dialect
        if result.verdict is Verdict.FAIL:
            known[key] = printable(result.reason)[:200]
        elif result.verdict is Verdict.PASS:
            known.pop(key, None)
    return "".join(
        f"{name} [{dialect}]  # {comment}".removesuffix("  # ") + "\n"
        for (name, dialect), comment in known.items()
    )
