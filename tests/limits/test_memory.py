"""The largest requests, on a worker process that has the default limits and a memory cap."""

import asyncio
import json

import psutil
import pytest

from agui_hitl import Limits
from tests.support.chat import Chat
from tests.support.processes import Served
from tests.support.serving import http_client

CAP_BYTES = 512 * 2**20
ROOM = Limits().body_bytes - 1000
RUN = '{"threadId":"t","runId":"r",%s}'
IN_MESSAGE = RUN % '"messages":[{"id":"m",%s}]'
CALL = '{"id":"c","type":"function","function":{"name":"f","arguments":""}}'

# A route, a body with a gap, and what fills the gap up to the limit on size.
FLOODS = {
    "empty lists": ("/", RUN % '"messages":[],"state":[%s]', "[]"),
    "nested objects": ("/", RUN % '"messages":[],"state":[%s]', '{"":{"":{}}}'),
    "messages": ("/", RUN % '"messages":[%s]', "{}"),
    "tools": ("/", RUN % '"messages":[],"tools":[%s]', "{}"),
    "context": ("/", RUN % '"messages":[],"context":[%s]', "1"),
    "resume": ("/", RUN % '"messages":[],"resume":[%s]', "{}"),
    "content parts": ("/", IN_MESSAGE % '"role":"user","content":[%s]', '{"type":"image"}'),
    "bad calls": ("/", IN_MESSAGE % '"role":"assistant","toolCalls":[%s]', "{}"),
    "calls with one id": ("/", IN_MESSAGE % '"role":"assistant","toolCalls":[%s]', CALL),
    "imported messages": ("/threads/import", '{"messages":[%s]}', "1"),
}


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    with Served("tests.faults.app:service", env={"LEDGER": tmp_path_factory.mktemp("l")}) as served:
        yield served


@pytest.fixture
async def http(process):
    if process.process.poll() is not None:
        process.start()
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    logged = len(process.log)
    async with http_client(process.url) as http:
        http.headers["connection"] = "close"
        yield http
        assert (await Chat(http).say("Hello")).text == "Hello"
    assert "Traceback" not in process.log[logged:]


@pytest.mark.parametrize("flood", FLOODS)
async def test_a_body_full_of_small_values_is_refused(http, flood):
    path, template, item = FLOODS[flood]
    most = ROOM // (len(item) + 1)
    # Sizes that one check lets through must be stopped by the next.
    for count in (most, most // 4, most // 16, most // 64):
        response = await http.post(path, content=template % ",".join([item] * count))
        assert response.status_code in ((413, 422) if count == most else (200, 413, 422))
        assert response.status_code == 200 or len(response.text) < 2000


@pytest.mark.parametrize("where", ["content", "arguments"])
async def test_small_values_inside_a_string_that_is_parsed(http, where):
    text = '{"approved":true,"context":[%s]}' % ",".join(["[[]]"] * (ROOM // 5))  # noqa: UP031
    card = {"id": "m", "role": "tool", "toolCallId": f"confirm_{'0' * 24}_0", "content": text}
    turn = {"id": "m", "role": "assistant", "toolCalls": [json.loads(CALL)]}
    turn["toolCalls"][0]["function"]["arguments"] = text
    chat = Chat(http)
    response = await chat.post(chat.body(messages=[card if where == "content" else turn]))
    assert response.status_code == 200


async def test_the_largest_real_history_is_served(http):
    chat = Chat(http)
    for number in range(Limits().messages * 9 // 10 // 3 - 1):
        call = json.loads(CALL) | {"id": f"c{number}"}
        result = {"role": "tool", "toolCallId": call["id"], "metadata": {"status": "done"}}
        chat.messages += [
            {"id": f"u{number}", "role": "user", "content": "Words, and words. " * 20},
            {"id": f"a{number}", "role": "assistant", "toolCalls": [call]},
            {"id": f"t{number}", "content": json.dumps([{"n": 1}] * 30), **result},
        ]
    response = await chat.post(chat.saying("Hello"))
    assert response.status_code == 200
    assert response.text.rpartition("data: ")[2].startswith('{"type":"RUN_FINISHED"')


async def upload(url, megabytes, then):
    """A chunked body that ends only once `then` returns. Gives the status."""
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
    for _ in range(megabytes):
        writer.write(b"100000\r\n%b\r\n" % (b" " * 2**20))
        await writer.drain()
    await then()
    writer.write(b"0\r\n\r\n")
    status = int((await reader.readline()).split()[1])
    writer.close()
    return status


async def test_a_chunked_body_above_the_cap_is_refused(http):
    assert await upload(http.base_url, 600, then=lambda: asyncio.sleep(0)) == 413


async def test_many_large_bodies_at_once_leave_room_for_small_ones(http):
    count = 50
    sent, finish = asyncio.Barrier(count + 1), asyncio.Event()

    async def stall():
        await sent.wait()
        await finish.wait()

    uploads = asyncio.gather(*(upload(http.base_url, 15, stall) for _ in range(count)))
    await asyncio.wait([uploads, asyncio.create_task(sent.wait())], return_when="FIRST_COMPLETED")
    assert (await Chat(http).say("Hello")).text == "Hello"
    finish.set()
    # Those that were read to the end hold only spaces.
    assert set(await uploads) == {422, 503}
    assert await upload(http.base_url, 15, then=finish.wait) == 422
