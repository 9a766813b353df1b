"""Walks `service.router`. A new route fails here until it is given a row."""

import re

import pytest

from agui_hitl import Caller
from tests.access.office import KEYS, Client, headers
from tests.support.serving import serving

PUBLIC = {"GET /health", "GET /health/live", "GET /inbox", "GET /inbox/{name}"}

OUTSIDERS = ("stranger", "counsel", "approver", "operator")
# The status that each outsider gets for a request about the requester's paused refund.
# A star marks the answers that may name the refund. No other may show anything of the thread.
TABLE = """
                                               stranger counsel approver operator
POST   /                                       403      403     403      403
POST   {end:agui_hitl_nothing}                 403      403     403      403
POST   /agent/{name}/run                       403      403     403      403
POST   /agent/{name}/connect                   403      403     403      403
POST   /agent/{name}/stop/{threadId:path}      403      403     403      403
GET    /approvals                              200      200     200*     200*
GET    /approvals/stream                       200      200     200*     200*
GET    /approvals/{id}                         404      404     200*     200*
GET    /approvals/{id}/conversation            404      404     200*     200*
POST   /approvals/{id}/decision                404      404     -        403
POST   /approvals/{id}/reassign                404      404     403      -
POST   /approvals/{id}/cancel                  404      404     403      -
POST   /approvals/{id}/outcome                 404      404     403      409
DELETE /approvals/{id}/grant                   404      404     200*     200*
PUT    /calls/{key:path}                       422      422     422      422
GET    /calls/{key:path}                       404      404     404      404
DELETE /calls/{key:path}                       404      404     404      404
GET    /audit                                  200      200     200*     200*
GET    /audit/export                           200      200     200*     200*
POST   /erasures                               403      403     403      -
GET    /threads                                200      200     200      200
POST   /threads/import                         409      409     409      409
GET    /threads/{threadId:path}                404      404     404      404
DELETE /threads/{threadId:path}                404      404     404      404
GET    /threads/{threadId:path}/events         404      404     404      404
GET    /threads/{threadId:path}/export         404      404     404      404
POST   /threads/{threadId:path}/fork           404      404     404      404
POST   /threads/{threadId:path}/clear          404      404     404      404
POST   /threads/{threadId:path}/archive        404      404     404      404
PATCH  /threads/{threadId:path}                404      404     404      404
GET    /agents                                 200      200     200      200
GET    /info                                   200      200     200      200
GET    /me                                     200      200     200      200
"""
EXPECTED = {
    f"{method} {path}": dict(zip(OUTSIDERS, cells, strict=True))
    for method, path, *cells in map(str.split, TABLE.strip().splitlines()[1:])
}
THREAD, KEY, REFUND, STATE = "the-thread", "the-key", "order-4711", "a private state"


def routes_of(service):
    routes = [f"{verb} {route.path}" for route in service.router.routes for verb in route.methods]
    return [route.replace(":agui_hitl_text", ":path") for route in routes]


def address(route, approval="none"):
    method, path = route.split()
    name = "icon.svg" if path.startswith("/inbox") else "default"
    values = {"name": name, "threadId": THREAD, "id": approval, "key": KEY, "end": ""}
    return method, re.sub(r"\{(\w+)[^}]*\}", lambda found: values[found[1]], path)


def bodies_for(route, chat):
    """Requests that would work if the right person sent them."""
    method, path = route.split()
    if method == "PUT":
        return [{"tool": "no_such_tool"}]  # Under someone else's key, this would be a conflict.
    if method == "PATCH":
        return [{"name": "Mine now"}, {"archived": True}]
    if method != "POST":
        return [None]
    runs = [
        chat.body(messages=[]),
        chat.saying("note more"),
        chat.answering({"approved": True}),
        chat.answering({"approved": False}),
    ]
    if path == "/":
        params = {"agentId": "default", "threadId": THREAD}
        wrapped = [*(("run", run) for run in runs), ("connect", runs[0]), ("stop", {})]
        runs += [{"method": f"agent/{m}", "params": params, "body": body} for m, body in wrapped]
    return {
        "decision": [{"approved": True}, {"approved": False}],
        "outcome": [{"status": "done", "result": "paid"}],
        "import": [{"threadId": THREAD, "messages": []}],
        "fork": [{}],
        "archive": [{}],
        "cancel": [{}],
        "erasures": [{"userId": "requester"}],
        "reassign": [{"roles": ["legal"]}],
    }.get(path.rpartition("/")[2], runs)


@pytest.fixture
def service(office, store_url):
    return office.service(store_url, auth=KEYS)


@pytest.fixture
async def http(service):
    # Under a prefix, so that the route without a slash can be told from the one with.
    async with serving(service, "/api") as http:
        yield http


def url_of(http, path):
    return http.base_url.copy_with(path=f"/api{path}")


async def send(http, who, route, approval, body, accept, start, own):
    """The stream of approvals is read from `start` up to the caller's `own`, which came last."""
    (method, path), sent = address(route, approval), {**headers(who), "accept": accept}
    if path == "/approvals/stream":
        sent["last-event-id"] = start
    async with http.stream(method, url_of(http, path), json=body, headers=sent) as response:
        text = ""
        async for chunk in response.aiter_text():
            text += chunk
            if own in text if path == "/approvals/stream" else "/events" in path:
                break
        return response.status_code, text


def test_every_route_has_a_row(office):
    assert set(routes_of(office.service(None))) == PUBLIC | set(EXPECTED)


async def test_only_the_public_routes_answer_without_credentials(service, http):
    for route in routes_of(service):
        method, path = address(route)
        for credentials in ({}, headers("nobody")):
            response = await http.request(method, url_of(http, path), headers=credentials)
            assert response.status_code == (200 if route in PUBLIC else 401), route
            if route not in PUBLIC:
                assert response.headers["www-authenticate"] == "Bearer"
                assert response.json()["code"] == "unauthenticated"


@pytest.mark.parametrize("who", OUTSIDERS)
async def test_nobody_reaches_what_is_not_theirs(service, http, office, who):
    start = await service.approvals.position()
    chat = Client(http, "requester").chat(thread_id=THREAD)
    await chat.say("look_up something", state={"secret": STATE})
    await chat.say(f"refund {REFUND}")
    approval = chat.cards[0]["id"]
    own = await Client(http, who).ask("note of my own")
    await service.call("look_up", {"text": "it"}, key=KEY, wait=60, caller=Caller("requester"))

    async def stored():
        """An operator sees the approval, so their refused decision is audited. Nothing else is."""
        trail = (await service.audit.list(thread_id=THREAD)).items
        thread = (await service.threads.get(THREAD)).model_dump_json(exclude={"updated_at"})
        return thread, [
            each for each in trail if (each.type, each.actor) != ("refusal", "operator")
        ]

    before = await stored()
    assert STATE in before[0]

    for route in set(routes_of(service)) - PUBLIC:
        cell = EXPECTED[route][who]
        for body in bodies_for(route, chat) if cell != "-" else ():
            for accept in ("application/json", "text/event-stream"):
                status, text = await send(http, who, route, approval, body, accept, start, own)
                assert status == int(cell.rstrip("*")), (route, text)
                assert (REFUND in text) == cell.endswith("*"), (route, text)
                assert cell.endswith("*") or THREAD not in text, (route, text)
                assert STATE not in text, route
                assert "a private thought" not in text, route
                audits = who == "operator" and route.startswith("GET /audit")
                assert audits or "a private record" not in text, route

    assert before == await stored()
    assert office.ran == []


@pytest.mark.parametrize(
    ("owners", "who"),
    [
        *(("acme/", f"globex/{name}") for name in ("requester", "approver", "operator")),
        ("acme/", "operator"),
        ("", "acme/requester"),
    ],
)
async def test_a_namesake_in_another_tenant_reaches_nothing(service, http, office, owners, who):
    start = await service.approvals.position()
    chat = Client(http, f"{owners}requester").chat(thread_id=THREAD)
    await chat.say("look_up something", state={"secret": STATE})
    await chat.say(f"refund {REFUND}")
    approval, trusted = chat.cards[0]["id"], Caller("local", tenant=owners[:-1] or None)
    own = await Client(http, who).ask("note of my own")
    # The namesake sends the ids that they could guess or steal, but not the words.
    chat.messages, chat.state = [], {}

    async def stored():
        trail = await service.audit.list(thread_id=THREAD, caller=trusted)
        return await service.threads.get(THREAD, caller=trusted), trail

    before, routes = await stored(), sorted(set(routes_of(service)) - PUBLIC)
    # At first the id names no thread of theirs. Then they make one, and meet only that.
    by_id = [r for r in routes if "/approvals/{id}" in r or "/threads/{threadId" in r]
    for position, route in enumerate(by_id + routes[::-1]):
        for body in bodies_for(route, chat):
            for accept in ("application/json", "text/event-stream"):
                status, text = await send(http, who, route, approval, body, accept, start, own)
                if position < len(by_id) or "{id}" in route:
                    assert status == 404, (route, text)
                assert status < 500, (route, text)
                assert status != 403 or "erasures" in route, "That would tell of the thread."
                for private in (REFUND, STATE, "a private record"):
                    assert private not in text, route

    assert before == await stored()
    assert office.ran == []
