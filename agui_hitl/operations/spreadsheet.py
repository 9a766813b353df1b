"""The audit trail as CSV, in which a spreadsheet takes nobody's text for a formula or a number."""

import csv
import io
import re
from collections.abc import Iterable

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
_VALUE = re.compile(r"[\d\s.,:/%$()eE-]*\d[\s.%)]*|(?i:true|false)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def header() -> str:
    """The byte order mark makes Excel read the file as UTF-8."""
    return "\ufeff" + _line([*_COLUMNS, *_DETAILS, "detail"])


def row(entry: AuditEntry) -> str:
    fields, detail = entry.model_dump(), dict(entry.detail)
    fields["at"] = timestamp(entry.at.timestamp())
    named = [detail.pop(name, None) for name in _DETAILS]
    return _line(map(_cell, [*map(fields.get, _COLUMNS), *named, detail or None]))


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else jsontext.dumps(value)
    text = _FORMULA.sub(r"\1'", _CONTROL.sub("\ufffd", shorten(text, _CELL_CHARS)))
    return f"'{text}" if len(text) <= 256 and _VALUE.fullmatch(text) else text


def _line(cells: Iterable[str]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(cells)
    return written.getvalue()
