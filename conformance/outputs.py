"""The files that a run writes. They are checked before it, and kept until there are results."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

STDOUT = "-"
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True)


def check(files: Sequence[str | None]) -> None:
    """Raise UsageError now for a file that `write` would fail on, or would write twice."""
    seen: set[str] = set()
    for file in (each for each in files if each is not None):
        if (place := _place_of(file)) in seen:
            raise click.UsageError(f"Two reports cannot both go to {file!r}.")
        seen.add(place)
        try:
            if file != STDOUT and not (file and Path(file).exists()):
                click.open_file(file, "w").close()
                Path(place).unlink()
        except OSError as error:
            raise click.UsageError(_cannot_write(file, error)) from None


def check_spared(source: str, files: Sequence[str | None]) -> None:
    """Raise UsageError if one of the files is one that the run reads."""
    if _place_of(source) in {_place_of(each) for each in files if each is not None}:
        raise click.UsageError(f"A report would overwrite {source!r}.")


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


def _place_of(file: str) -> str:
    # Unlike Path.resolve, this raises nothing for a loop of links.
    return file if file == STDOUT else os.path.realpath(file)


def _cannot_write(file: str, error: OSError) -> str:
    return f"Cannot write {file!r}: {error.strerror}."
