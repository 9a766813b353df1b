"""The files that a run writes. They are checked before it, and kept until there are results."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import click

STDOUT = "-"
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True)

Place = tuple[int, int] | str
"""A file's device and inode, which all its names share, or its path if it does not exist."""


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
        if file and Path(file).is_file() and _place_of(file) == _place_of_open(source):
            raise click.UsageError(f"A report would overwrite {file!r}, which the run reads.")


def takes_stdout(files: Sequence[str | None]) -> bool:
    return any(_place_of(file) == _place_of(STDOUT) for file in files if file)


def write(texts: Mapping[str | None, str]) -> list[str]:
    """Write each text that has a file, and return what went wrong."""
    problems = []
    for file, text in texts.items():
        if file is not None:
            try:
                with click.open_file(file, "w", encoding="utf-8") as opened:
                    opened.write(text)
            except OSError as error:
                problems.append(_cannot_write(file, error))
    return problems


def _place_of(file: str) -> Place:
    if file == STDOUT:
        return _place_of_open(sys.stdout)
    try:
        found = Path(file).stat()
    except OSError:
        # Unlike Path.resolve, this raises nothing for a loop of links.
        return os.path.realpath(file)
    return found.st_dev, found.st_ino


def _place_of_open(file: TextIO) -> Place:
    try:
        found = os.fstat(file.fileno())
    except (OSError, AttributeError):  # A standard stream may be replaced, or None.
        return STDOUT
    return found.st_dev, found.st_ino


def _cannot_write(file: str, error: OSError) -> str:
    return f"Cannot write {file!r}: {error.strerror}."
