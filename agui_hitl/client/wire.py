"""How values are written into a request, and how a response becomes a value or an error."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic import TypeAdapter

from agui_hitl.core import errors, jsontext
from agui_hitl.core.jsontext import Json
from agui_hitl.models.digits import dumps_exact
from agui_hitl.operations.schemas import Problem
from agui_hitl.operations.submissions import checked_args

UNREACHABLE = "unreachable"
"""The code of an error that stands for no response at all."""
UNEXPECTED_RESPONSE = "unexpected_response"
"""The code of an error that stands for a response which is not the service's, such as a proxy's."""
URL_TOO_LONG = "url_too_long"

_ANY_DEPTH = 500
"""The service has the limit that counts."""

_FROM_ANYONE: dict[int, type[errors.Error]] = {
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    413: errors.TooLarge,
    429: errors.RateLimited,
    **dict.fromkeys((502, 503, 504), errors.Unavailable),
}
# A wrong prefix gets 404 too, which must not pass for "there is no such call".
_FROM_THE_SERVICE: dict[int, type[errors.Error]] = {
    **_FROM_ANYONE,
    404: errors.NotFound,
    409: errors.Conflict,
    422: errors.InvalidInput,
}
_SUBCLASSES = (
    *(errors.ArgumentsChanged, errors.DepsFailed, errors.StoreError),
    *(errors.ToolUnavailable, errors.UnreadableThread),
)


def base_url(url: str) -> httpx2.URL:
    try:
        base = httpx2.URL(url if "://" in url else f"http://{url}")
        has_address = base.host and 0 < (base.port or 80) < 2**16
        if base.scheme in ("http", "https") and has_address and not base.query:
            return base
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise ValueError("The service's URL must look like http://host:port/prefix.")


def is_token(text: str) -> bool:
    """Whether a header can carry this. The HTTP library's own refusal would quote it."""
    return text.isascii() and text.isprintable()


def segment(text: str) -> str:
    """Escape text for use in a path. Dots are escaped too, or `..` would be resolved."""
    return quote(_encodable(text), safe="").replace(".", "%2E")


def query_of(values: Mapping[str, object]) -> dict[str, str]:
    return {name: _encodable(value) for name, value in values.items() if value is not None}


def exactly(value: Any, what: str) -> Any:
    """Copy a Python value into JSON's types as the service does in process, with every digit."""
    return jsontext.plain(value, what, _ANY_DEPTH, exact=True)


def arguments(args: Mapping[str, Any], what: str) -> Json:
    return checked_args(args, what, _ANY_DEPTH)


def body_text(body: Json) -> str:
    """Write a request's body, with each number as it was written."""
    try:
        return jsontext.dumps(body)
    except UnicodeEncodeError:
        # Lone surrogates, as from command-line bytes that are not UTF-8, must be escaped.
        return dumps_exact(body)
    except TypeError as error:
        raise errors.InvalidInput(str(error)) from None


def without_none(body: Json) -> Json:
    """Leave out what was not given, since an earlier release refuses a field that it lacks."""
    return {name: value for name, value in body.items() if value is not None}


reader: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def refusal(status: int, problem: Problem) -> errors.Error:
    """Make the error that the service raised."""
    kind = _FROM_THE_SERVICE.get(status, errors.Error)
    if status in _FROM_THE_SERVICE:
        kind = next((each for each in _SUBCLASSES if each.code == problem.code), kind)
    return kind(problem.detail, code=problem.code)


def foreign_refusal(status: int, message: str) -> errors.Error:
    """Make an error for a response that names no cause, as from a proxy or a user's `auth`."""
    return _FROM_ANYONE.get(status, errors.Error)(message, code=UNEXPECTED_RESPONSE)


def _encodable(value: object) -> str:
    return str(value).encode(errors="replace").decode()
