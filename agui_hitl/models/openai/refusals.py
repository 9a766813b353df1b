"""Decides how a request that the provider refused is sent again.

Whatever a provider refuses in a history is stored, and would fail every later request on the
thread. A guess from the model's name can be wrong, and provider data goes stale when a key changes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from agui_hitl.core.entries import Message
from agui_hitl.models.base import ModelRequest
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.quirks import ProviderQuirks

Changes = dict[str, Any]
"""New values for fields of `ProviderQuirks`."""

_DEMANDED = r"(?=.*(passed back|missing))"
# A server may report the error of a model's chat template as a failure of its own.
_TEMPLATE_LESSONS: list[tuple[str, Changes]] = [
    (r"must alternate|successive user", {"one_system_message": True, "needs_alternation": True}),
    (r"system (message|role)|(role|got)\W+(system|developer)", {"one_system_message": True}),
]
_LESSONS: list[tuple[str, Changes]] = [
    *_TEMPLATE_LESSONS,
    (r"encrypted content is not supported|(['\"`]|_error )include\b", {"takes_include": False}),
    (r"stream_options", {"takes_stream_options": False}),
    (r"^(?=.*tool.choice).*support", {"takes_tool_choice": False}),
    (r"length of 9", {"needs_short_ids": True}),
    (rf"^{_DEMANDED}.*thought.signature", {"needs_thought_signature": True}),
    (rf"^{_DEMANDED}.*reasoning_(content|text)", {"needs_reasoning": True}),
    (r"^(?=.*(unsupported|not permitted)).*reasoning_content", {"needs_reasoning": False}),
]
ABOUT_MEDIA = re.compile(r"image|audio|(\b|_)file|\bpdf|multi.?modal|\bmedia|download|\bvision")
_ABOUT_ECHO = re.compile(r"signature|reasoning|encrypted|call.?id|\bitem\b")
# llama.cpp refuses with a 500, and OpenRouter refuses an image for a text model with a 404.
_REFUSALS = ("model_bad_request", "model_unavailable", "model_not_found", "model_content_filter")
_MAX_WORDS = 4_000


class Remedy(NamedTuple):
    """One way to change a refused request."""

    changes: Changes
    is_lesson: bool = False
    """Whether it is about the provider and not about one thread, and so is worth remembering."""


def remedies(error: ProviderError, quirks: ProviderQuirks) -> Iterator[Remedy]:
    """Yield what may help, the likeliest first. The caller skips any that changes nothing."""
    if error.code not in _REFUSALS:
        return
    words = _cause(error, quirks.model)
    is_bad_request = error.code == "model_bad_request"
    for pattern, changes in _LESSONS if is_bad_request else _TEMPLATE_LESSONS:
        if re.search(pattern, words):
            yield Remedy(changes, is_lesson=True)
    # An item's id that the provider does not know is refused with a 404.
    if (is_bad_request or error.status == 404) and _ABOUT_ECHO.search(words):
        yield _without_provider_data(words)
    if is_bad_request and not ABOUT_MEDIA.search(words):
        yield Remedy({"one_system_message": True})


def may_blame_attachments(model: str, error: Exception) -> bool:
    """Whether the request might have passed without some attachment."""
    if not isinstance(error, ProviderError) or error.code not in _REFUSALS:
        return False
    is_about_content = error.code in ("model_bad_request", "model_content_filter")
    return is_about_content or bool(ABOUT_MEDIA.search(_cause(error, model)))


def with_correction(request: ModelRequest, error: ProviderError) -> ModelRequest:
    """Tell the model that the provider could not take its tool call."""
    text = (
        f"[Your tool call was not valid, and did not run: {error.message[:_MAX_WORDS]}\n"
        "Try again, with one of your tools and arguments that fit its schema.]"
    )
    return replace(request, history=[*request.history, Message("correction", text)])


def _cause(error: ProviderError, model: str) -> str:
    """A quoted URL, or a model's name such as "llama-vision", says nothing about the cause."""
    said = error.words[:_MAX_WORDS].split()
    return " ".join(w for w in said if "://" not in w and w.strip("'\"`.,:") != model.lower())


def _without_provider_data(words: str) -> Remedy:
    changes = {"use_echo": False, "needs_short_ids": True}
    if "signature" in words:
        changes["needs_thought_signature"] = True
    if "reasoning_content" in words:
        changes["needs_reasoning"] = bool(re.match(_DEMANDED, words))
    return Remedy(changes)
