"""The encrypted cookies of one service. They hold all that any worker knows of a sign-in."""

import base64
import hashlib
import hmac
import math
import zlib
from dataclasses import dataclass
from typing import Self, TypeVar
from urllib.parse import quote, urlsplit

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from fastapi import Request, Response

from agui_hitl.core.values import derived_id

T = TypeVar("T")

COOKIE_CHARS = 3500
"""A browser drops a cookie above 4,096 bytes, so a longer value is split."""
MOST_CHARS = 2 * COOKIE_CHARS
"""Common proxies refuse a Cookie header above 8 KiB."""

_PARTS = ("", ".2")


@dataclass(frozen=True)
class Site:
    """A service's public address, as a browser spells it."""

    origin: str
    prefix: str

    @classmethod
    def at(cls, public_url: str) -> Self:
        parts = urlsplit(public_url)
        name = (parts.hostname or "").encode("idna").decode()
        host = f"[{name}]" if ":" in name else name
        is_usual = parts.port in (None, 443 if parts.scheme == "https" else 80)
        port = "" if is_usual else f":{parts.port}"
        return cls(f"{parts.scheme}://{host}{port}", quote(parts.path.rstrip("/"), "/%:@+,="))

    @property
    def inbox(self) -> str:
        return f"{self.origin}{self.prefix}/inbox"

    @property
    def callback(self) -> str:
        return f"{self.inbox}/oidc/callback"

    @property
    def is_secure(self) -> bool:
        return self.origin.startswith("https:")


class Cookies:
    """Reads and writes values that only this service can open, each only under its own name.

    Args:
        context: What the values depend on. If it changes, the old ones no longer open.
    """

    def __init__(self, site: Site, secret: bytes, context: object) -> None:
        # Browsers share cookies between ports, and `__Host-` allows no path, so the name differs.
        name = f"agui-hitl-{derived_id(site.inbox)[:8]}-"
        self._stem = f"__Host-{name}" if site.is_secure else name
        self._path = "/" if site.is_secure else site.prefix or "/"
        self._is_secure = site.is_secure
        self._key = hmac.digest(secret, msgspec.json.encode([site, context]), hashlib.sha256)

    def seal(self, name: str, value: object) -> str:
        packed = zlib.compress(msgspec.json.encode(value), 9)
        return self._cipher(name).encrypt(packed).decode().rstrip("=")

    def read(self, request: Request, name: str, kind: type[T]) -> T | None:
        sealed = "".join(request.cookies.get(self._stem + name + part, "") for part in _PARTS)
        try:
            packed = self._cipher(name).decrypt(sealed + "=" * (-len(sealed) % 4))
            return msgspec.json.decode(zlib.decompress(packed), type=kind)
        except (InvalidToken, ValueError, msgspec.DecodeError):
            return None

    def names(self, request: Request) -> list[str]:
        ours = (name for name in request.cookies if name.startswith(self._stem))
        return [name.removeprefix(self._stem) for name in ours]

    def write(self, response: Response, name: str, sealed: str, seconds: float) -> None:
        """Set a value from `seal`, of at most `MOST_CHARS`. An empty one removes the cookie."""
        for index, part in enumerate(_PARTS):
            piece = sealed[index * COOKIE_CHARS : (index + 1) * COOKIE_CHARS]
            response.set_cookie(
                self._stem + name + part,
                piece,
                max_age=math.ceil(seconds) if piece else 0,
                path=self._path,
                secure=self._is_secure,
                httponly=True,
                # With Strict, they would not come along on the way back from the provider.
                samesite="lax",
            )

    def remove(self, response: Response, name: str) -> None:
        self.write(response, name, "", 0)

    def _cipher(self, name: str) -> Fernet:
        key = hmac.digest(self._key, name.encode(errors="replace"), hashlib.sha256)
        return Fernet(base64.urlsafe_b64encode(key))
