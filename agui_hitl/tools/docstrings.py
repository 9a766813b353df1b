"""Parting a docstring into what it says of each parameter, and all the rest."""

import inspect
import re
from collections.abc import Collection

_TITLE = r"(?:(?:Keyword|Other) )?(?:Args|Arguments|Parameters|Params)"
_HEADING = re.compile(rf"{_TITLE}:?", re.IGNORECASE)
_NAMES = r"(?P<names>\w+(?:, *\w+)*)"
_GOOGLE = re.compile(rf"(?:[-*] )?`?{_NAMES}`? *(?:\(.*?\))? *:(?P<text>.*)")
_NUMPY = re.compile(rf"{_NAMES}(?: *:.*)?(?P<text>)")
_SPHINX = re.compile(
    r"[:@](?:(?P<type>type)|param|parameter|arg|argument|key|keyword)"
    r" (?:[^:]* )?(?P<names>\w+) *:(?P<text>.*)"
)


def split_docstring(docstring: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """Take out the entries for these parameters. Whatever is not understood stays in the prose."""
    lines = docstring.splitlines()
    prose: list[str] = []
    described: dict[str, str] = {}
    style, heading, at = _SPHINX, list[str](), 0
    while at < len(lines):
        line = lines[at].strip()
        if _HEADING.fullmatch(line):
            is_underlined = at + 1 < len(lines) and set(lines[at + 1].strip()) == {"-"}
            style, end = (_NUMPY, at + 2) if is_underlined else (_GOOGLE, at + 1)
            heading, at = lines[at:end], end
            continue
        entry = _SPHINX.fullmatch(line) or style.fullmatch(line)
        named = [name.strip() for name in entry["names"].split(",")] if entry else []
        if entry and all(name in names for name in named):
            end = _end_of_entry(lines, at)
            text = inspect.cleandoc("\n".join([entry["text"], *lines[at + 1 : end]])).strip()
            if not entry.groupdict().get("type"):
                described |= dict.fromkeys(named, text)
            heading, at = [], end
            continue
        if line and _indent(lines[at]) == 0 and (style is _GOOGLE or not entry):
            style = _SPHINX  # The section is over.
        prose += [*heading, lines[at]]
        heading, at = [], at + 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), described


def _end_of_entry(lines: list[str], start: int) -> int:
    end = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at].strip():
            if _indent(lines[at]) <= _indent(lines[start]):
                break
            end = at + 1
    return end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
