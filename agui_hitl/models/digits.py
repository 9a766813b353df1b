"""Keeps the digits of JSON numbers in a call's arguments, which a float would round."""

import json
from decimal import Decimal

from agui_hitl.core.jsontext import ExactNumber


def exact_number(text: str) -> ExactNumber:
    """Parse a number and remember its text. This is a JSON decoder's hook for floats."""
    number = ExactNumber(text)
    number.text = text
    return number


def dumps_exact(value: object, *, ensure_ascii: bool = True) -> str:
    """Write what `json.dumps` would, but with every digit of an `ExactNumber` or a `Decimal`.

    Unlike `jsontext.dumps`, it accepts lone surrogates and puts spaces after separators.
    """

    def write(value: object) -> str:
        if isinstance(value, ExactNumber):
            return value.text
        if isinstance(value, Decimal):
            return str(value)
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(write, value))}]"
        if isinstance(value, dict):
            return f"{{{', '.join(map(write_member, value.keys(), value.values()))}}}"
        return json.dumps(value, ensure_ascii=ensure_ascii)

    def write_member(key: object, value: object) -> str:
        return f"{write(key if isinstance(key, str) else write(key))}: {write(value)}"

    return write(value)
