"""The inbox page. Its files hold no data, so they need no credentials; the API behind it does."""

import json
from importlib.resources import files

from fastapi import APIRouter, Response

from agui_hitl.core.errors import NotFound
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.sign_on import SingleSignOn, takes_tokens
from agui_hitl.web.guard import Guard

# Not `mimetypes`: on some systems it calls JavaScript plain text, and modules then fail to load.
_ASSET_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
PAGE_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    contents = {file.name: file.read_bytes() for file in (files(__name__) / "static").iterdir()}
    contents["offered.js"] = _offered(backend.settings.auth)

    @router.get("/inbox", include_in_schema=False)
    async def inbox() -> Response:
        return Response(contents["index.html"], media_type="text/html", headers=PAGE_HEADERS)

    @router.get("/inbox/{name}", include_in_schema=False)
    async def inbox_asset(name: str) -> Response:
        media_type = _ASSET_TYPES.get(name.rpartition(".")[2])
        if name not in contents or media_type is None:
            raise NotFound("The inbox has no such file.")
        return Response(contents[name], media_type=media_type, headers=PAGE_HEADERS)


def _offered(auth: object) -> bytes:
    """Write the module that tells the page which ways to sign in this service has."""
    ways = {"singleSignOn": isinstance(auth, SingleSignOn), "tokens": takes_tokens(auth)}
    return f"export const offered = {json.dumps(ways)};\n".encode()
