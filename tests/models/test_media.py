import pytest

from agui_hitl.core.entries import Message
from tests.models.canned import ask

URL = "https://files.invalid/a"
PNG, PDF = "data:image/png;base64,aGk=", "data:application/pdf;base64,aGk="


def part(kind, source, value="aGk=", **more):
    return {"type": kind, "source": {"type": source, "value": value, **more}}


IMAGE = part("image", "data", mimeType="image/png")
PARTS = {
    "inline image": (
        IMAGE,
        {"type": "image_url", "image_url": {"url": PNG}},
        {"type": "input_image", "image_url": PNG, "detail": "auto"},
    ),
    "image by URL": (
        part("image", "url", URL),
        {"type": "image_url", "image_url": {"url": URL}},
        {"type": "input_image", "image_url": URL, "detail": "auto"},
    ),
    "uploaded image": (
        part("image", "file", "file-1"),
        None,
        {"type": "input_image", "file_id": "file-1", "detail": "auto"},
    ),
    "audio": (
        part("audio", "data", mimeType="Audio/MPEG; rate=8000"),
        {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "mp3"}},
        None,
    ),
    "inline PDF": (
        part("document", "data", mimeType="application/pdf"),
        {"type": "file", "file": {"filename": "document.pdf", "file_data": PDF}},
        {"type": "input_file", "filename": "document.pdf", "file_data": PDF},
    ),
    "document by URL": (
        part("document", "url", URL),
        None,
        {"type": "input_file", "file_url": URL},
    ),
    "uploaded document": (
        part("document", "file", "file-1", provider="openai"),
        {"type": "file", "file": {"file_id": "file-1"}},
        {"type": "input_file", "file_id": "file-1"},
    ),
    "another vendor's file": (part("document", "file", "f", provider="google"), None, None),
    "not a web URL": (part("image", "url", "file:picture.png"), None, None),
    "unknown image type": (part("image", "data", mimeType="image/svg+xml"), None, None),
    "broken base64": (part("document", "data", "a", mimeType="text/plain"), None, None),
    "video": (part("video", "url", URL), None, None),
}


@pytest.mark.parametrize(("given", "chat", "responses"), PARTS.values(), ids=PARTS)
async def test_a_part_is_sent_or_its_absence_is_told(
    strict, make_model, api, given, chat, responses
):
    provider = strict("ok")
    await ask(make_model(api=api), Message("m", [{"type": "text", "text": "Look"}, given]))
    content = provider.requests[0].messages[0]["content"]
    if expected := chat if api == "chat" else responses:
        text_type = "text" if api == "chat" else "input_text"
        assert content == [{"type": text_type, "text": "Look"}, expected]
    else:
        assert content.startswith(f"Look\n[An attachment ({given['type']}) was left out")


async def test_a_text_document_is_sent_as_text(strict, make_model, api):
    provider = strict("ok")
    table = {**part("document", "data", mimeType="text/csv"), "metadata": {"filename": "a.csv"}}
    await ask(make_model(api=api), Message("m", [table]))
    assert provider.requests[0].messages[0]["content"] == "[Attached file: a.csv]\nhi"


async def test_a_model_that_takes_no_images_still_answers(canned, model):
    canned.refuses(400, "image_url is only supported by certain models.")
    canned.says()
    assert (await ask(model, Message("a", [IMAGE]))).text == "ok"
