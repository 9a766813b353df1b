"""The audit trail as CSV, in which a spreadsheet takes nobody's text for a formula or a number."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

from agui_hitl.approvals.schemas import AuditEntry
from agui_hitl.core import jsontext
from agui_hitl.core.values import shorten, timestamp

_COLUMNS = (
    "id",
    "type",
    "at",
    "actor",
    "tenant",
    "threadId",
    "toolCallId",
    "toolName",
    "approvalId",
)
_DETAILS = ("status", "reason", "args", "result")
"""These fields of `detail` get a column each. The last column has the others as JSON."""

_CELL_CHARS = 16_000
"""Excel takes 32,767 UTF-16 units in a cell, and reads the rest as the start of a new row."""

# Where the list separator is a semicolon, a spreadsheet also starts cells after that or a line end.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[^\S\t\r\n]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_LETTERS = re.compile(r"[^\W\d_]+")
_IN_VALUES = re.compile(r"[etz]|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*")
"""The words that a number, a date or a time may have in it."""
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def header() -> str:
    """The byte order mark makes Excel read the file as UTF-8."""
    return "\ufeff" + _line([*_COLUMNS, *_DETAILS, "detail"])


def row(entry: AuditEntry) -> str:
    fields, detail = entry.model_dump(), dict(entry.detail)
    named = [detail.pop(name, None) for name in _DETAILS]
    return _line(map(_cell, [*map(fields.get, _COLUMNS), *named, detail or None]))


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return timestamp(value.timestamp())
    if value is not None and not isinstance(value, str):
        return _guarded(jsontext.dumps(value))
    text = _guarded(value or "")
    return f"'{text}" if not text.startswith("'") and _reads_as_value(text.lower()) else text


def _guarded(text: str) -> str:
    return _FORMULA.sub(r"\1'", _CONTROL.sub("\ufffd", shorten(text, _CELL_CHARS)))


def _reads_as_value(text: str) -> bool:
    has_digit = any(map(str.isdigit, text))
    is_number = has_digit and all(map(_IN_VALUES.fullmatch, _LETTERS.findall(text)))
    return is_number or text.strip() in ("true", "false")


def _line(cells: Iterable[str]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(cells)
    return written.getvalue()
