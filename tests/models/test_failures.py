"""Each failure has a stable code, and a message that is safe to show."""

import asyncio
import socket
import traceback
from datetime import timedelta

import openai
import pytest
from aiohttp import web

from agui_hitl.core.errors import ModelError
from tests.models.canned import KEY, ask, delta, finish, frames


async def failure(model):
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert KEY not in "".join(traceback.format_exception(raised.value))
    return raised.value


@pytest.mark.parametrize(
    ("status", "said", "their_code", "code", "advice"),
    [
        (401, "Incorrect API key provided", "invalid_api_key", "model_auth", "OPENAI_API_KEY"),
        (403, "No access", None, "model_auth", "may use"),
        (400, "API key not valid.", None, "model_auth", "OPENAI_API_KEY"),
        (404, "No such deployment", "DeploymentNotFound", "model_not_found", "'m'"),
        (400, "No such model", "model_not_found", "model_not_found", "base URL"),
        (429, "Wait 20s", None, "model_rate_limit", "Wait 20s"),
        (429, "Pay up", "insufficient_quota", "model_quota", "billing"),
        (400, "The maximum context length is 8192", None, "model_context_length", "too long"),
        (413, "Too large", None, "model_context_length", "too long"),
        (429, "Request too large for m", "rate_limit_exceeded", "model_context_length", "too long"),
        (400, "Filtered", "content_filter", "model_content_filter", "content filter"),
        (403, "Your input was flagged for x", None, "model_content_filter", "flagged for x"),
        (400, "Content Exists Risk", None, "model_content_filter", "content filter"),
        (400, "Bad 'temperature'", None, "model_bad_request", "Bad 'temperature'"),
        (422, "Extra inputs are not permitted", None, "model_bad_request", "HTTP 422"),
        (400, "Use /v1/responses instead", None, "model_bad_request", 'api="responses"'),
        (404, "Only in v1/responses", None, "model_not_found", 'api="responses"'),
        (503, "Overloaded", None, "model_unavailable", "Try again"),
        (504, "", None, "model_timeout", "Try again"),
    ],
)
async def test_a_refusal(canned, model, status, said, their_code, code, advice):
    canned.refuses(status, said, their_code)
    error = await failure(model)
    assert error.code == code
    assert advice in str(error)


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ('[{"error": {"message": "In a list"}}]', "(HTTP 400: In a list)"),
        ('{"detail": [{"loc": "body"}]}', "(HTTP 400: [{'loc': 'body'}])"),
        ("Plain\n\x1b text", "(HTTP 400: Plain text)"),
        ("<html>A proxy</html>", "(HTTP 400)"),
        ("", "(HTTP 400)"),
        ("x " * 100_000, "x )"),
    ],
    ids=["list", "detail", "text", "html", "empty", "long"],
)
async def test_an_error_body_of_any_shape(canned, model, body, ending):
    canned.answers.append(web.Response(status=400, text=body))
    message = str(await failure(model))
    assert message.endswith(ending)
    assert len(message) < 600


@pytest.mark.parametrize("status", [400, 401, 200])
@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        "sk-proj-hunter2abcdef",
        "hunter2*********wxyz",
        "https://user:hunter2@gateway.invalid/v1?key=hunter2",
        "Bearer hunter2",
        "api_key=hunter2",
        "org-hunter2abcdef",
        "hunter2" * 6,
    ],
)
async def test_secrets_that_a_provider_repeats_are_hidden(canned, model, status, secret):
    if status == 200:
        canned.streams({"error": {"message": f"You sent {secret} to us"}})
    else:
        canned.refuses(status, f"You sent {secret} to us")
    assert "hunter2" not in str(await failure(model))


async def test_a_missing_key_fails_at_use(canned, make_model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    model = make_model()
    error = await failure(model)
    assert (error.code, canned.bodies) == ("model_auth", [])
    assert "OPENAI_API_KEY is not set" in str(error)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    canned.says()
    assert (await ask(model)).text == "ok"


@pytest.mark.parametrize("stray", ["\nmore", "…"])
async def test_a_key_that_no_header_can_carry(canned, model, monkeypatch, stray):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + stray)
    assert (await failure(model)).code == "model_auth"


async def test_a_provider_that_is_down(point_at, model):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{not_listening.getsockname()[1]}/{KEY}/v1")
        error = await failure(model)
    assert error.code == "model_unreachable"
    assert "ConnectionRefusedError" in str(error)


@pytest.mark.parametrize("url", ["no-scheme", "http://[broken"])
async def test_a_base_url_that_is_not_one(point_at, model, url):
    point_at(url)
    assert (await failure(model)).code == "model_unreachable"


async def test_a_base_url_that_serves_a_page(canned, model):
    canned.answers.append(web.Response(text="<html></html>", content_type="text/html"))
    error = await failure(model)
    assert error.code == "model_bad_response"
    assert "/v1" in str(error)


async def test_a_passing_failure_is_retried(canned, model):
    canned.answers.append(web.Response(status=503, headers={"retry-after-ms": "1"}))
    canned.says()
    assert (await ask(model)).text == "ok"


@pytest.fixture(params=[openai.DefaultAioHttpClient, openai.DefaultAsyncHttpxClient])
async def client(canned, request):
    async with openai.AsyncOpenAI(max_retries=0, http_client=request.param()) as client:
        yield client


async def test_a_connection_that_closes_before_any_answer(canned, client, make_model):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    canned.answers.append(hang_up)
    assert (await failure(make_model(client=client))).code == "model_unreachable"


@pytest.mark.parametrize("finished", [False, True])
async def test_a_connection_that_breaks_in_mid_reply(canned, client, make_model, finished):
    async def hang_up(request, response):
        await response.write(frames(delta(content="Hi"), finish() if finished else b""))
        request.transport.close()

    canned.runs(hang_up)
    if finished:
        assert (await ask(make_model(client=client))).text == "Hi"
    else:
        assert (await failure(make_model(client=client))).code == "model_incomplete"


@pytest.mark.parametrize("how", ["no headers", "silence", "comments"])
async def test_a_stall(canned, client, make_model, how):
    async def never_answer(request):
        await asyncio.Event().wait()

    async def stall(request, response):
        await response.write(frames(delta(content="Hi")))
        while how == "comments":
            await response.write(b": still here\n\n")
            await asyncio.sleep(0.01)
        await asyncio.Event().wait()

    canned.answers.append(never_answer) if how == "no headers" else canned.runs(stall)
    error = await failure(make_model(client=client, stall_timeout=0.2))
    assert error.code == "model_timeout"
    assert "0.2 s" in str(error)


async def test_a_provider_that_never_answers_is_waited_for_once(canned, make_model):
    async def never_answer(request):
        await asyncio.Event().wait()

    canned.answers.extend([never_answer] * 3)
    assert (await failure(make_model(stall_timeout=0.5))).code == "model_timeout"
    assert len(canned.bodies) <= 1


async def test_the_stall_timeout_may_be_a_timedelta(canned, client, make_model):
    canned.runs(lambda request, response: asyncio.Event().wait())
    model = make_model(client=client, stall_timeout=timedelta(milliseconds=200))
    assert "0.2 s" in str(await failure(model))


async def test_a_clients_shorter_timeout_holds(canned, client, make_model):
    canned.runs(lambda request, response: asyncio.Event().wait())
    assert "0.2 s" in str(await failure(make_model(client=client.with_options(timeout=0.2))))
