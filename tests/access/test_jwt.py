import asyncio
import time
from contextlib import AsyncExitStack

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from fastapi.security import HTTPAuthorizationCredentials

from agui_hitl.auth import JWT, tokens
from tests.support.serving import eventually, serving

SECRET = "s" * 64
NAMES = {"issuer": "https://issuer.example", "audience": "approvals"}
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}


def token(key=SECRET, algorithm="HS256", kid=None, **changes):
    usual = {
        "iss": NAMES["issuer"],
        "aud": "approvals",
        "sub": "approver",
        "exp": time.time() + 3600,
    }
    claims = {name: value for name, value in (usual | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, {"kid": kid} if kid else None)


def signed(algorithm):
    """Each key's id is the name of its algorithm."""
    return token(KEYS[algorithm], algorithm, algorithm)


def public(algorithm, **more):
    jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(KEYS[algorithm].public_key(), as_dict=True)
    return {**jwk, "kid": algorithm, **more}


@pytest.fixture
async def sign_in_with(office, sqlite_url):
    async with AsyncExitStack() as stack:

        async def sign_in_with(**options):
            service = office.service(sqlite_url, auth=JWT(**NAMES, **options))
            http = await stack.enter_async_context(serving(service))

            def sign_in(token):
                return http.get("/me", headers={"authorization": f"Bearer {token}"})

            sign_in.http = http
            return sign_in

        yield sign_in_with


class Issuer:
    def __init__(self):
        self.keys, self.fetches, self.failure = [public("RS256")], 0, None
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def handle(self, request):
        self.fetches += 1
        await self.may_answer.wait()
        if self.failure:
            return web.Response(**self.failure)
        return web.json_response({"keys": self.keys})


@pytest.fixture
async def issuer(sign_in_with, monkeypatch):
    monkeypatch.setattr(tokens, "_FETCH_GAP_SECONDS", 0)
    monkeypatch.setattr(tokens, "_FETCH_TIMEOUT_SECONDS", 60)
    issuer = Issuer()
    runner = web.ServerRunner(web.Server(issuer.handle), shutdown_timeout=0.1)
    await runner.setup()
    site = web.TCPSite(runner, "127.0.0.1", 0)
    await site.start()
    issuer.stop = site.stop
    issuer.sign_in = await sign_in_with(jwks_url=f"http://127.0.0.1:{runner.addresses[0][1]}/keys")
    yield issuer
    issuer.may_answer.set()
    await runner.cleanup()


async def test_each_flaw_of_a_token_is_named(sign_in_with):
    sign_in = await sign_in_with(secret=SECRET)
    assert (await sign_in(token(aud=["other", "approvals"]))).json()["id"] == "approver"
    assert "Send a token" in (await sign_in.http.get("/me")).text
    for flawed, says in [
        (token(exp=time.time() - 120), "expired"),
        (token(nbf=time.time() + 3600), "not valid yet"),
        (token(iss="https://issuer"), "another issuer"),
        (token(aud="other"), "another audience"),
        (token(aud="approvals-2"), "another audience"),
        (token(aud={"approvals": 1}), "another audience"),
        (token(aud=["approvals", 1]), "another audience"),
        (token(aud=[]), "no aud claim"),
        (token(aud=None, client_id="approvals"), "no aud claim"),
        *((token(**{claim: None}), f"no {claim} claim") for claim in ("iss", "aud", "exp", "sub")),
        (token(sub=""), "sub claim is empty"),
        (token(sub=7), "malformed"),
        (token(exp="soon"), "malformed"),
        (token(exp=[]), "malformed"),
        (token(exp=float("inf")), "malformed"),
        (token(roles=[{"name": "finance"}]), "roles claim"),
        (token("another secret" * 5), "signature"),
        (token(None, "none"), "algorithm"),
        (signed("RS256"), "algorithm"),
        ("not.a.token", "malformed"),
    ]:
        response = await sign_in(flawed)
        assert response.status_code == 401, says
        assert says in response.json()["detail"]


@pytest.mark.parametrize(
    ("claim", "claims", "roles"),
    [
        ("roles", {"roles": ["legal", "finance"]}, ["finance", "legal"]),
        ("roles", {"roles": "finance lead"}, ["finance lead"]),
        ("roles", {}, []),
        ("scope", {"scope": "openid  finance"}, ["finance", "openid"]),
        ("scope", {"scope": ""}, []),
        ("scp", {"scp": "legal finance"}, ["finance", "legal"]),
        ("scp", {"scp": ["finance"]}, ["finance"]),
        ("cognito:groups", {"cognito:groups": ["finance"]}, ["finance"]),
        (
            "resource_access.shop.example.roles",
            {"resource_access": {"shop": {"roles": ["x"]}, "shop.example": {"roles": ["legal"]}}},
            ["legal"],
        ),
        ("realm_access.roles", {"realm_access": {"roles": ["finance"]}}, ["finance"]),
        ("realm_access.roles", {"realm_access": "finance", "roles": ["finance"]}, []),
        ("https://app.example/roles", {"https://app.example/roles": ["finance"]}, ["finance"]),
    ],
)
async def test_roles_come_from_the_named_claim(sign_in_with, claim, claims, roles):
    sign_in = await sign_in_with(secret=SECRET, roles_claim=claim)
    assert (await sign_in(token(**claims))).json()["roles"] == roles


async def test_another_claim_stands_in_only_for_a_missing_aud(sign_in_with):
    sign_in = await sign_in_with(secret=SECRET, audience_claim="client_id")
    for good in (token(aud=None, client_id="approvals"), token(), token(client_id="other")):
        assert (await sign_in(good)).json()["id"] == "approver"
    for flawed, says in [
        (token(aud=None, client_id="other"), "another audience"),
        (token(aud=None, client_id="approval"), "another audience"),
        (token(aud="other", client_id="approvals"), "another audience"),
        (token(aud=[], client_id="approvals"), "no aud claim"),
        (token(aud=None), "no client_id claim"),
        (token(aud=None, client_id="approvals", iss="other"), "another issuer"),
    ]:
        response = await sign_in(flawed)
        assert response.status_code == 401, says
        assert says in response.json()["detail"]


async def test_the_id_comes_from_the_named_claim_and_no_other(sign_in_with):
    sign_in = await sign_in_with(secret=SECRET, id_claim="oid")
    for good in (token(oid="ana"), token(oid="ana", sub=None)):
        assert (await sign_in(good)).json()["id"] == "ana"
    for oid, says in [(None, "no oid claim"), ("", "is empty"), (["ana"], "not text")]:
        response = await sign_in(token(oid=oid))
        assert response.status_code == 401, says
        assert says in response.json()["detail"]


PEM = KEYS["RS256"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "either secret or jwks_url"),
        ({"secret": SECRET, "jwks_url": "https://issuer.example"}, "either secret or jwks_url"),
        ({"secret": "short"}, "32 bytes"),
        pytest.param({"secret": PEM}, "Use jwks_url", id="a public key as the secret"),
        ({"secret": SECRET, "audience": ""}, "audience"),
        ({"secret": SECRET, "id_claim": ""}, "name a claim"),
        ({"jwks_url": "keys.json"}, "http or https"),
    ],
)
def test_bad_settings_are_refused(options, problem):
    with pytest.raises(ValueError, match=problem):
        JWT(**NAMES | options)


async def test_one_fetch_serves_every_request_and_blocks_no_other(issuer):
    issuer.keys = [public(algorithm) for algorithm in KEYS]
    issuer.may_answer.clear()
    waiting = asyncio.gather(*(issuer.sign_in(signed(algorithm)) for algorithm in [*KEYS] * 4))
    await eventually(lambda: issuer.fetches)
    assert (await issuer.sign_in.http.get("/health")).status_code == 200
    issuer.may_answer.set()
    assert {response.status_code for response in await waiting} == {200}
    assert issuer.fetches == 1


async def test_the_key_fixes_the_algorithm(issuer):
    hmac_key = jwt.get_algorithm_by_name("HS256").to_jwk(SECRET, as_dict=True)
    issuer.keys += [hmac_key | {"kid": "shared"}, public("ES256", use="enc")]
    for forged in (
        token(kid="RS256"),
        token(None, "none", kid="RS256"),
        token(KEYS["ES256"], "ES256", kid="RS256"),
        token(kid="shared"),
        signed("ES256"),
    ):
        assert (await issuer.sign_in(forged)).status_code == 401
    assert (await issuer.sign_in(token(KEYS["RS256"], "RS256"))).status_code == 200


async def test_a_new_key_is_fetched_and_a_withdrawn_one_stops_working(issuer, monkeypatch):
    assert (await issuer.sign_in(signed("RS256"))).status_code == 200
    issuer.keys.append(public("ES256"))
    assert (await issuer.sign_in(signed("ES256"))).status_code == 200

    del issuer.keys[0]
    monkeypatch.setattr(tokens, "_FRESH_SECONDS", 0)

    async def is_refused():
        return (await issuer.sign_in(signed("RS256"))).status_code == 401

    await eventually(is_refused)


@pytest.mark.parametrize(("failure", "status"), [(None, 401), ({"status": 500}, 503)])
async def test_unknown_key_ids_cost_one_fetch(issuer, monkeypatch, failure, status):
    monkeypatch.setattr(tokens, "_FETCH_GAP_SECONDS", 3600)
    issuer.failure = failure
    for number in range(10):
        assert (await issuer.sign_in(token(kid=f"unknown-{number}"))).status_code == status
    assert issuer.fetches == 1


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 500},
        {"status": 302, "headers": {"location": "/elsewhere"}},
        {"text": "<html>"},
        {"text": "[]"},
        {"text": '{"keys": []}'},
    ],
)
async def test_an_outage_gives_503_until_it_ends(issuer, failure):
    issuer.failure = failure
    response = await issuer.sign_in(signed("RS256"))
    assert (response.status_code, response.json()["code"]) == (503, "auth_unavailable")
    assert issuer.fetches == 1
    issuer.failure = None
    assert (await issuer.sign_in(signed("RS256"))).status_code == 200


async def test_an_issuer_that_hangs_gives_503(issuer, monkeypatch):
    monkeypatch.setattr(tokens, "_FETCH_TIMEOUT_SECONDS", 0.05)
    issuer.may_answer.clear()
    assert (await issuer.sign_in(signed("RS256"))).status_code == 503


async def test_known_keys_outlast_a_short_outage_only(issuer, monkeypatch):
    await issuer.sign_in(signed("RS256"))
    await issuer.stop()
    monkeypatch.setattr(tokens, "_FRESH_SECONDS", 0)
    assert (await issuer.sign_in(signed("ES256"))).status_code == 503
    assert (await issuer.sign_in(signed("RS256"))).status_code == 200
    monkeypatch.setattr(tokens, "_TRUSTED_SECONDS", 0)
    assert (await issuer.sign_in(signed("RS256"))).status_code == 503


@pytest.mark.parametrize(
    ("organisation", "answer"),
    [
        ({"id": "acme"}, "acme"),
        ({"id": 42}, "42"),
        (None, "The token has no org.id claim."),
        ({"id": ""}, "The token's org.id claim is empty."),
        ({"id": ["acme", "globex"]}, "The token's org.id claim is not text."),
        ({"id": True}, "The token's org.id claim is not text."),
        ({"id": "x" * 300}, "The token cannot be used."),
    ],
)
async def test_the_tenant_comes_from_a_claim(sign_in_with, organisation, answer):
    sign_in = await sign_in_with(secret=SECRET, tenant_claim="org.id")
    found = (await sign_in(token(org=organisation))).json()
    assert (found.get("tenant") or found["detail"]).startswith(answer)


async def test_only_the_named_claims_are_copied():
    verify = JWT(**NAMES, secret=SECRET, claims=["plan", "org.region", "absent"])
    given = token(plan={"seats": 3}, org={"region": "eu"}, email="private")
    caller = await verify(HTTPAuthorizationCredentials(scheme="Bearer", credentials=given))
    assert (caller.claims, caller.tenant) == ({"plan": {"seats": 3}, "org.region": "eu"}, None)
