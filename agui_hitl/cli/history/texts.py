"""Finds the text in a saved message, so that none of it can go missing unremarked."""

import re
from collections.abc import Iterator
from typing import Any

from agui_hitl.core import jsontext

# The fields that say how a message was made, stored or signed, and not what it says.
_BOOKKEEPING = re.compile(
    r"""id|.+(_id|Ids?|ID|_at|At|_type|Type|_metadata|Metadata)|type|role|name|toolName|toolNames
    |filename|status|state|phase|model|timestamp|metadata|usage|stop_reason|stop_sequence|format|detail
    |cache_control|caller|providerOptions|logprobs|index|signature|encrypted_content|encryptedValue
    """,
    re.VERBOSE,
)
_DATA_URL = re.compile(r"data:[^,]*;base64,")
_EXCERPT = 60


def texts(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each string in a value, except for bookkeeping."""
    if isinstance(value, dict):
        for key, member in value.items():
            if not _BOOKKEEPING.fullmatch(key):
                yield from texts(member, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from texts(item, f"{path}[{index}]")
    elif isinstance(value, str) and value.strip():
        yield path, value


class Kept:
    """The text of some messages, in which other text can be looked up."""

    def __init__(self, messages: list[Any]) -> None:
        # Some formats repeat a reply's parts as one string, so each role's text is also joined.
        said: dict[str, str] = {}
        for message in messages:
            if isinstance(message, dict) and isinstance(message.get("content"), str):
                role = str(message.get("role"))
                said[role] = said.get(role, "") + message["content"]
        self._text = _squeezed("\0".join([*said.values(), *(t for _, t in texts(messages))]))

    def __contains__(self, text: str) -> bool:
        if prefix := _DATA_URL.match(text):
            text = text[prefix.end() :]
        # A string of a call's arguments or of a result is kept inside JSON text.
        return _squeezed(text) in self._text or _squeezed(jsontext.dumps(text)[1:-1]) in self._text

    def missing(self, value: Any) -> list[tuple[str, str]]:
        """List the path and the text of each string of the value that is not among these."""
        return [(path, text) for path, text in texts(value) if text not in self]


def left_out(place: str, text: str) -> str:
    return f"Left out {place}: {excerpt(text)}"


def excerpt(text: str) -> str:
    return repr(text[:_EXCERPT]) + ("..." if len(text) > _EXCERPT else "")


def _squeezed(text: str) -> str:
    return "".join(text.split())
