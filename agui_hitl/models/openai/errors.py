"""Turns a provider's error into a ModelError that is safe to show to a client."""

import json
import re
from collections.abc import Iterable

from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import well_formed
from agui_hitl.models.base import Blocked
from agui_hitl.models.openai.quirks import string
from agui_hitl.models.openai.reading import lookup

_ADVICE = {
    "model_auth": (
        "The provider refused the credentials. Check OPENAI_API_KEY, or the client's key or "
        "token, and that it may use {model}."
    ),
    "model_not_found": "The provider does not serve {model}. Check the name and the base URL.",
    "model_quota": "The provider's account has no credit left for {model}. Check its billing.",
    "model_rate_limit": "The provider's rate limit for {model} was reached. Try again shortly.",
    "model_context_length": "The request is too long for {model}.",
    "model_content_filter": "The provider's content filter stopped the request to {model}.",
    "model_bad_request": "The provider refused the request to {model}.",
    "model_bad_response": "The provider could not read a tool call of {model}. Try again.",
    "model_timeout": "The provider gave up waiting for {model}. Try again.",
    "model_unavailable": "The provider failed to run {model}. Try again shortly.",
}
# The provider's message is checked before the status, which is 400 for most of these errors.
_BY_WORDS = {
    "model_bad_response": r"tool_use_failed|malformed_function_call",
    "model_auth": r"invalid_api_key|api.key.not.valid|valid api key|authentication_error",
    "model_quota": r"insufficient_quota",
    "model_rate_limit": r"rate_limit|too_many_requests",
    "model_context_length": (
        r"context.(length|window|size)|(prompt|input) is too long|input token count"
        r"|maximum (prompt|model) length|model token limit"
        r"|reduce the length of the messages|string_above_max_length"
    ),
    "model_content_filter": (
        r"content_filter|content_policy|responsibleaipolicy|data_?inspection_?failed"
        r"|content exists risk|(input|prompt) was flagged"
    ),
    "model_not_found": r"model_not_found|deploymentnotfound|invalid.model",
}
_BY_STATUS = {
    401: "model_auth",
    402: "model_quota",
    403: "model_auth",
    404: "model_not_found",
    408: "model_timeout",
    413: "model_context_length",
    429: "model_rate_limit",
    504: "model_timeout",
}
_SECRET = re.compile(
    r"""
      \b[a-z]{2,10}://\S+                              # a URL, which can hold credentials
    | \b(?:sk|gsk|xai|org|proj|hf)[-_][\w*.-]{6,}      # a key or an account, by its prefix
    | \bbearer\s+\S+
    | \b(?:api.?key|token|secret|password)\s*[=:]\s*\S+
    | [\w-]*\*{3,}[\w-]*                               # a key that is only partly masked
    | (?=[\w+=-]*\d)[\w+=-]{32,}                       # any long run that may be a token
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_QUOTE = 500


class ProviderError(Exception):
    """An error as the provider sent it, in a response's body or in the stream.

    Its message may hold secrets, so it leaves the adapter only through `to_error`.

    Attributes:
        message: The provider's own words.
        words: The message in lower case, after the provider's code, type and parameter.
        status: The HTTP status, if it is known.
        code: The code of the ModelError that it becomes.
    """

    def __init__(self, body: object, status: int | None = None) -> None:
        body = _unwrap(body)
        # OpenRouter's own message is "Provider returned error", and the cause lies in `raw`.
        cause = _unwrap(_parsed(lookup(body, "metadata", "raw")))
        code = lookup(body, "code")
        self.message = ": ".join(filter(None, map(_message_of, (body, cause))))
        labels = [lookup(part, key) for part in (body, cause) for key in ("code", "type", "param")]
        self.words = " ".join([*filter(None, map(string, labels)), self.message]).lower()
        self.status = status or (code if isinstance(code, int) else None)
        self.code = _classify(self.words, self.status)

    def to_error(self, model: str, secrets: Iterable[str]) -> ModelError:
        """Make a ModelError that gives advice and quotes the provider, with secrets removed."""
        message = _ADVICE[self.code].format(model=f"the model {model!r}")
        if "v1/responses" in self.message:
            message += ' It needs the Responses API: pass api="responses" to OpenAIModel.'
        # An error about a key is never quoted: it may hold the key in a form that no pattern finds.
        quote = "" if self.code == "model_auth" else _redact(self.message, secrets)
        status = f"HTTP {self.status}" if self.status else ""
        detail = ": ".join(filter(None, [status, quote]))
        kind = Blocked if (self.status, self.code) == (403, "model_auth") else ModelError
        return kind(f"{message} ({detail})" if detail else message, code=self.code)


def _unwrap(body: object) -> object:
    if isinstance(body, list) and body:
        body = body[0]
    return lookup(body, "error") or body


def _parsed(raw: object) -> object:
    try:
        return json.loads(raw) if isinstance(raw, str) else raw
    except (ValueError, RecursionError):
        return raw


def _message_of(body: object) -> str:
    message = body if isinstance(body, str) else lookup(body, "message") or lookup(body, "detail")
    text = string(message) or str(message or "")
    # An HTML page comes from a proxy, and is not worth quoting.
    return "" if text.lstrip().startswith("<") else text


def _classify(words: str, status: int | None) -> str:
    """Choose a ModelError's code from the provider's words, or else from the status."""
    # One request above the limit of tokens per minute never passes, however long it waits.
    if "request too large" in words:
        return "model_context_length"
    if status != 401:
        for code, pattern in _BY_WORDS.items():
            if re.search(pattern, words):
                return code
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    is_bad_request = status < 500 if status else "invalid_" in words
    return "model_bad_request" if is_bad_request else "model_unavailable"


def _redact(text: str, secrets: Iterable[str]) -> str:
    """Hide secrets and whatever looks like one, and shorten the text to one printable line."""
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    text = _SECRET.sub("[hidden]", well_formed(text[: 4 * _MAX_QUOTE]))
    printable = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(printable.split())[:_MAX_QUOTE]
