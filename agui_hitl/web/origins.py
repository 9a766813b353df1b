"""Keeping other sites' pages from driving the service through a user's browser."""

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import Request

from agui_hitl.core.errors import Forbidden


def check_without_auth(request: Request, cors: Sequence[str]) -> None:
    """Refuse other sites' pages. Without auth, whoever can send a request may do anything."""
    headers = request.headers
    origin, host = headers.get("origin"), headers.get("host", "")
    if origin is None and not headers.get("user-agent", "").startswith("Mozilla/"):
        return
    # A browser names no origin when a page reads from its own.
    origins = [origin] if origin else [f"http://{host}", f"https://{host}"]
    if "*" in cors or any(each in cors for each in origins):
        return
    # A name that someone else controls can be pointed at this machine, so it is not enough.
    if origins[0].partition("://")[2] != host or not is_loopback(host):
        raise Forbidden(
            "This service has no auth, so it serves pages only from its own loopback address. "
            "List the page's origin in Service(cors=[...]).",
            code="origin_not_allowed",
        )


def check_forgery(request: Request, cors: Sequence[str]) -> None:
    """Refuse a cross-site post without a preflight, since cookies and logins ride along with it."""
    headers = request.headers
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if request.method != "POST" or origin in cors:
        return
    # Over plain HTTP, browsers send no Sec-Fetch-Site.
    foreign = (
        site in ("cross-site", "same-site")
        if site
        else origin is not None and origin.partition("://")[2] != headers.get("host")
    )
    preflighted = (
        headers.get("content-type", "").startswith("application/json")
        or headers.get("authorization", "").lower().startswith("bearer ")
        or "x-api-key" in headers
    )
    if foreign and not preflighted:
        raise Forbidden("A post from another site must be JSON.", code="origin_not_allowed")


def is_loopback(host: str) -> bool:
    """Whether a Host header, with or without a port, names this machine."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
