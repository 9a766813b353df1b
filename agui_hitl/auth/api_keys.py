"""Callers who show an API key."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from agui_hitl.approvals.access import LOCAL
from agui_hitl.core.errors import Unauthenticated
from agui_hitl.core.values import Caller

_KEY_AS_BEARER = HTTPBearer(scheme_name="ApiKeyBearer", auto_error=False)
_KEY_IN_HEADER = APIKeyHeader(name="X-API-Key", scheme_name="ApiKeyHeader", auto_error=False)


class ApiKeys:
    """Authenticates callers by API key. Each key stands for one caller.

    A client sends its key as `Authorization: Bearer KEY` or as `X-API-Key: KEY`.

    Example:
        auth = ApiKeys({os.environ["ANA_KEY"]: Caller("ana", roles=["finance"])})
        service = Service(agent, auth=auth)

    Args:
        keys: The caller that each key stands for. A key must be visible ASCII without spaces,
            and no caller may have the reserved id "local".
    """

    def __init__(self, keys: Mapping[str, Caller]) -> None:
        if not keys:
            raise ValueError("ApiKeys needs at least one key.")
        for number, (key, caller) in enumerate(keys.items(), 1):
            if not isinstance(key, str) or not isinstance(caller, Caller):
                raise TypeError("ApiKeys takes {key: Caller(id, roles)}.")
            if not key or not all("!" <= character <= "~" for character in key):
                # The caller's id is not named, since it may have been swapped with the key.
                raise ValueError(f"API key number {number} must be visible ASCII, without spaces.")
            if caller.id == LOCAL.id:
                raise ValueError(f"The caller id {LOCAL.id!r} is reserved. Choose another.")
        self._callers = [(_digest(key), caller) for key, caller in keys.items()]

    async def __call__(
        self,
        bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_KEY_AS_BEARER)],
        header: Annotated[str | None, Depends(_KEY_IN_HEADER)],
    ) -> Caller:
        """Return the caller whose key a request holds. FastAPI calls this as a dependency.

        Args:
            bearer: The request's `Authorization: Bearer` credentials, if any.
            header: The request's `X-API-Key` header, if any.

        Raises:
            Unauthenticated: The key is missing or unknown.
        """
        # X-API-Key comes first, since a gateway may use Authorization for a token of its own.
        key = header or (bearer.credentials if bearer else None)
        if not key:
            raise Unauthenticated("Send an API key, as `Authorization: Bearer` or `X-API-Key`.")
        given = _digest(key)
        found = [caller for known, caller in self._callers if hmac.compare_digest(known, given)]
        if not found:
            raise Unauthenticated("The API key is not known.")
        return found[0]


def _digest(key: str) -> bytes:
    """Hash a key to a fixed length, so that comparing keys does not reveal their lengths."""
    return hashlib.sha256(key.encode()).digest()
