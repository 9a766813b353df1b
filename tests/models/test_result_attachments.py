"""A tool's attachments at the native providers."""

import base64

import pytest

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.values import ToolSpec
from agui_hitl.models.pydantic_ai import PydanticAIModel
from tests.models.canned import HELLO, ask
from tests.models.pydantic_ai_mocks import MODELS, Provider, point_at

PIXELS = base64.b64encode(b"pixels").decode()
TOOLS = [ToolSpec("draw", "", {"type": "object", "properties": {}})]


@pytest.mark.parametrize("name", MODELS)
async def test_an_image_is_sent_as_one_and_is_noted_once_it_is_refused(name, canned, monkeypatch):
    point_at(monkeypatch, canned.base_url.removesuffix("/v1"))
    provider, model = Provider(name, canned), PydanticAIModel(MODELS[name])
    image = {"type": "image", "source": {"type": "data", "value": PIXELS, "mimeType": "image/png"}}
    result = [{"type": "text", "text": "Sales:"}, image]
    turn = Turn("turn", calls=[Call("call", "draw", "{}", "done", result=result, note="Edited.")])
    provider.refuses(400, "The image cannot be processed.")
    provider.says("Done.")
    try:
        await ask(model, HELLO, turn, tools=TOOLS)
    finally:
        await model.aclose()
    first, second = provider.sent
    assert f'"{PIXELS}"' in first
    assert f'\\"{PIXELS}' not in first, "It must not be text."
    assert PIXELS not in second
    assert "was left out" in second
    assert all("Sales:" in sent and "Edited." in sent for sent in provider.sent)
