"""A server that does less than its work must not get a figure."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LocalServer

from benchmarks.chat import Chat, events
from benchmarks.ledger import Ledger
from benchmarks.script import Script
from benchmarks.servers import BARE, OURS_SQLITE, open_lab
from conformance.verdicts import Failure


@asynccontextmanager
async def tampered(server, change_request, change_events):
    """The real server, behind a proxy that spoils what passes."""

    async def forward(request):
        body = change_request(await request.json())
        async with server.session.post(f"{server.worker.url}/", json=body) as response:
            found = change_events([event async for event in events(response)])
        return web.Response(text="".join(f"data: {json.dumps(event)}\n\n" for event in found))

    app = web.Application()
    app.router.add_post("/", forward)
    async with LocalServer(app) as proxy:
        yield replace(server, worker=SimpleNamespace(url=f"http://127.0.0.1:{proxy.port}"))


def unchanged(value):
    return value


def without_history(body):
    return body | {"messages": body["messages"][-1:]}


def rejecting(body):
    for answer in body.get("resume", ()):
        answer["payload"] = {"approved": False}
    return body


def without_a_token(found):
    return [e | {"delta": e["delta"].replace(" w49", "")} if "delta" in e else e for e in found]


def without_the_pause(found):
    return [event | {"outcome": None} for event in found]


def without_the_end(found):
    return found[:-1]


FAULTS = [
    (without_history, unchanged, "the run failed"),
    (rejecting, unchanged, "the text is wrong"),
    (unchanged, without_a_token, "the text is wrong"),
    (unchanged, without_the_pause, "did not pause"),
    (unchanged, without_the_end, "did not end"),
]


async def test_a_wrong_reply_fails_the_row():
    """One worker serves all the faults, since starting it is most of the cost."""
    async with open_lab() as lab, lab.serve(OURS_SQLITE) as server:
        for change_request, change_events, complaint in FAULTS:
            async with tampered(server, change_request, change_events) as faulty:
                with pytest.raises(Failure, match=complaint):
                    await Chat(faulty, history=4).cycle()
        # A cycle that failed after its tool had run would also fail the audit.
        server.ledger.path.write_text("")


async def test_a_late_second_execution_fails_the_row():
    async def run_twice():
        async with open_lab() as lab, lab.serve(BARE) as server:
            async with tampered(server, unchanged, unchanged) as honest:
                await Chat(honest, history=4).cycle()
            server.ledger.path.write_text(server.ledger.path.read_text() * 2)

    with pytest.raises(Failure, match="ran 2 times"):
        await run_twice()


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("", "ran 0 times"),
        ("approved 4.0\n", "without an approval"),
        ("approved 6.0\nother 6.0\n", "without an approval"),
    ],
)
def test_the_ledger_wants_one_execution_after_each_approval(tmp_path, lines, complaint):
    ledger = Ledger(tmp_path / "ledger")
    ledger.approve("approved", at=5.0)
    ledger.path.write_text(lines)
    with pytest.raises(Failure, match=complaint):
        ledger.audit()


async def test_the_provider_writes_each_token_as_a_chunk():
    script = Script(name="first", user_messages=1, tokens=20)
    body = {"messages": [{"role": "user", "content": script.encode()}]}
    async with open_lab() as lab:
        url, chunks, chunk = f"{lab.provider_url}/v1/chat/completions", [], b""
        async with lab.session.post(url, json=body) as response:
            async for data, ends_chunk in response.content.iter_chunks():
                chunk += data
                if ends_chunk:
                    chunks, chunk = [*chunks, chunk], b""
    deltas = [json.loads(chunk[5:])["choices"][0]["delta"] for chunk in chunks[1:21]]
    assert [delta["content"] for delta in deltas] == script.words
