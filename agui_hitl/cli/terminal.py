"""Talking to the person at the terminal: what is printed, what is read, and the exit codes."""

import json
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click

FAILED = 1
PAUSED = 4
INTERRUPTED = 130


class Failed(click.ClickException):
    """The command did not succeed.

    The message is sanitized when it is shown, since it may quote a file or a server.
    """

    exit_code = FAILED

    def format_message(self) -> str:
        return sanitize(self.message)


class Unreadable(Failed):
    """A file cannot be read or written. Click uses the same code for a wrong command line."""

    exit_code = 2


class Unreachable(Failed):
    """The service is down or overloaded, so trying again may help."""

    exit_code = 3


_NOT_PLAIN = re.compile(r"[^\n\t -~]")
# The categories to escape: controls, invisible formatting (such as bidi overrides), lone
# surrogates and line separators.
_ACTIVE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Joiners are not escaped, since emoji and several scripts need them.
_JOINERS = "\u200c\u200d"
_GAP = "  "
_UNITS = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")]


def sanitize(text: str) -> str:
    """Escape each character that a terminal would obey or hide. Newlines and tabs are kept."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        is_active = unicodedata.category(character) in _ACTIVE and character not in _JOINERS
        return json.dumps(character)[1:-1] if is_active else character

    return _NOT_PLAIN.sub(escape, text.replace("\r\n", "\n"))


def one_line(value: object) -> str:
    """Format a value as one safe line: text as it is, a time in the local zone, others as JSON."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return sanitize(text).replace("\n", "\\n").replace("\t", "\\t")


def age(moment: datetime) -> str:
    """Say how long ago a moment was, in its largest unit, such as `3h`."""
    seconds = max(0, int((datetime.now(UTC) - moment).total_seconds()))
    size, unit = next(each for each in _UNITS if seconds >= each[0] or each[0] == 1)
    return f"{seconds // size}{unit}"


def hanging(text: str, indent: int) -> str:
    """Sanitize text and indent its later lines, so that none can pass for the command's own."""
    return sanitize(text).replace("\n", "\n" + " " * indent)


def note(text: str) -> None:
    """Print a remark to standard error, where it stays out of piped output."""
    click.secho(sanitize(text), err=True, dim=True)


def print_json(value: Any, indent: int | None = 2) -> None:
    click.echo(
        json.dumps(value, indent=indent, default=lambda model: model.model_dump(mode="json"))
    )


def print_fields(fields: Mapping[str, object]) -> None:
    """Print names and their full values in two columns, leaving out values that are None."""
    shown = {name: value for name, value in fields.items() if value is not None}
    room = max(map(len, shown), default=0)
    for name, value in shown.items():
        text = value if isinstance(value, str) else one_line(value)
        label = click.style(name.ljust(room), dim=True)
        click.echo(f"{_GAP}{label}{_GAP}{hanging(text, room + 2 * len(_GAP))}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Only the last column is cut to fit the terminal, so ids can be copied."""
    lines = [headings, *([one_line("-" if cell is None else cell) for cell in row] for row in rows)]
    rooms = [max(_width(line[column]) for line in lines) for column in range(len(headings) - 1)]
    for line in lines:
        cells = [
            cell + " " * (room - _width(cell)) for cell, room in zip(line, rooms, strict=False)
        ]
        start = _GAP.join([*cells, ""])
        click.secho(start + fitted(line[-1], _width(start)), bold=line is headings)


def fitted(text: str, used: int) -> str:
    """Cut text to fit a line of which `used` columns are taken. Piped output is never cut."""
    room = max(shutil.get_terminal_size().columns - used, 12)
    if not sys.stdout.isatty() or _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) > room - 3:
        text = text[:-1]
    return text + "..."


def _width(text: str) -> int:
    """Count the terminal columns that the text takes."""
    if text.isascii():
        return len(text)
    spacing = [each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
