"""The tries that one reply takes, and what they teach about the provider."""

import logging
from collections.abc import Callable
from dataclasses import replace

from agui_hitl.models.base import ModelRequest
from agui_hitl.models.openai.errors import ProviderError
from agui_hitl.models.openai.quirks import ProviderQuirks
from agui_hitl.models.openai.refusals import Changes, Remedy, remedies, with_correction

_MAX_REMEDIES = 6
_MAX_CORRECTIONS = 2

logger = logging.getLogger(__name__)


class Attempts:
    """Holds the body to send, and changes it after each refusal that a change may overcome."""

    def __init__(
        self,
        request: ModelRequest,
        quirks: ProviderQuirks,
        encode: Callable[[ModelRequest, ProviderQuirks], bytes],
    ) -> None:
        self.body = encode(request, quirks)
        self._request, self._quirks, self._encode = request, quirks, encode
        self._refused: set[int] = set()
        self._applied: list[tuple[Remedy, ProviderError]] = []
        """Each remedy so far, with the refusal that it answered."""
        self._corrections = 0

    @property
    def lessons(self) -> Changes:
        """What holds for every thread, given that the last try succeeded."""
        lessons: Changes = {}
        for position, (remedy, _) in enumerate(self._applied):
            later = self._applied[position + 1 :]
            came_again = any(remedy in remedies(error, self._quirks) for _, error in later)
            if remedy.is_lesson and not came_again:
                lessons |= remedy.changes
        return lessons

    def retry(self, error: ProviderError) -> bool:
        """Make the next body, and return whether there is one. None is ever sent twice."""
        self._refused.add(hash(self.body))
        if error.code == "model_bad_response":
            return self._correct(error)
        if len(self._applied) == _MAX_REMEDIES:
            return False
        for remedy in remedies(error, self._quirks):
            quirks = replace(self._quirks, **remedy.changes)
            body = self._encode(self._request, quirks)
            if hash(body) not in self._refused:
                logger.warning("The provider refused a request. Trying %s.", remedy.changes)
                self.body, self._quirks = body, quirks
                self._applied.append((remedy, error))
                return True
        return False

    def _correct(self, error: ProviderError) -> bool:
        if self._corrections == _MAX_CORRECTIONS:
            return False
        logger.warning("The provider could not read a tool call. Asking the model again.")
        self._corrections += 1
        self._request = with_correction(self._request, error)
        self.body = self._encode(self._request, self._quirks)
        return True
