"""What the stores do alike."""

import re

from agui_hitl.core.errors import Error, InvalidInput
from agui_hitl.stores.base import FORMAT

TIMEOUT = 4.0
"""Seconds that a database gets to answer."""

MAX_POSITION = 2**62
"""Past the end of any log, yet within a database's integers."""


def encode(text: str) -> bytes:
    """Keep every string distinct, even one with a lone surrogate, which JSON can carry."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def check_format(stamp: int) -> None:
    if stamp > FORMAT:
        raise Error(
            f"The store holds format {stamp}, written by a later release of agui-hitl. "
            f"This release reads format {FORMAT}: upgrade it, or use another store.",
            code="store_format",
        )


def bad_cursor() -> InvalidInput:
    return InvalidInput("The cursor is not one that this store's journal gave out.")


def journal_position(cursor: str | None) -> int:
    """Read the cursor of a journal that numbers its entries from 1."""
    if cursor is None:
        return 0
    if not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise bad_cursor()
    return int(cursor)
