import pytest
from fastapi import FastAPI, HTTPException

from agui_hitl import Caller
from agui_hitl.auth import JWT, ApiKeys
from tests.access.office import KEYS
from tests.support.serving import serving


@pytest.mark.parametrize(
    ("sent", "status", "says"),
    [
        ({"authorization": "Bearer key-of-approver"}, 200, '"id":"approver","roles":["finance"]'),
        ({"authorization": "bearer key-of-approver"}, 200, "approver"),
        ({"x-api-key": "key-of-approver"}, 200, "approver"),
        ({"x-api-key": "key-of-approver", "authorization": "Bearer a-gateway's"}, 200, "approver"),
        ({}, 401, "Send an API key"),
        ({"authorization": "Bearer"}, 401, "Send an API key"),
        ({"authorization": "Basic key-of-approver"}, 401, "Send an API key"),
        ({"x-api-key": "key-of-approve"}, 401, "not known"),
        ({"x-api-key": b"cl\xe9"}, 401, "not known"),
    ],
)
async def test_a_key_names_its_caller(office, sqlite_url, sent, status, says):
    async with serving(office.service(sqlite_url, auth=KEYS)) as http:
        response = await http.get("/me", headers=sent)
    assert response.status_code == status
    assert says in response.text


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "at least one"),
        ({"": Caller("requester")}, "visible ASCII"),
        ({"secret\n": Caller("requester")}, "visible ASCII"),
        ({"secret": "requester"}, "Caller"),
        ({"secret": Caller("local")}, "reserved"),
    ],
)
def test_bad_keys_are_refused_without_being_quoted(keys, problem):
    with pytest.raises((TypeError, ValueError), match=problem) as raised:
        ApiKeys(keys)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("auth", "schemes"),
    [
        (KEYS, ["ApiKeyBearer", "ApiKeyHeader"]),
        (JWT(secret="s" * 32, issuer="issuer", audience="audience"), ["JWT"]),
    ],
)
def test_the_openapi_document_names_the_schemes(office, auth, schemes):
    app = FastAPI()
    app.include_router(office.service(None, auth=auth).router)
    document = app.openapi()
    assert list(document["components"]["securitySchemes"]) == schemes
    for path, operations in document["paths"].items():
        for operation in operations.values():
            expected = [] if path.startswith("/health") else [{name: []} for name in schemes]
            assert operation.get("security", []) == expected, path


def _teapot():
    raise HTTPException(418)


@pytest.mark.parametrize(
    ("auth", "status"),
    [
        (lambda: Caller("requester"), 200),
        (lambda: None, 401),
        (lambda: Caller("local"), 403),
        (lambda: True, 500),
        (_teapot, 418),
    ],
)
async def test_a_dependency_of_ones_own_must_name_a_caller(office, sqlite_url, auth, status):
    async with serving(office.service(sqlite_url, auth=auth)) as http:
        assert (await http.get("/threads")).status_code == status
