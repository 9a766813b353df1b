"""Odd tokens, keys, cookies and answers of a sign-in provider give a refusal or a usable caller."""

import itertools
import json
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import FastAPI, Response
from fastapi.security import HTTPAuthorizationCredentials
from hypothesis import given
from hypothesis import strategies as st

from agui_hitl import Caller
from agui_hitl.auth import OIDC, ApiKeys
from agui_hitl.core.errors import Unauthenticated
from tests.limits.fuzzing import ODD, as_bytes, damaged, examples, garbled, nested, one_of
from tests.limits.office import SECRET, is_refused, jwt_auth, office, token
from tests.support.chat import Chat
from tests.support.serving import serving_app

CLAIMS = {"sub": "requester", "roles": ["finance"], "org": "a", "x": {"plan": "large"}}
SITE = "http://127.0.0.1"


async def caller_of(text):
    try:
        return await jwt_auth()(HTTPAuthorizationCredentials(scheme="Bearer", credentials=text))
    except Unauthenticated as error:
        return str(error)


async def can_work(http, headers):
    """Whether the caller's thread can be stored, and its approval be found again."""
    chat = Chat(http, headers=headers)
    await chat.say("Pay.")
    listed = await http.get(f"/approvals?q=pay&threadId={chat.thread_id}", headers=headers)
    return listed.json()["total"] == 1 and (await http.get("/audit", headers=headers)).is_success


async def test_each_odd_claim_is_refused_or_gives_a_caller_that_can_be_stored():
    names = [*CLAIMS, "iss", "aud", "exp", "nbf", "iat", "jti"]
    for name, value in itertools.product(names, ODD):
        caller = await caller_of(token(CLAIMS | {name: value}))
        if isinstance(caller, Caller):
            parts = [caller.id, caller.roles, caller.tenant, caller.claims]
            assert json.dumps(parts, ensure_ascii=False, allow_nan=False).encode()
        else:
            assert caller.startswith("The token"), (name, value)


@pytest.mark.parametrize("kind", ["sqlite", "redis", "postgres"])
async def test_the_oddest_and_largest_callers_can_work_on_each_store(request, kind):
    odd = "\x1b[2J\0*/%:{\r\n😀"
    callers = [
        {"sub": odd, "roles": [odd, ""], "org": odd, "x": {odd: 10**400}},
        {"sub": "😀" * 1000, "roles": ["😀" * 1000], "org": "😀" * 256, "x": nested(63)},
        {"roles": [f"{number:x}" for number in range(1000)]},
    ]
    async with office(request.getfixturevalue(f"{kind}_url")) as http:
        for claims in callers:
            assert await can_work(http, {"authorization": f"Bearer {token(CLAIMS | claims)}"})


@examples(100)
@given(st.data())
async def test_a_token_that_was_changed_names_no_other_caller(data):
    valid = token(CLAIMS)
    header = json.dumps(data.draw(damaged({"alg": "HS256", "kid": "a", "crit": [], "b64": True})))
    other = jwt.utils.base64url_encode(header.encode()).decode() + valid[valid.index(".") :]
    # A header's bytes are read as Latin-1.
    changed = as_bytes(data.draw(garbled(valid) | st.just(other))).decode("latin-1")
    caller = await caller_of(changed)
    assert isinstance(caller, str) or caller == await caller_of(valid)


@examples(30)
@given(garbled("the-key"))
async def test_only_the_very_key_names_its_caller(key):
    key = as_bytes(key).decode("latin-1")
    try:
        caller = await ApiKeys({"the-key": Caller("a")})(None, key)
    except Unauthenticated:
        caller = None
    assert (caller is not None) == (key == "the-key")


@pytest.fixture
async def firm(sqlite_url):
    """A service, and a provider whose token endpoint gives `firm.answer`."""
    app, firm = FastAPI(), SimpleNamespace(key=ec.generate_private_key(ec.SECP256R1()))
    public = jwt.algorithms.ECAlgorithm.to_jwk(firm.key.public_key(), as_dict=True)

    @app.get("/.well-known/openid-configuration")
    async def configuration():
        names = ("authorization_endpoint", "token_endpoint", "jwks_uri")
        found = {"issuer": firm.issuer, "id_token_signing_alg_values_supported": ["ES256"]}
        return found | {name: f"{firm.issuer}/{name}" for name in names}

    @app.get("/jwks_uri")
    async def keys():
        return {"keys": [public | {"kid": "a"}]}

    @app.post("/token_endpoint")
    async def tokens():
        return Response(json.dumps(firm.answer), media_type="application/json")

    async with serving_app(app) as provider:
        firm.issuer = str(provider.base_url).rstrip("/")
        claims = {"tenant_claim": "org", "claims": ["x"]}
        auth = OIDC(issuer=firm.issuer, client_id="office", session_secret=SECRET, **claims)
        async with office(sqlite_url, auth=auth, public_url=SITE) as firm.http:
            firm.http.headers = {"origin": SITE}
            yield firm


@examples(20)
@given(data=st.data(), odd=one_of("claims", "claims", "answer", "query", "cookie", "nothing"))
async def test_an_odd_sign_in_fails_with_a_page_or_gives_a_session_that_works(firm, data, odd):
    def maybe(name, value, spoil):
        return data.draw(spoil(value)) if odd == name else value

    http = firm.http
    http.cookies.clear()
    asked = dict(parse_qsl(urlsplit((await http.post("/inbox/oidc/sign-in")).json()["url"]).query))
    own, now = maybe("claims", CLAIMS, damaged), int(time.time())
    usual = {"iss": firm.issuer, "aud": "office", "nonce": asked["nonce"], "iat": now}
    claims = usual | {"exp": now + 600} | own if isinstance(own, dict) else own
    id_token = jwt.api_jws.encode(json.dumps(claims).encode(), firm.key, "ES256", {"kid": "a"})
    answer = {"access_token": "a", "token_type": "Bearer", "expires_in": 60, "id_token": id_token}
    firm.answer = maybe("answer", answer, damaged)
    query = {"state": asked["state"], "code": "a", "iss": firm.issuer}
    if odd == "query":
        name = data.draw(one_of(*query, "error"))
        query[name] = as_bytes(data.draw(garbled(query.get(name, "access_denied"))))
    back = await http.get(f"/inbox/oidc/callback?{urlencode(query)}")

    if odd == "cookie":
        [(name, sealed)] = http.cookies.items()
        changed = urlencode({name: as_bytes(data.draw(garbled(sealed)))})
        me = await http.get("/me", headers={"cookie": changed})
        assert is_refused(me) or me.json()["id"] == "requester"
    elif back.status_code == 303:
        assert await can_work(http, {})
    else:
        assert odd != "nothing"
        assert (back.status_code in (403, 503), "sign-in failed" in back.text) == (True, True)
        assert (await http.get("/me")).status_code == 401
