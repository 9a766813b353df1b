"""The files that a run writes. They are checked before it, and kept until there are results."""

from collections.abc import Sequence
from pathlib import Path

import click

STDOUT = "-"
OUTPUT = click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True)


def check(files: Sequence[str | None]) -> None:
    """Raise UsageError now for a file that `write` would fail on, or would write twice."""
    seen: set[Path] = set()
    for file in (each for each in files if each is not None):
        if (path := Path(file).resolve()) in seen:
            raise click.UsageError(f"Two reports cannot both go to {file!r}.")
        seen.add(path)
        if file == STDOUT or (file and Path(file).exists()):
            continue
        try:
            click.open_file(file, "w").close()
        except OSError as error:
            raise click.UsageError(f"Cannot write {file!r}: {error.strerror}.") from None
        path.unlink()


def write(file: str | None, text: str) -> None:
    if file is not None:
        with click.open_file(file, "w", encoding="utf-8") as opened:
            opened.write(text)
