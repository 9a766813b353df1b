"""The floor of the token row: FastAPI and aiohttp, with no agent, SDK, validation or store."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

URL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with aiohttp.ClientSession() as app.state.session:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/")
async def run(request: Request) -> StreamingResponse:
    body = await request.json()
    ids = {"threadId": body["threadId"], "runId": body["runId"]}

    async def frames() -> AsyncIterator[str]:
        yield frame(type="RUN_STARTED", **ids)
        yield frame(type="TEXT_MESSAGE_START", messageId="answer", role="assistant")
        async with app.state.session.post(URL, json={"messages": body["messages"]}) as response:
            async for line in response.content:
                if line.startswith(b"data: {"):
                    for choice in json.loads(line[6:])["choices"]:
                        if text := choice["delta"].get("content"):
                            yield frame(type="TEXT_MESSAGE_CONTENT", messageId="answer", delta=text)
        yield frame(type="TEXT_MESSAGE_END", messageId="answer")
        yield frame(type="RUN_FINISHED", **ids)

    return StreamingResponse(frames(), media_type="text/event-stream")


def frame(**event: str) -> str:
    return f"data: {json.dumps(event)}\n\n"
