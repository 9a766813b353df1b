"""Output. Text from a model, a user or a server passes `sanitize` or `one_line` on its way."""

import json
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click

_NOT_PLAIN = re.compile(r"[^\n\t -~]")
# Controls, invisible formatting (bidi overrides among it), lone surrogates, line separators.
_ACTIVE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Emoji and several scripts are escape with these.
_JOINERS = "\u200c\u200d"
_GAP = "  "
_UNITS = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")]


def sanitize(text: str) -> str:
    """Spell out whatever a terminal would obey or hide. Lines and tabs stay."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        is_active = unicodedata.category(character) in _ACTIVE and character not in _JOINERS
        return json.dumps(character)[1:-1] if is_active else character

    return _NOT_PLAIN.sub(escape, text.replace("\r\n", "\n"))


def one_line(value: object) -> str:
    """Text as it is, a time in the local zone, and anything else as JSON."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return sanitize(text).replace("\n", "\\n").replace("\t", "\\t")


def age(moment: datetime) -> str:
    seconds = max(0, int((datetime.now(UTC) - moment).total_seconds()))
    size, unit = next(each for each in _UNITS if seconds >= each[0] or each[0] == 1)
    return f"{seconds // size}{unit}"


def hanging(text: str, indent: int) -> str:
    """No later line starts at the margin, where it could pass for one of ours."""
    return sanitize(text).replace("\n", "\n" + " " * indent)


def note(text: str) -> None:
    """For the person, and not part of the output."""
    click.secho(sanitize(text), err=True, dim=True)


def print_json(value: Any, indent: int | None = 2) -> None:
    click.echo(
        json.dumps(value, indent=indent, default=lambda model: model.model_dump(mode="json"))
    )


def print_fields(fields: Mapping[str, object]) -> None:
    """Leaves out those that are None. Nothing is cut short."""
    shown = {name: value for name, value in fields.items() if value is not None}
    room = max(map(len, shown), default=0)
    for name, value in shown.items():
        text = value if isinstance(value, str) else one_line(value)
        label = click.style(name.ljust(room), dim=True)
        click.echo(f"{_GAP}{label}{_GAP}{hanging(text, room + 2 * len(_GAP))}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Only the last column is cut to fit a terminal, so that ids can be copied."""
    lines = [headings, *([one_line("-" if cell is None else cell) for cell in row] for row in rows)]
    rooms = [max(_width(line[column]) for line in lines) for column in range(len(headings) - 1)]
    for line in lines:
        cells = [
            cell + " " * (room - _width(cell)) for cell, room in zip(line, rooms, strict=False)
        ]
        start = _GAP.join([*cells, ""])
        click.secho(start + fitted(line[-1], _width(start)), bold=line is headings)


def fitted(text: str, used: int) -> str:
    """The end of a line, cut at the terminal's edge. A pipe gets all of it."""
    room = max(shutil.get_terminal_size().columns - used, 12)
    if not sys.stdout.isatty() or _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) > room - 3:
        text = text[:-1]
    return text + "..."


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = [each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
