"""A cheap Chat Completions provider: `python -m benchmarks.provider PORT`.

Each token is an event, an HTTP chunk and a write to the socket of its own.
"""

import asyncio
import sys
import time
from typing import Any

import uvloop
from aiohttp import web
from msgspec import Struct, json

from benchmarks.script import Script, read_script
from benchmarks.targets import shop

_USAGE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}


class Message(Struct):
    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part["text"] for part in self.content)
        return self.content or ""


class Completion(Struct):
    messages: list[Message]
    stream_options: dict[str, bool] = {}


class Stream:
    def __init__(self, response: web.StreamResponse) -> None:
        self._response = response
        self._head = {
            "id": f"chatcmpl-{time.monotonic_ns()}",
            "object": "chat.completion.chunk",
            "created": 1_700_000_000,
            "model": shop.MODEL,
        }

    async def chunk(self, **fields: object) -> None:
        await self._response.write(b"data: %b\n\n" % json.encode(self._head | fields))

    async def delta(self, finish: str | None = None, **delta: object) -> None:
        await self.chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])


class Provider:
    def __init__(self) -> None:
        self._released = asyncio.Event()

    async def release(self, request: web.Request) -> web.Response:
        self._released.set()
        self._released = asyncio.Event()
        return web.Response()

    async def complete(self, request: web.Request) -> web.StreamResponse:
        completion = json.decode(await request.read(), type=Completion)
        said = [message for message in completion.messages if message.role == "user"]
        script, last = read_script(said[-1].text), completion.messages[-1]
        if len(said) != script.user_messages:
            return _refusal(f"{len(said)} user messages arrived, of {script.user_messages}.")

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        stream = Stream(response)
        await stream.delta(role="assistant", content="")
        if script.refund and last.role == "user":
            await self._call(stream, script)
        elif script.refund and shop.receipt(script.name) not in last.text:
            await stream.delta(content="There was no refund.")
            await stream.delta("stop")
        else:
            await self._answer(stream, script)
        if completion.stream_options.get("include_usage"):
            await stream.chunk(choices=[], usage=_USAGE)
        await response.write_eof(b"data: [DONE]\n\n")
        return response

    async def _call(self, stream: Stream, script: Script) -> None:
        function = {"name": "refund", "arguments": ""}
        head = {"index": 0, "id": f"call_{script.name}", "type": "function", "function": function}
        await stream.delta(tool_calls=[head])
        for piece in ('{"order":', f'"{script.name}",', '"amount":', "12.5}"):
            await stream.delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}])
        await stream.delta("tool_calls")

    async def _answer(self, stream: Stream, script: Script) -> None:
        released, (first, *rest) = self._released, script.words
        await stream.delta(content=first)
        if script.hold:
            await released.wait()
        due = time.monotonic()
        for word in rest:
            due += 1 / script.rate if script.rate else 0
            await asyncio.sleep(due - time.monotonic())
            await stream.delta(content=word)
        await stream.delta("stop")


def _refusal(message: str) -> web.Response:
    error = {"message": message, "type": "invalid_request_error"}
    return web.json_response({"error": error}, status=400)


def serve(port: int) -> None:
    provider, app = Provider(), web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", provider.complete)
    app.router.add_post("/release", provider.release)
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, backlog=2048, access_log=None, loop=loop)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
