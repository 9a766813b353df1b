"""Construction, the user's own clients, and connections."""

import asyncio
import resource
import subprocess
import sys
from datetime import timedelta

import httpx
import httpx2
import openai
import pytest

from agui_hitl.core.errors import ModelError
from agui_hitl.models import Model, ModelRequest, OpenAIModel
from tests.models.canned import HELLO, KEY, ask, delta, finish, frames


def test_construction_needs_no_key_and_does_not_load_the_sdk():
    program = (
        "import sys; from agui_hitl.models import OpenAIModel; OpenAIModel('m');"
        "print({'openai', 'aiohttp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], env={}) == b"set()\n"
    assert isinstance(OpenAIModel("m"), Model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": " "}, "name"),
        ({"api": "completions"}, "api must be"),
        ({"stall_timeout": 0}, "stall_timeout"),
        ({"stall_timeout": timedelta(0)}, "stall_timeout"),
        ({"settings": {"stream": False}}, "stream"),
        ({"settings": {"extra_body": {}}}, "in settings itself"),
        ({"settings": {"seed": object()}}, "must be JSON"),
        ({"client": "a key"}, "AsyncOpenAI"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        OpenAIModel(**{"name": "m", **options})


@pytest.mark.parametrize(
    ("host", "path"),
    [
        ("api.openai.com", "/v1/responses"),
        ("eu.api.openai.com", "/v1/responses"),
        ("api.openai.com.invalid", "/v1/chat/completions"),
        ("gateway.invalid", "/v1/chat/completions"),
    ],
)
async def test_auto_goes_by_the_host(make_model, host, path):
    paths = []

    def answer(request):
        paths.append(request.url.path)
        return httpx2.Response(200, content=frames({"type": "response.completed", **finish()}))

    offline = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
    url = f"https://{host}/v1"
    await ask(make_model(client=openai.AsyncOpenAI(api_key=KEY, base_url=url, http_client=offline)))
    assert paths == [path]


@pytest.mark.parametrize("http_client", [httpx2.AsyncClient, httpx.AsyncClient])
async def test_a_users_client_is_used_and_left_open(strict, make_model, api, http_client):
    provider = strict("one", "two")
    async with openai.AsyncOpenAI(
        api_key="own", default_headers={"X-Team": "a"}, http_client=http_client(timeout=90)
    ) as client:
        model = make_model(client=client, api=api)
        assert (await ask(model)).text == "one"
        await model.aclose()
        assert (await ask(model)).text == "two"
    headers = provider.requests[0].headers
    assert (headers["Authorization"], headers["X-Team"]) == ("Bearer own", "a")


def azure(provider, **options):
    endpoint = provider.base_url.removesuffix("/v1")
    return openai.AsyncAzureOpenAI(azure_endpoint=endpoint, api_version="2025-04-01", **options)


@pytest.mark.parametrize("deployment", [None, "fixed"])
async def test_azure_url_and_key(strict, make_model, monkeypatch, api, deployment):
    provider = strict("Hi there")
    monkeypatch.delenv("OPENAI_BASE_URL")
    async with azure(provider, api_key=KEY, azure_deployment=deployment) as client:
        assert (await ask(make_model("my gpt", client=client, api=api))).text == "Hi there"
    [request] = provider.requests
    chat = f"deployments/{deployment or 'my%20gpt'}/chat/completions"
    assert request.path == f"/openai/{chat if api == 'chat' else api}?api-version=2025-04-01"
    assert request.headers["api-key"] == KEY
    assert request.body["model"] == "my gpt"


async def test_azure_asks_the_token_provider_each_time(strict, make_model, monkeypatch, api):
    provider = strict("one", "two")
    monkeypatch.delenv("OPENAI_BASE_URL")
    tokens = ["first", "second"]

    async def token():
        return tokens.pop(0)

    async with azure(provider, azure_ad_token_provider=token) as client:
        model = make_model(client=client, api=api)
        await ask(model)
        await ask(model)
        with pytest.raises(ModelError, match=r"IndexError.*token provider") as raised:
            await ask(model)
    assert raised.value.code == "model_auth"
    sent = [(r.headers["Authorization"], r.headers.get("api-key")) for r in provider.requests]
    assert sent == [("Bearer first", None), ("Bearer second", None)]


def test_one_model_serves_one_event_loop_after_another(strict):
    strict("one", "two")
    model = OpenAIModel("m")

    async def use():
        try:
            return (await ask(model)).text
        finally:
            await model.aclose()

    assert [asyncio.run(use()), asyncio.run(use())] == ["one", "two"]


async def test_a_connection_is_used_again(canned, model):
    async def end_late(request, response):
        await response.write(frames(delta(content="Hi"), finish(), "[DONE]"))
        await asyncio.sleep(0.01)

    for _ in range(3):
        canned.runs(end_late)
        await ask(model)
    assert len(set(canned.peers)) == 1


async def test_a_stream_that_stays_open_after_its_end_is_not_waited_for(canned, model):
    async def linger(request, response):
        await response.write(frames(delta(content="Hi"), finish(), "[DONE]"))
        await asyncio.Event().wait()

    canned.runs(linger)
    async with asyncio.timeout(60):
        assert (await ask(model)).text == "Hi"


@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_a_stream_hangs_up_on_the_provider(canned, model, how):
    hung_up = asyncio.Event()

    async def talk(request, response):
        try:
            await response.write(frames(delta(content="Hi")))
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    canned.runs(talk)
    stream = model.stream(ModelRequest("", [HELLO]))
    assert (await anext(stream)).text == "Hi"
    if how == "close":
        await stream.aclose()
    else:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
    await asyncio.wait_for(hung_up.wait(), 60)


async def test_more_than_a_thousand_streams_are_open_at_once(canned, model):
    count = 1100
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 3 * count), hard))
    all_open = asyncio.Barrier(count)

    async def wait_for_all(request, response):
        await all_open.wait()
        await response.write(frames(delta(content="Hi"), finish(), "[DONE]"))

    for _ in range(count):
        canned.runs(wait_for_all)
    async with asyncio.timeout(200):
        replies = await asyncio.gather(*(ask(model) for _ in range(count)))
    assert [heard.text for heard in replies] == ["Hi"] * count
