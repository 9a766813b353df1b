"""A whole service on each native API, against a mock that shares no code or author with ours."""

import re
import subprocess
from pathlib import Path

import pytest
from botocore.parsers import ResponseParser

from agui_hitl import Agent, Service, tool
from agui_hitl.models.pydantic_ai import PydanticAIModel
from tests.models.pydantic_ai_mocks import MODELS, point_at
from tests.support.chat import Chat
from tests.support.serving import http_client, serving

HERE = Path(__file__).parent
PATHS = {"anthropic": "/v1/messages", "google": ":streamGenerateContent", "bedrock": "/converse-"}


@pytest.fixture(scope="module")
def aimock():
    program = HERE / "node_modules/.bin/llmock"
    assert program.exists(), f"Run `npm ci` in {HERE}."
    fixtures = HERE / "pydantic_ai_aimock.json"
    # When strict, it refuses a call to Claude that comes back without its signed reasoning.
    command = [program, "--port", "0", "--strict", "--chunk-size", "3", "-f", fixtures]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout)
            yield next(filter(None, found))[0]
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def allow_empty_unions(monkeypatch):
    """aimock opens a text block on Bedrock with `"start": {}`, which botocore refuses to parse."""
    check = ResponseParser._has_unknown_tagged_union_member
    monkeypatch.setattr(
        ResponseParser,
        check.__name__,
        lambda self, shape, value: bool(value) and check(self, shape, value),
    )


@pytest.fixture(params=MODELS)
async def provider(request, aimock, monkeypatch):
    point_at(monkeypatch, aimock)
    async with http_client(aimock) as http:
        (await http.post("/__aimock/reset/journal")).raise_for_status()
    return request.param


@pytest.fixture
def paid():
    return []


@pytest.fixture
def restarted(provider, sqlite_url, paid):
    @tool(approval=True)
    async def pay(amount: int) -> str:
        """Pay the bill."""
        paid.append(amount)
        return f"Paid {amount}."

    def start():
        model = PydanticAIModel(MODELS[provider], settings={"thinking": "low"})
        return serving(Service(Agent(model, tools=[pay]), store=sqlite_url))

    return start


async def test_pause_restart_approve_and_replay(aimock, provider, restarted, paid):
    async with restarted() as http:
        chat = Chat(http)
        run = await chat.say("Pay the bill.")
    reasoning = "".join(event["delta"] for event in run.of("REASONING_MESSAGE_CONTENT"))
    assert (reasoning, run.text, len(chat.cards), paid) == ("It is due.", "I will pay.", 1, [])

    async with restarted() as http:
        chat = chat.tab(http)
        assert (await chat.approve()).text == "The bill is paid. 😀"
        replay = Chat(http)
        replay.messages = chat.messages
        assert (await replay.say("Thanks.")).text == "You are welcome."
    assert paid == [5]

    async with http_client(aimock) as http:
        journal = (await http.get("/__aimock/journal")).json()
    assert [entry["response"]["status"] for entry in journal] == [200, 200, 200]
    assert all(PATHS[provider] in entry["path"] for entry in journal)


async def test_an_error_reaches_the_client_and_the_thread_goes_on(restarted):
    async with restarted() as http:
        chat = Chat(http)
        assert (await chat.say("Hurry.")).error == "model_rate_limit"
        assert (await chat.say("Thanks.")).text == "You are welcome."
