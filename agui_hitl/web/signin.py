"""The routes of single sign-on. A service has them only if its `auth` is an `OIDC`."""

import html
from string import Template

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from agui_hitl.core.errors import Error, Unavailable
from agui_hitl.core.values import well_formed
from agui_hitl.operations.backend import Backend
from agui_hitl.operations.sign_on import SingleSignOn
from agui_hitl.web.guard import Guard
from agui_hitl.web.inbox import PAGE_HEADERS

# The callback's own address holds a code.
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}

_FAILURE = Template("""<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>The sign-in failed</title>
    <link rel="icon" href="../icon.svg">
    <link rel="stylesheet" href="../base.css">
    <link rel="stylesheet" href="../signin.css">
  </head>
  <body>
    <main class="sign-in-failure">
      <h1>The sign-in failed</h1>
      <p class="notice bad">$why</p>
      <a href="../../inbox">Back to the inbox</a>
    </main>
  </body>
</html>
""")


def add_routes(router: APIRouter, backend: Backend, guard: Guard) -> None:
    settings = backend.settings
    if not isinstance(settings.auth, SingleSignOn):
        return
    from agui_hitl.auth.oidc import OIDC, attach

    assert isinstance(settings.auth, OIDC)
    sessions = attach(settings.auth, settings.public_url, settings.cors)

    # These two answer with an address, since the page's policy lets no form leave it.
    @router.post("/inbox/oidc/sign-in", include_in_schema=False)
    async def sign_in(request: Request, response: Response) -> dict[str, str]:
        response.headers.update(_PRIVATE)
        return {"url": await sessions.begin(request, response)}

    @router.post("/inbox/oidc/sign-out", include_in_schema=False)
    async def sign_out(request: Request, response: Response) -> dict[str, str | None]:
        response.headers.update(_PRIVATE)
        return {"url": await sessions.end(request, response)}

    @router.get("/inbox/oidc/callback", include_in_schema=False)
    async def callback(request: Request, cookies: Response) -> Response:
        response: Response
        try:
            await sessions.finish(request, cookies)
            # Always this address. The page itself remembers where the person was.
            response = RedirectResponse(f"{sessions.site.inbox}#signed-in", 303, _PRIVATE)
        except Error as error:
            page = _FAILURE.substitute(why=html.escape(well_formed(str(error))))
            status = 503 if isinstance(error, Unavailable) else 403
            response = HTMLResponse(page, status, PAGE_HEADERS | _PRIVATE)
        response.raw_headers.extend(cookies.raw_headers)
        return response
