"""Single sign-on over HTTP: what it accepts from a provider, and what a session may do."""

import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace
from typing import Annotated
from uuid import uuid4

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi import Depends, Header, Response
from fastapi.security import HTTPBearer

from agui_hitl import Caller
from agui_hitl.auth import JWT, OIDC, sessions
from tests.access import test_jwt
from tests.access.office import KEYS, headers
from tests.access.provider import Provider
from tests.access.test_every_route import PUBLIC, address, routes_of
from tests.cli.driving import run
from tests.support.serving import serving

# The service is reached at another address, as it is behind a proxy.
ORIGIN = "http://approvals.example"
OWN = {"origin": ORIGIN}
CLIENT = {"client_id": "inbox", "client_secret": "c" * 32, "session_secret": "s" * 32}
WRONG, DOWN = "an answer that cannot be used", "cannot be reached"


@pytest.fixture
async def provider():
    async with Provider().running() as provider:
        yield provider


@pytest.fixture
async def start(office, provider):
    async with AsyncExitStack() as stack:

        async def start(public_url=ORIGIN, cors=(), **options):
            auth = OIDC(issuer=provider.url, **CLIENT | options)
            service = office.service("memory://", auth=auth, public_url=public_url, cors=cors)
            http = await stack.enter_async_context(serving(service))
            http.routes = routes_of(service)
            return http

        yield start


async def begin(http):
    response = await http.post("/inbox/oidc/sign-in", headers=OWN)
    return httpx.URL(response.raise_for_status().json()["url"]).params


async def finish(http, asked, **changes):
    answer = {"state": asked["state"], "code": asked["nonce"], **changes}
    return await http.get("/inbox/oidc/callback", params=answer)


async def sign_in(http, **changes):
    return await finish(http, await begin(http), **changes)


async def who(http, **options):
    return (await http.get("/me", **options)).json().get("id")


def set_clock(monkeypatch, now):
    monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: now))


async def test_the_addresses_come_from_public_url_alone(start):
    http = await start("HTTP://Approvals.Example:80/")
    http.headers.update({"x-forwarded-host": "other.example"})
    asked = await begin(http)
    assert asked["redirect_uri"] == f"{ORIGIN}/inbox/oidc/callback"
    assert (asked["code_challenge_method"], asked["scope"]) == ("S256", "openid profile")
    response = await finish(http, asked, next="https://other.example")
    assert response.headers["location"] == f"{ORIGIN}/inbox#signed-in"
    assert await who(http) == "approver"
    assert (await finish(http, asked)).status_code == 303, "The Back button is no error."


async def test_a_wrong_answer_gives_a_plain_page_and_no_session(start, provider):
    http = await start()
    cases = [
        ({"claims": {"iss": "https://other.example"}}, WRONG),
        ({"claims": {"aud": "other"}}, WRONG),
        ({"claims": {"aud": ["inbox", "other"], "azp": "other"}}, WRONG),
        ({"claims": {"exp": int(time.time()) - 120}}, WRONG),
        ({"claims": {"exp": None}}, WRONG),
        ({"claims": {"nonce": "other"}}, WRONG),
        ({"claims": {"nonce": None}}, WRONG),
        ({"claims": {"sub": ""}}, WRONG),
        ({"claims": {"at_hash": "other"}}, WRONG),
        ({"key": rsa.generate_private_key(65537, 2048)}, WRONG),
        ({"key": None, "algorithm": "none"}, WRONG),
        ({"key": CLIENT["client_secret"], "algorithm": "HS256"}, WRONG),
        ({"tokens": {"id_token": None}}, WRONG),
        ({"tokens": {"id_token": 1}}, WRONG),
        ({"userinfo": {"sub": "other", "roles": ["operator"]}}, WRONG),
        ({"statuses": {"token": 200}}, WRONG),
        ({"statuses": {"token": 502}}, DOWN),
        ({"statuses": {"keys": 500}}, DOWN),
        ({"statuses": {"userinfo": 503}}, DOWN),
        ({"configuration": {"authorization_response_iss_parameter_supported": True}}, WRONG),
        ({"tokens": {"error": "invalid_client"}}, "refused the request (invalid_client)"),
        ({"claims": {"roles": [1]}}, "not a list of text"),
        ({"claims": {"sub": "local", "roles": []}}, "reserved"),
        ({"claims": {"_claim_names": {"roles": "source"}}}, "left out your roles"),
        ({"claims": {"roles": [uuid4().hex for _ in range(1000)]}}, "only_roles"),
    ]
    for changes, message in cases:
        vars(provider).update(vars(Provider()) | changes)
        page = await sign_in(http)
        assert message in page.text, changes
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert not http.cookies, changes
    vars(provider).update(vars(Provider()))
    assert WRONG in (await sign_in(http, iss="https://other.example")).text
    assert "phone" not in (await sign_in(http, error="<b>phone", error_description="phone")).text
    assert (await sign_in(http)).status_code == 303


async def test_nobody_is_sent_to_a_provider_that_is_set_up_wrongly(start, provider, caplog):
    http = await start()
    for name, value, logged in [
        ("issuer", "https://other.example", "calls itself"),
        ("authorization_endpoint", "javascript:alert(1)", "authorization_endpoint"),
        ("end_session_endpoint", "http://other.example", "end_session_endpoint"),
        ("jwks_uri", None, "jwks_uri"),
        ("code_challenge_methods_supported", ["plain"], "S256"),
    ]:
        provider.configuration = {name: value}
        assert WRONG in (await http.post("/inbox/oidc/sign-in", headers=OWN)).json()["detail"]
        assert logged in caplog.messages[-1]


async def test_an_attempt_belongs_to_one_browser_for_a_short_time(start, monkeypatch):
    http, stranger = await start(), await start()
    attempts = [await begin(http) for _ in range(7)]
    assert len(http.cookies) == 5
    assert (await finish(stranger, attempts[-1])).status_code == 403
    for state in ("", "é\r\n", attempts[0]["state"]):
        assert (await finish(http, attempts[-1], state=state)).status_code == 403
    set_clock(monkeypatch, time.time() + 16 * 60)
    assert "took too long" in (await finish(http, attempts[-1])).text
    assert await who(http) is None


async def test_claims_map_as_for_a_jwt_and_userinfo_only_fills_gaps(start, provider):
    provider.configuration = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    provider.claims = {"oid": "controller", "realm": {"roles": ["finance", "staff"]}}
    provider.userinfo |= {"oid": "other", "org": 7}
    names = {"id_claim": "oid", "roles_claim": "realm.roles", "tenant_claim": "org"}
    http = await start(**names, only_roles=["finance", "legal"])
    await sign_in(http)
    me = (await http.get("/me")).json()
    assert (me["id"], me["roles"], me["tenant"]) == ("controller", ["finance"], "7")
    assert provider.posted["client_secret"] == CLIENT["client_secret"]


async def test_a_session_opens_only_unchanged_and_under_the_same_settings(start):
    http = await start(client_secret=None)
    await sign_in(http)
    [(name, value)] = http.cookies.items()
    same, cookie = await start(), {"cookie": f"{name}={value}"}
    assert await who(same, headers=cookie) == "approver"
    for changed in (value[:-9], value[:40] + value[41:], "é", ""):
        assert await who(same, headers={"cookie": f"{name}={changed}".encode()}) is None
    for other in ({"session_secret": "t" * 32}, {"tenant_claim": "org"}):
        assert await who(await start(**other), headers=cookie) is None


async def test_a_session_ends_on_time_and_its_stream_with_it(start, monkeypatch):
    http = await start(session_lifetime=3600)
    began = time.time() - 3599
    set_clock(monkeypatch, began)
    await sign_in(http)
    async with asyncio.timeout(60):
        assert (await http.get("/approvals/stream")).status_code == 200
    set_clock(monkeypatch, began + 3600)
    assert (await http.get("/me")).status_code == 401


async def test_no_unsafe_route_takes_a_session_from_another_origin(start):
    http = await start(cors=["*", "http://app.example"])
    await sign_in(http)
    unsafe = [route for route in http.routes if route not in PUBLIC and route[:3] != "GET"]
    assert {route.split()[0] for route in unsafe} == {"POST", "PUT", "PATCH", "DELETE"}
    for route in unsafe:
        for origin in (None, "null", "*", f"{ORIGIN}:81", "http://www.approvals.example"):
            sent = {"authorization": "Bearer any"} | ({"origin": origin} if origin else {})
            response = await http.request(*address(route), json={}, headers=sent)
            assert response.json()["code"] == "origin_not_allowed", (route, origin)
    listed = {"origin": "http://app.example"}
    for sent in (OWN, listed):
        assert (await http.delete("/threads/none", headers=sent)).status_code == 404
    assert (await http.post("/inbox/oidc/sign-out", headers=listed)).status_code == 403
    assert await who(http) == "approver"


async def test_sign_out_works_whatever_the_provider_does(start, provider):
    http = await start()
    for changes, ends_there in [
        ({}, True),
        ({"configuration": {"end_session_endpoint": None}}, False),
        ({"statuses": {"openid-configuration": 500}}, False),
    ]:
        await sign_in(http)
        assert "prompt" not in await begin(http)
        vars(provider).update(changes)
        url = (await http.post("/inbox/oidc/sign-out", headers=OWN)).json()["url"]
        assert ("id_token_hint=" in url) if ends_there else url is None
        assert await who(http) is None
        vars(provider).update(vars(Provider()))
        assert (await begin(http))["prompt"] == "login"


async def test_keys_and_tokens_work_beside_sessions_and_come_first(start):
    tokens = JWT(secret=test_jwt.SECRET, **test_jwt.NAMES)
    bearer = {"authorization": f"Bearer {test_jwt.token(sub='counsel')}"}
    for also, sent in ((KEYS, headers("counsel")), (tokens, bearer)):
        http = await start(also=also)
        assert (await who(http), await who(http, headers=sent)) == (None, "counsel")
        await sign_in(http)
        assert (await who(http), await who(http, headers=sent)) == ("approver", "counsel")
        assert await who(http, headers={"authorization": "Bearer wrong"}) is None
        assert (await http.delete("/threads/none", headers=sent)).status_code == 404


async def test_a_dependency_of_ones_own_is_solved_only_when_it_is_needed(start):
    steps = []

    def database():
        steps.append("opened")
        yield
        steps.append("closed")

    def own(
        bearer: Annotated[object, Depends(HTTPBearer())],
        connection: Annotated[None, Depends(database)],
        team: Annotated[str, Header()],
        response: Response,
    ):
        response.headers["x-checked"] = "yes"
        return Caller(f"{team}-{bearer.credentials}")

    http = await start(also=own)
    sent = {"authorization": "Bearer program"}
    response = await http.get("/me", headers=sent | {"team": "billing"})
    assert (response.json()["id"], response.headers["x-checked"]) == ("billing-program", "yes")
    await sign_in(http)
    assert await who(http) == "approver"
    assert steps == ["opened", "closed"]
    assert (await http.get("/me", headers=sent)).status_code == 401


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"issuer": "http://login.example"}, "https URL"),
        ({"client_id": ""}, "client id"),
        ({"session_secret": "short"}, "32 bytes"),
        ({"session_lifetime": 0}, "above zero"),
        ({"scopes": "openid groups"}, "list of names"),
        ({"also": [KEYS]}, "one auth dependency"),
    ],
)
def test_bad_settings_name_their_cause(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        OIDC(**{"issuer": "https://login.example", **CLIENT, **changes})


@pytest.mark.parametrize("flag", ["--oidc-tenant-claim", "--oidc-issuer"])
def test_an_empty_flag_does_not_turn_a_check_off(flag):
    error = run("serve", "tests.signin.firm:agent", flag, "", code=1).err
    assert f"{flag} is empty" in error


def test_it_needs_the_address_of_one_service(office):
    auth = OIDC(issuer="https://login.example", **CLIENT)
    with pytest.raises(ValueError, match="public_url"):
        routes_of(office.service("memory://", auth=auth))
    routes_of(office.service("memory://", auth=auth, public_url=ORIGIN))
    with pytest.raises(ValueError, match="another service"):
        routes_of(office.service("memory://", auth=auth, public_url=f"{ORIGIN}/other"))


def test_only_its_use_needs_the_extra():
    program = f"""
import sys
sys.modules["authlib"] = None
from agui_hitl.auth import OIDC, Caller, Unauthenticated, Unavailable
OIDC(issuer="https://login.example", **{CLIENT})
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stderr.endswith("pip install 'agui-hitl[oidc]'\n")
