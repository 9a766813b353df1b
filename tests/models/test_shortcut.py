"""After its first request, the client from the environment makes each first try past the SDK."""

import asyncio

import pytest
from aiohttp import web

from agui_hitl.core.entries import Message
from agui_hitl.core.errors import ModelError
from tests.models.canned import KEY, SSE, ask, delta, finish, frames


def busy(status=503):
    return web.Response(status=status, headers={"retry-after-ms": "1"})


async def hang_up(request):
    request.transport.close()
    return web.Response()


@pytest.fixture
async def used(canned, model):
    """A model that has had a reply."""
    canned.says()
    await ask(model)
    canned.bodies.clear()
    return model


async def test_a_later_request_has_the_head_that_the_sdk_gave_the_first(canned, model, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "shop")
    heads = []

    async def note(request):
        heads.append({"path": request.path_qs} | {k.lower(): v for k, v in request.headers.items()})
        return web.Response(body=frames(delta(content="ok"), finish(), "[DONE]"), headers=SSE)

    canned.answers += [note, note]
    await ask(model)
    await ask(model, Message("m2", "A longer message."))
    first, second = heads
    assert first.pop("x-stainless-retry-count") == "0"
    assert int(first.pop("content-length")) < int(second.pop("content-length"))
    assert first == second
    assert (second["authorization"], second["openai-organization"]) == (f"Bearer {KEY}", "shop")
    assert canned.bodies[1]["messages"][-1]["content"] == "A longer message."


@pytest.mark.parametrize("fault", [busy, lambda: busy(429), lambda: hang_up])
async def test_a_failed_try_counts_as_the_first_of_three(canned, used, fault):
    canned.answers += [fault(), busy(), busy()]
    with pytest.raises(ModelError) as raised:
        await ask(used)
    assert (raised.value.code, len(canned.bodies)) == ("model_unavailable", 3)
    canned.answers += [fault(), busy()]
    canned.says("At last.")
    assert (await ask(used)).text == "At last."


async def test_a_gateways_cookie_is_sent_back(canned, model):
    seen = []

    async def count(request):
        seen.append(request.cookies.get("turn"))
        headers = SSE | {"Set-Cookie": f"turn={len(seen)}"}
        return web.Response(body=frames(delta(content="ok"), finish(), "[DONE]"), headers=headers)

    for _ in range(3):
        canned.answers.append(count)
        await ask(model)
    assert seen == [None, "1", "2"]


async def test_a_refusal_is_not_sent_again(canned, used):
    canned.refuses(401, "Incorrect API key provided")
    with pytest.raises(ModelError, match="HTTP 401") as raised:
        await ask(used)
    assert (raised.value.code, len(canned.bodies)) == ("model_auth", 1)


async def test_the_wait_that_a_first_try_is_told_of_holds(canned, make_model):
    model = make_model(stall_timeout=2)
    canned.says()
    await ask(model)
    canned.answers.append(web.Response(status=429, headers={"retry-after": "60"}))
    canned.says()
    with pytest.raises(ModelError):
        await ask(model)
    assert len(canned.bodies) == 2


async def test_a_redirect_is_followed_each_time(canned, model):
    for _ in range(2):
        canned.answers.append(web.Response(status=307, headers={"location": "/elsewhere"}))
        canned.says()
        assert (await ask(model)).text == "ok"
    assert len(canned.bodies) == 4


async def test_one_requests_failure_is_not_handed_to_another(canned, used):
    async def by_message(request):
        if (said := (await request.json())["messages"][-1]["content"]) == "bad":
            return web.json_response({"error": {"message": "No."}}, status=401)
        return web.Response(body=frames(delta(content=said), finish(), "[DONE]"), headers=SSE)

    words = ["bad", "one", "bad", "two"] * 5
    canned.answers += [by_message] * len(words)
    asked = (ask(used, Message("m", word)) for word in words)
    heard = await asyncio.gather(*asked, return_exceptions=True)
    assert ["bad" if isinstance(each, ModelError) else each.text for each in heard] == words
