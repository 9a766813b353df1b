"""A misspelt filter is refused, since ignoring it would return everything."""

import re

import pytest
from fastapi import Depends, FastAPI
from fastapi.security import APIKeyQuery

from agui_hitl import Caller


async def test_every_parameter_of_every_route_is_named_for_a_near_miss(serve, agent_with):
    http = await serve(agent_with())
    app = FastAPI()
    app.include_router(http.service.router)
    parameters = [
        (method, re.sub(r"\{.*?\}", "x", path), parameter["name"])
        for path, methods in app.openapi()["paths"].items()
        for method, operation in methods.items()
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "query"
    ]
    assert ("get", "/audit/export", "threadId") in parameters
    for method, path, name in parameters:
        snake, swapped = name.replace("Id", "_id"), name[:-2] + name[-2:][::-1]
        for wrong in {snake, swapped, name.upper(), name + "s", name.removesuffix("Id")} - {name}:
            response = await http.request(method, path, params={wrong: "1"})
            assert response.status_code == 422, (path, wrong)
            assert response.json()["detail"].endswith(f"Use {name}.")


@pytest.mark.parametrize(
    ("path", "wrong", "says"),
    [
        ("/approvals", "state approval_status filter[status] status[] status__in", "Use status."),
        ("/approvals", "pending decision", "Use status."),
        ("/threads", "state threadStatus", "Use status."),
        ("/threads", "agent_name assistant_id", "Use agent."),
        ("/audit/export", "conversationId chat_id thread", "Use threadId."),
        ("/audit", "nextCursor after offset page pageToken", "Use cursor."),
        ("/threads/x/events", "pageSize per_page max count", "Use limit."),
        ("/approvals", "run_id toolCallId", "canDecide, sort, cursor, limit."),
        ("/audit/export", "status state approvalId", "toolName, actor, type, format."),
        ("/threads", "threadId", "It takes agent, status, includeArchived, cursor, limit."),
    ],
)
async def test_another_name_or_another_routes_filter_is_refused(
    serve, agent_with, path, wrong, says
):
    http = await serve(agent_with())
    for name in wrong.split():
        response = await http.get(path, params={name: "pending"})
        assert response.status_code == 422, name
        assert response.json()["detail"].endswith(says), name


async def test_unrelated_parameters_are_ignored(serve, agent_with):
    http = await serve(agent_with())
    for path in ("/threads", "/approvals", "/audit", "/info", "/health"):
        query = "agentId=default&includeArchived=true&userId=1&token=t&_=1&t=1&ts=1&v=2&cb=1"
        query += "&nocache=1&utm_source=a&next=/home&lang=en&session=s"
        assert (await http.get(f"{path}?{query}")).status_code == 200


async def test_the_parameters_of_an_auth_dependency_are_its_own(serve, agent_with):
    key = Depends(APIKeyQuery(name="agent_id"))

    async def auth(thread_id: str, key: str = key):
        return Caller(key)

    http = await serve(agent_with(), auth=auth)
    for path in ("/threads", "/approvals"):
        assert (await http.get(f"{path}?thread_id=1&agent_id=me")).status_code == 200
