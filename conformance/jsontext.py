"""JSON text in which a Decimal is a number with all its digits."""

import json
import re
import secrets
from decimal import Decimal

_MARK = secrets.token_hex(8)
_MARKED = re.compile(f'"{_MARK}([^"]*)"')


def dumps(value: object, indent: int | None = None) -> str:
    return _MARKED.sub(r"\1", json.dumps(value, indent=indent, default=_mark))


def _mark(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"{value!r} cannot be written as JSON")
    return f"{_MARK}{value}"
