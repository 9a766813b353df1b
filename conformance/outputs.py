"""The files that a run writes. They are checked before it, and kept until there are results."""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import click

STDOUT = "-"
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True)

Place = tuple[int, int] | str
"""A file's device and inode, which all its names share, or else its path."""


def check(files: Sequence[str | None]) -> None:
    """Raise UsageError now for a file that `write` would fail on, or would write twice."""
    seen: set[Place] = set()
    for file in (each for each in files if each is not None):
        if (place := _place_of(file)) in seen:
            raise click.UsageError(f"Two reports cannot both go to {file!r}.")
        seen.add(place)
        try:
            if file != STDOUT and not (file and Path(file).exists()):
                click.open_file(file, "w").close()
                Path(file).resolve().unlink()
        except OSError as error:
            raise click.UsageError(_cannot_write(file, error)) from None


def check_spared(source: TextIO, files: Sequence[str | None]) -> None:
    """Raise UsageError if one of the files is the one that the run reads."""
    for file in files:
        if file and _place_of(file) == _inode(source):
            raise click.UsageError(f"A report to {file!r} would overwrite what the run reads.")


def is_stdout(file: str | None) -> bool:
    return file is not None and _place_of(file) == _place_of(STDOUT)


def text_to_keep(file: str | None) -> str:
    """What a file holds now, for a run that rewrites only a part of it."""
    if file is None or is_stdout(file) or not Path(file).is_file():
        return ""
    try:
        return Path(file).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise click.UsageError(f"Cannot read {file!r}, to keep its other lines: {error}") from None


def write(texts: Mapping[str | None, str]) -> list[str]:
    """Write each text that has a file, and return what went wrong."""
    problems = []
    for file, text in texts.items():
        if file is not None:
            # Opening /dev/stdout would empty a file that the shell appends to.
            name = STDOUT if is_stdout(file) else file
            try:
                with click.open_file(name, "w", encoding="utf-8") as opened:
                    opened.write(text)
                    opened.flush()
            except OSError as error:
                problems.append(_cannot_write(file, error))
    return problems


def _place_of(file: str) -> Place:
    if file in (STDOUT, "/dev/stdout"):
        return _inode(sys.stdout) or STDOUT
    # Unlike Path.resolve, realpath raises nothing for a loop of links.
    return _inode(file) or os.path.realpath(file)


def _inode(file: str | TextIO) -> tuple[int, int] | None:
    """None also for a terminal or /dev/null, where one text does not replace another."""
    try:
        found = Path(file).stat() if isinstance(file, str) else os.fstat(file.fileno())
    except (OSError, AttributeError):  # A standard stream may be replaced, or None.
        return None
    return None if stat.S_ISCHR(found.st_mode) else (found.st_dev, found.st_ino)


def _cannot_write(file: str, error: OSError) -> str:
    return f"Cannot write {file!r}: {error.strerror}."
