"""Both APIs against CopilotKit's mock provider, which shares no code or author with ours."""

import re
import subprocess
from pathlib import Path

import pytest

from agui_hitl.core.entries import Message
from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import ToolSpec
from tests.models.canned import ask

HERE = Path(__file__).parent
TOOLS = [ToolSpec(name, "", {"type": "object"}) for name in ("get_value", "apply_delta")]


@pytest.fixture(scope="module")
def aimock():
    program = HERE / "node_modules/.bin/llmock"
    assert program.exists(), f"Run `npm ci` in {HERE}."
    command = [program, "--port", "0", "--strict", "--chunk-size", "3", "-f", HERE / "aimock.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout)
            yield next(filter(None, found))[0] + "/v1"
        finally:
            process.kill()


@pytest.fixture
def model(aimock, point_at, make_model, api):
    point_at(aimock)
    return make_model("gpt-5", api=api)


async def test_calls_and_then_an_answer_to_their_results(model):
    request = Message("m", "Add 5")
    heard = await ask(model, request, tools=TOOLS, instructions="Be brief.")
    assert (heard.reasoning, heard.text) == ("It takes two calls.", "I will look, then add.")
    assert heard.calls == [("get_value", "{}"), ("apply_delta", '{"delta":5,"note":"as asked"}')]

    answer = await ask(model, request, heard.turn(), tools=TOOLS)
    assert answer.text == "The value is now 5, and it was 0 before. 😀"
    assert len(answer.texts) > 5
    assert answer.reply.usage.model == "gpt-5"


@pytest.mark.parametrize(
    ("text", "code"), [("Hurry", "model_rate_limit"), ("Break off", "model_incomplete")]
)
async def test_failures(model, text, code):
    with pytest.raises(ModelError) as raised:
        await ask(model, Message("m", text))
    assert raised.value.code == code
