"""What is raised when something other than the service answers, or nothing does."""

import asyncio
import traceback
from contextlib import asynccontextmanager

import pytest

from agui_hitl.client import AsyncClient, Client
from agui_hitl.client.sse import FrameSplitter
from agui_hitl.errors import Error, InvalidInput, StoreError, Unauthenticated, Unavailable
from agui_hitl.types import KeyedCall

TOKEN = "s3cr3t/t0ken"
OPEN = KeyedCall(key="k", tool="pay", status="pending", open=True, args={}, told="")


def response(status, body="", headers=""):
    head = f"HTTP/1.1 {status}\r\n{headers}Connection: close\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}"


@asynccontextmanager
async def answering(*replies):
    """A server that sends these replies, and then the last one for ever. None is silence."""
    left = list(replies)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        if reply := left.pop(0) if len(left) > 1 else left[0]:
            writer.write(reply.encode())
        await reader.read()
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


FOREIGN = "unexpected_response"
REPLIES = [
    (response("404 Not Found", '{"detail": "Not Found"}'), Error, FOREIGN),
    (response("200 OK", "<html>"), Error, FOREIGN),
    (response("502 Bad Gateway", "<html>"), Unavailable, FOREIGN),
    (response(f"401 Bad token {TOKEN}"), Unauthenticated, FOREIGN),
    (response("302 Found", headers=f"Location: /login?token={TOKEN}\r\n"), Error, FOREIGN),
    (f"Bearer {TOKEN}\r\n\r\n", Unavailable, "unreachable"),
    (response("503 X", '{"code": "store_unavailable", "detail": ""}'), StoreError, StoreError.code),
    (response("500 X", '{"code": "store_format", "detail": ""}'), Error, "store_format"),
]


async def test_each_reply_has_its_error_and_none_shows_the_token(connect):
    async with answering(*[reply for reply, _, _ in REPLIES]) as url:
        client = await connect(url, token=TOKEN)
        for reply, kind, code in REPLIES:
            with pytest.raises(Error) as raised:
                await client.calls.get("k")
            assert (raised.type, raised.value.code) == (kind, code), reply
            assert TOKEN not in "".join(traceback.format_exception(raised.value))


async def test_silence_ends_at_the_timeout(connect):
    async with answering(None) as url:
        with pytest.raises(Unavailable, match=r"broke: \w"):
            await (await connect(url, timeout=0.1)).approvals.list()


async def test_a_call_is_returned_as_last_seen_if_the_service_stays_away(connect):
    async with answering(response("200 OK", OPEN.model_dump_json()), response("504 X")) as url:
        assert await (await connect(url)).calls.get("k", wait=0.5) == OPEN


async def test_the_first_release_is_listed_but_not_searched(connect):
    async with answering(response("200 OK", '{"items": [], "next": "more"}')) as url:
        approvals = (await connect(url)).approvals
        page = await approvals.list(status="pending")
        assert (page.next, page.total, page.total_is_exact) == ("more", 0, False)
        with pytest.raises(Error, match="cannot search"):
            await approvals.list(q="A1")


async def test_a_watch_raises_if_it_never_reached_the_service(connect):
    async with answering(response("503 X"), response("200 OK", "{}")) as url:
        client = await connect(url)
        for cause in ("503", "does not answer as"):
            with pytest.raises(Error, match=cause):
                await anext(client.approvals.watch())


@pytest.mark.parametrize("kind", [AsyncClient, Client])
def test_bad_settings_are_named_and_secrets_are_not(kind):
    client = kind("user:hunter2@127.0.0.1:1/agent/", token=TOKEN)
    assert repr(client) == f"{kind.__name__}('http://127.0.0.1:1/agent')"
    with pytest.raises(ValueError, match=r"^The token holds a character that no token has\.$"):
        kind("127.0.0.1:1", token="pass\nword")
    with pytest.raises(ValueError, match="must look like"):
        kind("ftp://127.0.0.1")
    with pytest.raises(ValueError, match="timeout"):
        kind("127.0.0.1:1", timeout=0)


def test_frames_are_found_wherever_a_stream_is_cut():
    text = "id: 1\n\n: keep-alive\n\nid: 2\r\ndata: a\u2028b\r\ndata: c\r\n\r\ndata: unfinished\n"
    for cut in range(len(text)):
        splitter = FrameSplitter()
        frames = splitter.feed(text[:cut]) + splitter.feed(text[cut:])
        assert [(each.id, each.data) for each in frames] == [("1", ""), ("2", "a\u2028b\nc")]


async def test_nan_in_an_edit_is_not_sent_as_null(bank):
    call = await bank.program.call("pay", {"amount": 1}, key="k")
    for edit, cause in [(float("nan"), "mapping"), ({"amount": float("nan")}, "amount: nan")]:
        with pytest.raises(InvalidInput, match=cause):
            await bank.clerk.approvals.decide(call.approval_id, approved=True, edited_args=edit)
    assert (await bank.program.calls.get("k")).status == "pending"
