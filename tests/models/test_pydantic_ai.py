"""The native adapter against exact replies and refusals, in each provider's own format."""

import asyncio
import base64
import socket
import subprocess
import sys

import pytest
from pydantic_ai.models.test import TestModel

from agui_hitl import Agent, Service, tool
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import ToolSpec, Usage
from agui_hitl.models.pydantic_ai import PydanticAIModel
from tests.models.canned import HELLO, KEY, ask, done
from tests.models.pydantic_ai_mocks import (
    FORMATS,
    MODELS,
    SIGNATURE,
    Provider,
    Says,
    aws_frame,
    point_at,
)
from tests.support.chat import Chat
from tests.support.serving import serving

TOOLS = [ToolSpec(name, "", {"type": "object", "properties": {}}) for name in ("pay", "other")]
PIXELS = base64.b64encode(b"first!").decode()


def only(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


@pytest.fixture(params=MODELS)
def provider(request, canned, monkeypatch):
    point_at(monkeypatch, canned.base_url.removesuffix("/v1"))
    return Provider(request.param, canned)


@pytest.fixture
async def make_model(provider):
    models = []

    def make(suffix="", **options):
        models.append(PydanticAIModel(MODELS[provider.name] + suffix, **options))
        return models[-1]

    yield make
    for model in models:
        await model.aclose()


async def failure(model, *history):
    with pytest.raises(ModelError) as raised:
        await ask(model, *history)
    return raised.value


async def signed_turn(provider, model, id="t1"):
    provider.says("I will pay.", "It is due.", "{}")
    return (await ask(model, tools=TOOLS)).turn(id)


def attached(value, mime_type="image/png", kind="image", source="data"):
    part = {"type": kind, "source": {"type": source, "value": value, "mimeType": mime_type}}
    return Message(value, [{"type": "text", "text": "Look."}, part])


async def test_text_reasoning_calls_and_usage(provider, model):
    provider.says("I will pay.", "It is due.", '{"amount": 5}')
    heard = await ask(model, tools=TOOLS)
    assert (heard.reasoning, heard.text) == ("It is due.", "I will pay.")
    assert heard.calls == [("pay", '{"amount": 5}')]
    assert heard.reply.usage == Usage(model.name, 10, 5, 15, cached_input_tokens=3)
    names = {"anthropic": "anthropic", "google": "gcp.gemini", "bedrock": "aws.bedrock"}
    assert model.provider == names[provider.name]


@only("anthropic", "bedrock")
async def test_arguments_keep_their_digits(provider, model):
    arguments = '{"amount": 19.90, "rate": 0.12345678901234567890123}'
    provider.says(arguments=arguments)
    assert (await ask(model, tools=TOOLS)).calls == [("pay", arguments)]


async def test_a_call_at_the_output_limit_is_truncated(provider, model):
    provider.says(arguments="{}" if provider.name == "google" else '{"amount": 1', end="length")
    [call] = (await ask(model, tools=TOOLS)).reply.calls
    assert call.truncated


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ({"text": "I will", "arguments": "{}", "end": None}, "model_incomplete"),
        ({"thought": "Hmm.", "end": "length"}, "model_incomplete"),
        ({"arguments": "{}", "end": "filter"}, "model_content_filter"),
    ],
)
async def test_a_reply_that_did_not_end_well_fails(provider, model, reply, code):
    provider.says(**reply)
    assert (await failure(model)).code == code


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "model_bad_request"),
        (401, "model_auth"),
        (404, "model_not_found"),
        (429, "model_rate_limit"),
        (503, "model_unavailable"),
    ],
)
async def test_errors_have_our_codes_and_no_secrets(provider, model, status, code):
    provider.refuses(status, f"No, for {KEY} as arn:aws:iam::123456789012:role/x.")
    error = await failure(model)
    assert error.code == code
    assert not any(word in str(error) for word in (KEY, "123456789012", "OPENAI"))
    assert len(provider.sent) == 1


async def test_an_overflow_is_left_to_the_runner(provider, model):
    words = {
        "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
        "google": "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "bedrock": "Input is too long for requested model.",
    }
    provider.refuses(400, words[provider.name])
    assert (await failure(model, attached(PIXELS))).code == "model_context_length"
    assert len(provider.sent) == 1


async def test_a_provider_that_is_down(provider, model, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        point_at(monkeypatch, f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert (await failure(model)).code == "model_unreachable"


@pytest.mark.parametrize("begins", [False, True])
async def test_a_stall_ends_the_request(provider, make_model, canned, begins):
    async def stall(request, response):
        if begins:
            await response.write(FORMATS[provider.name](Says("I", end=None)))
        await asyncio.Event().wait()

    canned.runs(stall)
    assert (await failure(make_model(stall_timeout=0.5))).code == "model_timeout"
    assert len(provider.sent) <= 1


@only("anthropic", "google")
async def test_a_missing_key(provider, model, monkeypatch):
    monkeypatch.delenv(f"{provider.name.upper()}_API_KEY")
    assert (await failure(model)).code == "model_auth"


async def test_a_closed_model_can_be_used_again(provider, model):
    for _ in range(2):
        provider.says("Hi.")
        assert (await ask(model)).text == "Hi."
        await model.aclose()


async def test_signatures_survive_a_pause_a_restart_and_a_replay(provider, make_model, sqlite_url):
    @tool(approval=True)
    async def pay() -> str:
        """Pay the bill."""
        return "Paid."

    def restarted():
        return serving(Service(Agent(make_model(), tools=[pay]), store=sqlite_url))

    provider.says("I will pay.", "It is due.", "{}")
    provider.says("Done.")
    provider.says("You are welcome.")
    async with restarted() as http:
        chat = Chat(http)
        await chat.say("Pay.")
    async with restarted() as http:
        chat = chat.tab(http)
        assert (await chat.approve()).text == "Done."
        replay = Chat(http)
        replay.messages = [each for each in chat.messages if each["role"] != "reasoning"]
        assert (await replay.say("Thanks.")).text == "You are welcome."
    _, resumed, replayed = provider.sent
    for sent in (resumed, replayed):
        assert all(f'"{text}"' in sent for text in (SIGNATURE, "theirs", "I will pay.", "Paid."))
        assert ("It is due." in sent) == (provider.name != "google")  # Gemini signs the call.


async def test_another_model_gets_no_echo(provider, model, make_model):
    turn = await signed_turn(provider, model)
    provider.says("Done.")
    await ask(make_model("-other"), HELLO, turn, tools=TOOLS)
    assert not any(text in provider.sent[-1] for text in (SIGNATURE, "theirs", "It is due."))


@pytest.mark.parametrize(
    "damage",
    [
        {"parts": 5, "id": ["x"]},
        {"parts": [{"type": "file", "url": "x"}], "id": "not an id"},
        {"parts": [{"type": "text", "length": -1}], "thought_signature": "é"},
        {"parts": [{"type": "text", "length": 99}, *[{"type": "call"}] * 3], "id": None},
        {"parts": [{"type": "thought", "text": "Unsigned."}], "thought_signature": 5},
    ],
)
async def test_a_damaged_echo_changes_nothing_that_was_said(provider, model, damage):
    turn = await signed_turn(provider, model)
    turn.echo |= damage
    turn.calls[0].echo |= damage
    provider.says("Done.")
    await ask(model, HELLO, turn, tools=TOOLS)
    sent = provider.sent[-1]
    assert (sent.count("I will pay."), sent.count("t10000000")) == (1, 2)
    assert "Unsigned." not in sent


async def test_stale_signatures_are_dropped_oldest_first(provider, model):
    old, new = await signed_turn(provider, model), await signed_turn(provider, model, "t2")
    provider.refuses(400, "Invalid `signature` in `thinking` block")
    provider.refuses(400, "Corrupted thought signature.")
    provider.says("Done.")
    assert (await ask(model, HELLO, old, attached(PIXELS), new, tools=TOOLS)).text == "Done."
    assert [sent.count(SIGNATURE) for sent in provider.sent[2:]] == [2, 1, 0]
    assert PIXELS in provider.sent[-1]


@only("anthropic", "bedrock")
async def test_claude_goes_on_without_thinking_after_an_unsigned_call(provider, make_model):
    provider.refuses(400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
    provider.says("Done.")
    model = make_model(settings={"thinking": "low"})
    await ask(model, HELLO, Turn("t", calls=[done(name="pay")]), tools=TOOLS)
    assert ["budget_tokens" in sent for sent in provider.sent] == [True, False]


@pytest.mark.parametrize("status", [400, 413])
async def test_a_refused_attachment_costs_no_signature(provider, model, status):
    turn = await signed_turn(provider, model)
    provider.refuses(status, "The image cannot be processed.")
    provider.says("Done.")
    await ask(model, HELLO, turn, attached(PIXELS), tools=TOOLS)
    assert [PIXELS in sent for sent in provider.sent[1:]] == [True, False]
    assert "was left out" in provider.sent[-1]
    assert SIGNATURE in provider.sent[-1]


async def test_each_kind_of_attachment_is_sent_or_noted(provider, model, canned):
    url = f"{canned.base_url}/file"
    everyone, anthropic = set(MODELS), {"anthropic"}
    cases = [
        (attached(PIXELS, "application/pdf", "document"), PIXELS, everyone),
        (attached(PIXELS, "text/csv", "document"), "first!", everyone),
        (attached(f"data:image/png;base64,{PIXELS}", source="url"), PIXELS, everyone),
        (attached(PIXELS, "audio/wav", "audio"), PIXELS, {"google"}),
        (attached(PIXELS, "video/mp4", "video"), PIXELS, {"google", "bedrock"}),
        (attached(url, source="url"), url, anthropic),
        (attached(url, "application/pdf", "document", "url"), url, anthropic),
        (attached(url, "text/plain", "document", "url"), url, set()),
        (attached("file-1", source="file"), "file-1", set()),
        (attached("not base64"), "not base64", set()),
    ]
    for message, mark, takers in cases:
        provider.says("Seen.")
        await ask(model, message)
        sent, is_taken = provider.sent[-1], provider.name in takers
        assert (mark in sent, "was left out" in sent) == (is_taken, not is_taken), message


async def test_system_messages_join_the_one_prompt_and_roles_alternate(provider, model, canned):
    provider.says("Hi.")
    history = [
        *(Message("s", "Rule one.", "system"), Turn("a", "Welcome."), Message("m", " ")),
        *(Turn("empty"), Message("d", "Rule two.", "developer"), Turn("b", "Yes?")),
    ]
    await ask(model, *history, instructions="Be brief.")
    [body] = canned.bodies
    prompt = str(body.get("system") or body["systemInstruction"])
    assert r"Be brief.\n\nRule one.\n\nRule two." in prompt
    messages = body.get("messages") or body["contents"]
    assert [each["role"] == "user" for each in messages] == [True, False, True, False, True]


async def test_settings_and_a_forced_tool(provider, make_model):
    provider.says(arguments="{}")
    await ask(make_model(settings={"max_tokens": 4321}), tools=TOOLS, tool_choice="pay")
    assert "4321" in provider.sent[0]
    assert provider.sent[0].count('"pay"') == 2


@only("anthropic", "bedrock")
async def test_a_thinking_claude_is_not_forced(provider, make_model):
    provider.says("Hi.")
    model = make_model(settings={"thinking": "low"})
    assert (await ask(model, tools=TOOLS, tool_choice="pay")).text == "Hi."


@only("bedrock")
async def test_bedrock_gets_a_tool_whenever_the_history_has_calls(provider, model):
    for history in ([HELLO], [HELLO, Turn("t", calls=[done()])]):
        provider.says("Hi.")
        await ask(model, *history)
    assert ["toolConfig" in sent for sent in provider.sent] == [False, True]


@only("bedrock")
async def test_an_unreadable_reply_is_not_blamed_on_the_history(provider, model, canned):
    canned.streams(aws_frame("contentBlockStart", b'{"contentBlockIndex": 0, "start": {}}'))
    assert (await failure(model, attached(PIXELS))).code == "model_bad_response"
    assert len(provider.sent) == 1


async def test_a_model_instance():
    model = PydanticAIModel(TestModel(custom_output_text="Hello there."))
    assert (model.name, model.provider) == ("test", "test")
    assert (await ask(model)).text == "Hello there."


@pytest.mark.parametrize("name", ["", "claude", "anthropic:", "amazon.nova-pro-v1:0"])
def test_a_name_needs_its_provider(name):
    with pytest.raises(ValueError, match="Name the provider"):
        PydanticAIModel(name)


def test_other_bad_options():
    with pytest.raises(TypeError, match="not int"):
        PydanticAIModel(5)
    with pytest.raises(ValueError, match="stall_timeout"):
        PydanticAIModel(MODELS["google"], stall_timeout=0)


@pytest.mark.parametrize(
    ("extra", "module"), [("anthropic", "pydantic_ai"), ("bedrock", "boto3"), ("google", "google")]
)
def test_a_missing_extra_says_what_to_install(monkeypatch, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'agui-hitl\[{extra}\]'"):
        PydanticAIModel(MODELS[extra])


def test_the_library_is_not_loaded_before_the_first_request():
    program = (
        "import sys; from agui_hitl.models.pydantic_ai import PydanticAIModel as M; "
        "M('anthropic:m'); assert not {'pydantic_ai', 'anthropic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
