"""The floor of the cycle rows: FastAPI, aiohttp, msgspec and three Redis writes, with no checks.

It does what no server can leave out. It reads the body, gives the provider the history, streams the
reply, and ends each run with a snapshot. It believes whatever the client says.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from secrets import token_hex
from typing import Any

import aiohttp
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from msgspec import json
from redis.asyncio import Redis

from benchmarks.targets import shop

Json = dict[str, Any]

URL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
_PARAMETERS = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
}
_REFUND = {"name": "refund", "description": shop.refund.__doc__, "parameters": _PARAMETERS}
_SETTINGS = {
    "model": shop.MODEL,
    "stream": True,
    "tools": [{"type": "function", "function": _REFUND}],
}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with (
        aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as app.state.session,
        Redis.from_url(os.environ["BENCHMARK_STORE"]) as app.state.redis,
    ):
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/")
async def run(request: Request) -> StreamingResponse:
    body = json.decode(await request.body())
    return StreamingResponse(_run(body), media_type="text/event-stream")


async def _run(body: Json) -> AsyncIterator[bytes]:
    thread, messages = body["threadId"], body["messages"]
    ids = {"threadId": thread, "runId": body["runId"]}
    yield _frame(type="RUN_STARTED", **ids)
    if body.get("resume"):
        [call] = messages[-1]["toolCalls"]
        await app.state.redis.rpush(thread, json.encode({"running": call["id"]}))
        receipt = await shop.refund(**json.decode(call["function"]["arguments"]))
        result_id, result = token_hex(8), {"toolCallId": call["id"], "content": receipt}
        messages.append({"id": result_id, "role": "tool", **result})
        yield _frame(type="TOOL_CALL_RESULT", messageId=result_id, **result)

    reply: Json = {"id": token_hex(8), "role": "assistant", "content": ""}
    async for deltas in _ask(messages):
        if frames := b"".join([_add(reply, delta) for delta in deltas]):
            yield frames
    messages.append(reply)
    await app.state.redis.rpush(thread, json.encode(messages[-2:]))

    outcome: Json = {"type": "success"}
    if calls := reply.get("toolCalls"):
        asked = [{"id": c["id"], "reason": "tool_call", "toolCallId": c["id"]} for c in calls]
        outcome = {"type": "interrupt", "interrupts": asked}
    snapshot = _frame(type="MESSAGES_SNAPSHOT", messages=messages)
    yield snapshot + _frame(type="RUN_FINISHED", outcome=outcome, **ids)


async def _ask(messages: list[Json]) -> AsyncIterator[list[Json]]:
    """The provider's deltas, as many at a time as have arrived."""
    history = [{"role": "system", "content": shop.INSTRUCTIONS}, *map(_for_provider, messages)]
    request, unfinished = json.encode({**_SETTINGS, "messages": history}), b""
    async with app.state.session.post(URL, data=request) as response:
        async for data in response.content.iter_any():
            *lines, unfinished = (unfinished + data).split(b"\n\n")
            chunks = [json.decode(line[6:]) for line in lines if line.startswith(b"data: {")]
            yield [choice["delta"] for chunk in chunks for choice in chunk["choices"]]


def _for_provider(message: Json) -> Json:
    sent = {"role": message["role"], "content": message.get("content")}
    if "toolCalls" in message:
        sent["tool_calls"] = message["toolCalls"]
    elif "toolCallId" in message:
        sent["tool_call_id"] = message["toolCallId"]
    return sent


def _add(reply: Json, delta: Json) -> bytes:
    """Add a delta to the reply, and give the event that tells the client of it."""
    if text := delta.get("content"):
        reply["content"] += text
        return _frame(type="TEXT_MESSAGE_CHUNK", messageId=reply["id"], delta=text)
    if "tool_calls" not in delta:
        return b""
    [piece] = delta["tool_calls"]
    if "id" in piece:
        reply["toolCalls"] = [{key: piece[key] for key in ("id", "type", "function")}]
        named = {"toolCallId": piece["id"], "toolCallName": piece["function"]["name"]}
        return _frame(type="TOOL_CALL_CHUNK", parentMessageId=reply["id"], **named)
    reply["toolCalls"][0]["function"]["arguments"] += piece["function"]["arguments"]
    return _frame(type="TOOL_CALL_CHUNK", delta=piece["function"]["arguments"])


def _frame(**event: object) -> bytes:
    return b"data: %b\n\n" % json.encode(event)
