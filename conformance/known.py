"""The user's list of known failures, which do not fail a run."""

import re
from collections.abc import Sequence

from .report import printable
from .runner import Result, Verdict
from .scenarios import SCENARIOS
from .tab import Dialect

ENTRY = re.compile(r"(?:\w+/)?([\w-]+)\s*(?:\[(\w+)\])?")

Known = set[tuple[str, Dialect]]


def read(text: str) -> Known:
    """Each line is `scenario` or `scenario [dialect]`, and `#` starts a comment."""
    dialects = {scenario.name: scenario.dialects for scenario in SCENARIOS}
    known: Known = set()
    for number, line in enumerate(text.splitlines(), 1):
        if not (entry := line.partition("#")[0].strip()):
            continue
        found = ENTRY.fullmatch(entry)
        if not found or found[1] not in dialects:
            raise ValueError(f"line {number}: {entry!r} is no scenario. Try --list.")
        name, dialect = found.groups()
        if dialect and dialect not in dialects[name]:
            choices = " and ".join(dialects[name])
            raise ValueError(f"line {number}: {name} runs in {choices}, not in {dialect}.")
        known |= {(name, each) for each in dialects[name] if dialect in (None, each)}
    return known


def write(results: Sequence[Result], earlier: str) -> str:
    """List the failures, after the earlier lines that these results say nothing about."""
    judged = {
        (result.scenario.name, result.dialect)
        for result in results
        if result.verdict is not Verdict.NOT_APPLICABLE
    }
    lines = [kept for line in earlier.splitlines() for kept in _without(judged, line)]
    lines += [
        f"{result.scenario.name} [{result.dialect}]  # {printable(result.reason)[:200]}"
        for result in results
        if result.verdict is Verdict.FAIL
    ]
    return "".join(f"{line}\n" for line in lines)


def _without(judged: Known, line: str) -> list[str]:
    try:
        named = read(line)
    except ValueError:
        return [line]
    if named.isdisjoint(judged):
        return [line]
    comment = "".join(line.partition("#")[1:])
    return [f"{name} [{dialect}]  {comment}".rstrip() for name, dialect in named - judged]
