"""Turns what Pydantic AI or a provider's SDK raises into a ModelError that clients may see."""

import logging
import os
import re

from pydantic_ai import exceptions as ai
from pydantic_ai.models import Model

from agui_hitl.core.errors import ModelError
from agui_hitl.models.base import Blocked
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.reading import lookup

# The first that fits is used, so a class comes before its base.
_BY_CLASS: dict[type[Exception], str] = {
    ai.ModelContextWindowExceededError: "model_context_length",
    ai.ModelAuthenticationError: "model_auth",
    ai.ModelNotFoundError: "model_not_found",
    ai.ModelQuotaExceededError: "model_quota",
    ai.ModelRateLimitError: "model_rate_limit",
    ai.ModelTimeoutError: "model_timeout",
    ai.ModelRequestTimeout: "model_timeout",
    TimeoutError: "model_timeout",
    ai.ModelConnectionError: "model_unreachable",
    ai.ModelUnavailableError: "model_unavailable",
    ai.ModelServerError: "model_unavailable",
    ai.ContentFilterError: "model_content_filter",
    ai.ModelEmptyResponseError: "model_incomplete",
    ai.UnexpectedModelBehavior: "model_bad_response",
}
# These quote nothing, since the library's words may hold a key, an address or a whole reply.
_UNQUOTED = {
    "model_auth": "The credentials for {model} are missing or were refused. Check them.",
    "model_unreachable": "The connection to the provider of {model} failed. Try again.",
    "model_timeout": "The provider of {model} did not answer in time. Try again.",
    "model_incomplete": "The reply of {model} ended early. Try again.",
    "model_bad_response": "The reply of {model} cannot be read. Check the provider's base URL.",
}
_ABOUT_CREDENTIALS = re.compile(r"credentials|api.?key", re.I)
_SECRET_VARIABLE = re.compile(r"(ANTHROPIC|GOOGLE|GEMINI|AWS)_.*(KEY|TOKEN).*")
# An ARN names the AWS account, and often a role in it.
_ARN = re.compile(r"\barn:aws\S+")

logger = logging.getLogger(__name__)


class Failure(Exception):
    """A failed request. Its message may hold secrets, so it leaves only through `to_error`."""

    def __init__(self, error: Exception) -> None:
        self.status = error.status_code if isinstance(error, ai.ModelHTTPError) else None
        self.message = _ARN.sub("[hidden]", _message_of(error))
        self.code = self._classify(error)

    def to_error(self, model: Model) -> ModelError:
        key = getattr(getattr(model, "client", None), "api_key", None)
        return self.for_name(model.model_name, [key] if isinstance(key, str) and key else [])

    def for_name(self, name: str, secrets: list[str]) -> ModelError:
        name = _ARN.sub(lambda arn: arn[0].rpartition("/")[2], name)
        if advice := _UNQUOTED.get(self.code):
            kind = Blocked if self.status == 403 else ModelError
            return kind(advice.format(model=f"the model {name!r}"), code=self.code)
        set_here = [v for k, v in os.environ.items() if v and _SECRET_VARIABLE.fullmatch(k)]
        error = ProviderError(self.message, self.status)
        error.code = self.code
        return error.to_error(name, [*secrets, *set_here])

    def _classify(self, error: Exception) -> str:
        for kind, code in _BY_CLASS.items():
            if isinstance(error, kind):
                return code
        if self.status or type(error) is ai.ModelAPIError:
            return ProviderError(self.message, self.status).code
        # The library or the SDK would not send the request.
        return "model_auth" if _ABOUT_CREDENTIALS.search(self.message) else "model_bad_request"


def may_blame_attachments(error: Exception) -> bool:
    """Whether the request might have passed without some attachment."""
    if isinstance(error, Failure) and error.status == 413:
        return True
    codes = ("model_bad_request", "model_content_filter")
    return isinstance(error, Failure | ModelError) and error.code in codes


def setup_error(error: Exception, name: str) -> ModelError:
    """Explain why no model could be made from a name, such as a missing key or region."""
    logger.error("The model %r cannot be set up: %s", name, error)
    return Failure(error).for_name(name, [])


def _message_of(error: Exception) -> str:
    body = error.body if isinstance(error, ai.ModelAPIError) else None
    for path in (("error", "message"), ("Error", "Message"), ("message",), ()):
        if isinstance(message := lookup(body, *path), str):
            return message
    return "" if isinstance(error, ai.ModelHTTPError) else str(error)
