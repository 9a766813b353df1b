"""A service with every route, for the tests that send it odd requests."""

import json
import time
from contextlib import asynccontextmanager

import jwt

from agui_hitl import Agent, Approval, Limits, Service, tool
from agui_hitl.auth import JWT
from agui_hitl.testing import ScriptedModel, call
from tests.support.serving import serving

SECRET = "a secret that only these tests sign with"
REFUSALS = (400, 401, 403, 404, 409, 413, 422)


@tool(approval=Approval(roles=["finance"], quorum=2))
async def pay(amount: int, memo: str = "") -> str:
    """It takes two yeses, and these tests have one approver, so it never runs."""
    raise AssertionError


def token(claims):
    usual = {"iss": "tests", "aud": "office", "exp": time.time() + 3600}
    payload = json.dumps(usual | claims if isinstance(claims, dict) else claims).encode()
    return jwt.api_jws.encode(payload, SECRET, "HS256")


def bearer(sub, *roles, **claims):
    return {"authorization": f"Bearer {token({'sub': sub, 'roles': roles, 'org': 'a'} | claims)}"}


def jwt_auth():
    return JWT(issuer="tests", audience="office", secret=SECRET, tenant_claim="org", claims=["x"])


@asynccontextmanager
async def office(store, **settings):
    """Yields a client that is signed in as `requester`."""
    agent = Agent(ScriptedModel(_reply, keep=0), tools=[pay])
    limits = Limits(mcp_hold=0.001, requests_per_minute=10**9)
    service = Service(agent, store=store, limits=limits, **{"auth": jwt_auth()} | settings)
    async with serving(service) as http:
        http.headers.update(bearer("requester"))
        yield http


def _reply(request):
    return call("pay", amount=1) if hasattr(request.history[-1], "content") else "Done."


async def pending(http, key):
    """Make a call, and give the id of its approval."""
    made = await http.put(f"/calls/{key}", json={"tool": "pay", "args": {"amount": 1}})
    return made.json()["approvalId"]


def is_refused(response):
    """Whether it is a refusal. Any answer that is neither a success nor a clear refusal fails."""
    if response.is_success:
        return False
    assert response.status_code in REFUSALS, response.text[:500]
    problem = response.json()
    assert problem.keys() == {"code", "detail"}
    assert 10 < len(problem["detail"]) < 3000, problem["detail"][:500]
    return True
