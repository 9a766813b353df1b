"""A client on one thread. It sends its whole history, as browsers do, and checks every reply."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from msgspec import json

from benchmarks.script import Script
from benchmarks.servers import Server
from benchmarks.targets import shop
from conformance.endpoint import HEADERS
from conformance.transcript import Transcript
from conformance.verdicts import Failure, Json, require

ANSWER_TOKENS = 50
MESSAGE_CHARS = 300
MESSAGES_PER_CYCLE = 4
_FILLER = "The parcel left the depot on time, and the customer asked when it would arrive. " * 4


@dataclass
class Reply:
    sent_at: float
    first_token_at: float = 0
    text: str = ""
    last: Json = field(default_factory=dict)

    @property
    def interrupts(self) -> list[Json]:
        return list((self.last.get("outcome") or {}).get("interrupts", ()))


class Chat:
    def __init__(
        self, server: Server, history: int = 0, forgetful: bool = False, headers: Json | None = None
    ) -> None:
        """A forgetful client sends each message once, and leaves the history to the server."""
        self.server = server
        self.thread_id = new_id()
        self.transcript = Transcript()
        self.transcript.messages = [_old_message(number) for number in range(history)]
        self.streaming = asyncio.Event()
        self._forgetful = forgetful
        self._headers = {**HEADERS, **(headers or {})}
        self._user_messages = (history + 1) // 2

    async def ask(self, tokens: int, rate: float = 0, hold: bool = False) -> Reply:
        """A run with no tool."""
        script = self._write(tokens=tokens, rate=rate, hold=hold)
        return self._answered(script, await self._post())

    async def pause(self, tokens: int = ANSWER_TOKENS) -> tuple[Script, str]:
        """A run that ends in a request for approval. Gives the interrupt's id."""
        script = self._write(tokens=tokens, refund=True)
        reply = await self._post()
        self._require(len(reply.interrupts) == 1, "the run did not pause once", reply.last)
        return script, reply.interrupts[0]["id"]

    async def cycle(self, tokens: int = ANSWER_TOKENS) -> float:
        """Pause, approve and read the answer. Gives the seconds from approval to tool start."""
        script, interrupt = await self.pause(tokens)
        answer = {"interruptId": interrupt, "status": "resolved", "payload": self.server.target.yes}
        reply = self._answered(script, await self._post(resume=[answer]))
        self.server.ledger.approve(script.name, reply.sent_at)
        return self.server.ledger.delay(script.name)

    async def reload(self) -> None:
        """Take the history from agui-hitl, as a page that is opened again does, and keep it."""
        self.transcript.messages = (await self.server.ask(f"/threads/{self.thread_id}"))["messages"]
        self._forgetful = False

    def recall(self, cycles: int, tokens: int) -> None:
        """Add to the history what so many cycles would have left in it."""
        for _ in range(cycles):
            script = self._script(tokens=tokens, refund=True)
            self.transcript.messages += _old_cycle(script)

    def _write(self, **fields: Any) -> Script:
        script = self._script(**fields)
        self.transcript.add({"id": new_id(), "role": "user", "content": script.encode()})
        return script

    def _script(self, **fields: Any) -> Script:
        self._user_messages += 1
        return Script(name=new_id(), user_messages=self._user_messages, **fields)

    async def _post(self, **extra: object) -> Reply:
        request: Json = {"threadId": self.thread_id, "runId": new_id(), "protocolVersion": "1.0"}
        request |= {"tools": [], "context": [], "state": {}, "forwardedProps": {}}
        body = json.encode({**request, "messages": self.transcript.messages, **extra})
        if self._forgetful:
            self.transcript = Transcript()
        reply, session = Reply(time.monotonic()), self.server.session
        url = f"{self.server.worker.url}/"
        async with session.post(url, data=body, headers=self._headers) as http:
            if http.status != 200:
                self._require(False, f"the answer was HTTP {http.status}", await http.text())
            async for event in events(http):
                if event["type"] in ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK"):
                    reply.text += event.get("delta", "")
                    if reply.text and not reply.first_token_at:
                        reply.first_token_at = time.monotonic()
                        self.streaming.set()
                self._require(event["type"] != "RUN_ERROR", "the run failed", event)
                if not self._forgetful:
                    self.transcript.apply(event)
                reply.last = event
        self._require(reply.last.get("type") == "RUN_FINISHED", "the run did not end", reply.last)
        return reply

    def _answered(self, script: Script, reply: Reply) -> Reply:
        self._require(reply.text == "".join(script.words), "the text is wrong", reply.text)
        self._require(not reply.interrupts, "the run paused again", reply.last)
        return reply

    def _require(self, condition: bool, message: str, evidence: object) -> None:
        require(condition, f"{self.server.target.name}: {message}", evidence)


async def events(response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
    unfinished = b""
    async for chunk in response.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and b"[DONE]" not in line[:12]:
                yield json.decode(line[5:])


async def hears_of(approval: str, stream: aiohttp.ClientResponse) -> None:
    """The next event of `/approvals/stream` must be about this approval."""
    async for event in events(stream):
        require(event["approval"]["id"] == approval, "a subscriber got another approval", event)
        return
    raise Failure(f"a subscription ended without an event (HTTP {stream.status})")


def new_id() -> str:
    return secrets.token_hex(8)


def _old_cycle(script: Script) -> list[Json]:
    arguments = json.encode({"order": script.name, "amount": 12.5}).decode()
    function = {"name": "refund", "arguments": arguments}
    call = {"id": f"call_{script.name}", "type": "function", "function": function}
    messages: list[Json] = [
        {"role": "user", "content": script.encode()},
        {"role": "assistant", "toolCalls": [call]},
        {"role": "tool", "toolCallId": call["id"], "content": shop.receipt(script.name)},
        {"role": "assistant", "content": "".join(script.words)},
    ]
    return [{"id": new_id(), **message} for message in messages]


def _old_message(number: int) -> Json:
    role = "assistant" if number % 2 else "user"
    return {"id": new_id(), "role": role, "content": f"{number}. {_FILLER}"[:MESSAGE_CHARS]}
