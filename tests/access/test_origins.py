"""What a page from another origin can do."""

import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from fastapi import Request

from agui_hitl import Caller
from tests.access.office import KEYS, headers
from tests.access.test_every_route import PUBLIC, address, routes_of
from tests.support.browser import chromium
from tests.support.chat import Chat
from tests.support.serving import eventually, serving

APP, OTHER = "https://app.example", "https://other.example"
PREFLIGHT = {
    "access-control-request-method": "POST",
    "access-control-request-headers": "authorization,content-type",
}


async def paused(http, **options):
    """The path that decides a new approval."""
    chat = Chat(http, **options)
    await chat.say("note it")
    return f"/approvals/{chat.cards[0]['id']}/decision"


@pytest.mark.parametrize("cors", [[], [APP]])
async def test_without_auth_every_route_refuses_another_origin(office, sqlite_url, cors):
    service = office.service(sqlite_url, cors=cors)
    async with serving(service) as http:
        for route in set(routes_of(service)) - PUBLIC:
            for origin in (OTHER, "null", "http://127.0.0.1:1", f"{APP}.other.example"):
                response = await http.request(*address(route), headers={"origin": origin})
                assert response.status_code == 403, (route, origin)
                assert response.json()["code"] == "origin_not_allowed"
                assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    ("host", "status"),
    [("127.0.0.1:80", 200), ("localhost:80", 200), ("[::1]:80", 200), ("rebound.example:80", 403)],
)
async def test_without_auth_the_same_origin_must_be_loopback(office, sqlite_url, host, status):
    async with serving(office.service(sqlite_url)) as http:
        page = {"host": host, "origin": f"http://{host}"}
        write = await http.post(await paused(http), json={"approved": True}, headers=page)
        # A browser names no origin when a page reads from its own.
        read = await http.get("/threads", headers={"host": host, "user-agent": "Mozilla/5.0"})
    assert (write.status_code, read.status_code) == (status, status)


@pytest.mark.parametrize("cors", [[], [APP]])
async def test_cors_lets_in_the_listed_origins_alone(office, sqlite_url, cors):
    service = office.service(sqlite_url, auth=KEYS, cors=cors)
    async with serving(service) as http:
        for origin in (APP, OTHER):
            allowed = origin if origin in cors else None
            for route in routes_of(service):
                _, path = address(route)
                preflight = await http.options(path, headers={"origin": origin, **PREFLIGHT})
                assert preflight.is_success == bool(allowed), route
                assert preflight.headers.get("access-control-allow-origin") == allowed
            chat = Chat(http, headers={"origin": origin, **headers("requester")})
            stream = await chat.post(chat.saying("note it"))
            refusal = await http.get("/me", headers={"origin": origin})
            for response in (stream, refusal):
                assert response.headers.get("access-control-allow-origin") == allowed


async def test_cors_for_everyone_allows_no_cookies(office, sqlite_url):
    async with serving(office.service(sqlite_url, auth=KEYS, cors=["*"])) as http:
        preflight = await http.options("/", headers={"origin": OTHER, **PREFLIGHT})
    assert preflight.headers["access-control-allow-origin"] == "*"
    assert "access-control-allow-credentials" not in preflight.headers


def signed_in_browser(request: Request):
    return Caller("requester") if {"cookie", "authorization"} & set(request.headers) else None


COOKIE, CROSS_SITE = {"cookie": "session=1"}, {"sec-fetch-site": "cross-site"}


@pytest.mark.parametrize(
    ("cors", "sent"),
    [
        pytest.param([], COOKIE | CROSS_SITE, id="cookie"),
        pytest.param([APP], COOKIE | CROSS_SITE, id="another origin is listed"),
        pytest.param(["*"], COOKIE | CROSS_SITE, id="cors for everyone"),
        pytest.param([], COOKIE, id="plain http, where browsers send no Sec-Fetch-Site"),
        pytest.param([], {"authorization": "Basic dTpw"} | CROSS_SITE, id="remembered password"),
    ],
)
async def test_a_form_cannot_borrow_the_browsers_sign_in(office, sqlite_url, cors, sent):
    async with serving(office.service(sqlite_url, auth=signed_in_browser, cors=cors)) as http:
        path = await paused(http, headers=COOKIE)
        form = {"origin": OTHER, "content-type": "text/plain", **sent}
        response = await http.post(path, content='{"approved": true}', headers=form)
    assert response.status_code == 403
    assert office.ran == []


@asynccontextmanager
async def blank_site():
    async def page(request):
        return web.Response(text="<title>Another origin</title>", content_type="text/html")

    runner = web.ServerRunner(web.Server(page), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@pytest.mark.programs
async def test_in_a_browser_only_a_listed_origin_drives_the_service(office, sqlite_url):
    fetch = "([url, init]) => fetch(url, init).then(r => r.status, () => 'blocked')"
    yes = {"method": "POST", "body": json.dumps({"approved": True})}
    as_json = {**yes, "headers": {"content-type": "application/json"}}
    async with (
        blank_site() as listed,
        blank_site() as other,
        serving(office.service(sqlite_url, cors=[listed])) as http,
        chromium() as browser,
    ):
        decision, approvals = (
            str(http.base_url.join(p)) for p in (await paused(http), "/approvals")
        )
        page = await browser.new_page()
        await page.goto(other)
        assert await page.evaluate(fetch, [approvals, {}]) == "blocked"
        assert await page.evaluate(fetch, [decision, as_json]) == "blocked"
        assert await page.evaluate(fetch, [decision, {**yes, "mode": "no-cors"}]) == 0
        assert (await http.get("/approvals")).json()["items"][0]["status"] == "pending"

        await page.goto(listed)
        assert await page.evaluate(fetch, [decision, as_json]) == 200
        await eventually(lambda: office.ran == ["note it"])
