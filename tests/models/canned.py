"""A server that answers with exactly the bytes that a test gives it, and builders for them."""

import inspect
import json
from collections import deque
from dataclasses import dataclass

from aiohttp import web

from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn
from agui_hitl.models import ModelRequest, ReasoningDelta, Reply, TextDelta

KEY = "dummy-credential-for-tests"
HELLO = Message("m1", "Hello")
SSE = {"Content-Type": "text/event-stream"}


class Canned:
    def __init__(self):
        self.answers = deque()
        self.bodies = []
        self.peers = []

    def streams(self, *events):
        self.answers.append(web.Response(body=frames(*events), headers=SSE))

    def says(self, text="ok"):
        self.streams(delta(content=text), finish(), "[DONE]")

    def refuses(self, status, message, code=None):
        body = {"error": {"message": message, "code": code}}
        headers = {"x-should-retry": "false"}
        self.answers.append(web.json_response(body, status=status, headers=headers))

    def runs(self, handler):
        """`handler(request, response)` writes to a stream that is already open."""

        async def answer(request):
            response = web.StreamResponse(headers=SSE)
            await response.prepare(request)
            await handler(request, response)
            return response

        self.answers.append(answer)

    async def handle(self, request):
        self.bodies.append(json.loads((await request.read()).decode("utf-8")))
        self.peers.append(request.transport.get_extra_info("peername"))
        answer = self.answers.popleft()
        return await answer(request) if inspect.iscoroutinefunction(answer) else answer


def frames(*events):
    def frame(event):
        if isinstance(event, bytes):
            return event
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()

    return b"".join(map(frame, events))


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": None}]}


def finish(reason="stop"):
    return {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


def fragment(index=None, id=None, name=None, arguments=None, **more):
    function = _given(name=name, arguments=arguments) or None
    return delta(tool_calls=[_given(index=index, id=id, function=function, **more)])


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def _given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def done(id="abcdefghi", name="tool", arguments="{}", **more):
    return Call(id, name, arguments, "done", **{"result": "fine", **more})


@dataclass
class Heard:
    texts: list[str]
    reasoning: str
    reply: Reply

    @property
    def text(self):
        return "".join(self.texts)

    @property
    def calls(self):
        return [(call.name, call.arguments) for call in self.reply.calls]

    def turn(self, id="t1"):
        """The reply as it is after its calls have run and it has been through a store."""
        calls = [
            done(f"{id}{number:07}", call.name, call.arguments, echo=_stored(call.echo))
            for number, call in enumerate(self.reply.calls)
        ]
        return Turn(id, self.text, calls, self.reasoning, echo=_stored(self.reply.echo))


def _stored(echo):
    return json.loads(json.dumps(echo))


async def ask(model, *history, instructions="", **more):
    request = ModelRequest(instructions, history or [HELLO], **more)
    *deltas, reply = [event async for event in model.stream(request)]
    assert isinstance(reply, Reply)
    assert all(delta.text.encode() for delta in deltas), "deltas are non-empty and well formed"
    return Heard(
        [delta.text for delta in deltas if isinstance(delta, TextDelta)],
        "".join(delta.text for delta in deltas if isinstance(delta, ReasoningDelta)),
        reply,
    )
