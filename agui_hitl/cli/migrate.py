"""`agui-hitl migrate`: moving all data from one store to another."""

import asyncio
import math
import time

import click

from agui_hitl.cli.terminal import Failed, Unreachable, note
from agui_hitl.core.errors import Error, InvalidInput, StoreError
from agui_hitl.storage.migration import Move

_SECONDS_PER_LINE = 2.0
_UNFINISHED = (
    "The move is unfinished, and nothing is lost. Repeat the command to resume it, or add --cancel "
    "to open the old store again."
)


@click.command()
@click.argument("old_url", envvar="AGUI_HITL_OLD_STORE")
@click.argument("new_url", envvar="AGUI_HITL_NEW_STORE", required=False)
@click.option("--cancel", is_flag=True, help="Give up an unfinished move, and open the old store.")
def migrate(old_url: str, new_url: str | None, cancel: bool) -> None:
    """Move all data from one store to another, which must be empty.

    Stop the workers first. The old store is closed for good, so that no approval can be paid from
    both. If the move is interrupted, repeat the command.

    Give URLs that hold a password in AGUI_HITL_OLD_STORE and AGUI_HITL_NEW_STORE.
    """
    if not (new_url or cancel):
        raise click.UsageError("Missing argument 'NEW_URL'.")
    try:
        asyncio.run(_run(old_url, None if cancel else new_url))
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    except StoreError as error:
        raise Unreachable(str(error)) from None
    except Error as error:
        raise Failed(str(error)) from None


async def _run(old_url: str, new_url: str | None) -> None:
    async with Move(old_url) as move:
        if new_url is None:
            await move.cancel()
            click.echo("The old store is open again. Delete the new one, which stays closed.")
            return
        try:
            await move.to(new_url, _ProgressLines().show)
        finally:
            if move.is_unfinished:
                note(_UNFINISHED)
        click.echo("The move is complete and verified. Start the workers on the new store.")


class _ProgressLines:
    """Prints the start and the end of each stage, and a line every few seconds in between."""

    def __init__(self) -> None:
        self._stage = ""
        self._printed_at = -math.inf

    def show(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage or done == total or now - self._printed_at > _SECONDS_PER_LINE:
            self._stage, self._printed_at = stage, now
            note(f"{stage}: {done:,} of {total:,}")
