"""An AG-UI client for tests. It checks every stream, and keeps its list as the JS client does."""

import copy
import json
from contextlib import asynccontextmanager
from uuid import uuid4

import jsonpatch
from ag_ui.core import Event
from pydantic import BaseModel, TypeAdapter

EVENT = TypeAdapter(Event)
DIALECTS = ["confirm_changes", "interrupt"]
_OPENERS = {
    "TEXT_MESSAGE": "messageId",
    "REASONING_MESSAGE": "messageId",
    "REASONING": "messageId",
    "TOOL_CALL": "toolCallId",
}


def user(content, id=None):
    return {"id": id or uuid4().hex, "role": "user", "content": content}


def tool_message(call_id, content, **more):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"id": uuid4().hex, "role": "tool", "toolCallId": call_id, "content": text, **more}


def assistant(*calls, id=None):
    """From (id, name, args) triples."""
    tool_calls = [
        {"id": i, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for i, name, args in calls
    ]
    return {"id": id or uuid4().hex, "role": "assistant", "toolCalls": tool_calls}


def calls_in(messages, name=None):
    found = [call for message in messages for call in message.get("toolCalls", ())]
    return [call for call in found if name in (None, call["function"]["name"])]


def parse(body):
    events = []
    for frame in body.split("\n\n")[:-1]:
        if not frame.startswith(":"):
            assert frame.startswith('data: {"type":"'), frame
            events.append(json.loads(frame.removeprefix("data: ")))
    return events


class Run:
    def __init__(self, events):
        self.events = events
        self.types = [event["type"] for event in events]
        self.last = events[-1]
        self.snapshots = [event["messages"] for event in self.of("MESSAGES_SNAPSHOT")]
        self.text = "".join(event["delta"] for event in self.of("TEXT_MESSAGE_CONTENT"))
        self.outcome = self.last.get("outcome", {}).get("type")
        self.error = self.last.get("code")
        self._verify()

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def arguments(self, name):
        """The pieces in which the first call of a tool was streamed."""
        start = next(each for each in self.of("TOOL_CALL_START") if each["toolCallName"] == name)
        pieces = self.of("TOOL_CALL_ARGS")
        return [each["delta"] for each in pieces if each["toolCallId"] == start["toolCallId"]]

    def _verify(self):
        assert self.types[0] == "RUN_STARTED"
        assert self.types[-1] in ("RUN_FINISHED", "RUN_ERROR")
        opened, running = set(), False
        for event in self.events:
            _check_fields(EVENT.validate_python(event))
            assert None not in event.values(), event
            kind = event["type"]
            assert running != (kind == "RUN_STARTED"), self.types
            running = kind not in ("RUN_FINISHED", "RUN_ERROR")
            assert running or not opened, self.types
            family, _, phase = kind.rpartition("_")
            if family in _OPENERS and phase != "RESULT":
                key = family, event[_OPENERS[family]]
                assert (key in opened) != (phase == "START"), self.types
                (opened.discard if phase == "END" else opened.add)(key)
        self._verify_subagents()

    def _verify_subagents(self):
        working, started = [], set()
        for event in self.events:
            kind, subagent = event["type"], event.get("subagentRunId")
            if kind == "SUBAGENT_STARTED":
                assert subagent not in started, self.types
                assert event.get("parentSubagentRunId") in (None, *working), self.types
                started.add(subagent)
                working.append(subagent)
            elif kind in ("SUBAGENT_FINISHED", "SUBAGENT_ERROR"):
                working.remove(subagent)
            elif kind in ("RUN_FINISHED", "RUN_ERROR"):
                assert not working, self.types
                started = set()
            else:
                assert subagent in (None, *working), event


def _check_fields(value):
    if isinstance(value, BaseModel):
        assert not value.model_extra, f"Fields that the protocol does not know: {value}"
        value = [field for _, field in value]
    if isinstance(value, list):
        for item in value:
            _check_fields(item)


class Chat:
    def __init__(self, http, dialect="confirm_changes", path="/", thread_id=None, **defaults):
        self.http, self.dialect, self.path = http, dialect, path
        self.thread_id = thread_id or uuid4().hex
        self.headers = defaults.pop("headers", {})
        self.defaults = defaults
        self.messages, self.state, self.interrupts = [], {}, []

    def tab(self, http=None):
        """Another client that holds the same."""
        other = copy.copy(self)
        other.http, other.messages = http or self.http, copy.deepcopy(self.messages)
        return other

    def body(self, **fields):
        version = {"protocolVersion": "1.0"} if self.dialect == "interrupt" else {}
        return {
            "threadId": self.thread_id,
            "runId": uuid4().hex,
            "messages": list(self.messages),
            "tools": [],
            "context": [],
            "state": self.state,
            **version,
            **self.defaults,
            **fields,
        }

    async def post(self, body, path=None):
        return await self.http.post(path or self.path, json=body, headers=self.headers)

    async def send(self, body=None, path=None):
        body = body or self.body()
        response = await self.post(body, path)
        assert response.status_code == 200, response.text
        return self.take(body, parse(response.text))

    def take(self, body, events):
        run = Run(events)
        self.messages, self.state = copy.deepcopy(body["messages"]), body.get("state") or {}
        for event in events:
            self._apply(copy.deepcopy(event))
        if run.snapshots:
            assert self.messages == run.snapshots[-1], "The client's list ends up out of order."
        return run

    def saying(self, text, **fields):
        return self.body(messages=[*self.messages, user(text)], **fields)

    async def say(self, text, **fields):
        return await self.send(self.saying(text, **fields))

    async def connect(self, agent="default"):
        return await self.send(self.body(messages=[]), f"/agent/{agent}/connect")

    @property
    def cards(self):
        """Each open card: what it shows, and the id to answer."""
        if self.dialect == "interrupt":
            return [{**each["metadata"]["approval"], "to": each["id"]} for each in self.interrupts]
        return [
            {**json.loads(call["function"]["arguments"])["approval"], "to": call["id"]}
            for call in calls_in(self.messages, "confirm_changes")
        ]

    def answering(self, *payloads, **fields):
        """A body that answers the cards in order. `...` skips one."""
        pairs = [(c["to"], p) for c, p in zip(self.cards, payloads, strict=True) if p is not ...]
        if self.dialect == "interrupt":
            resume = [{"interruptId": to, "status": "resolved", "payload": p} for to, p in pairs]
            return self.body(resume=resume, **fields)
        answers = [tool_message(to, payload) for to, payload in pairs]
        return self.body(**{"messages": self.messages + answers, **fields})

    async def answer(self, *payloads, **fields):
        return await self.send(self.answering(*payloads, **fields))

    async def approve(self):
        return await self.answer(*[{"approved": True}] * len(self.cards))

    @property
    def results(self):
        return [message for message in self.messages if message["role"] == "tool"]

    @property
    def statuses(self):
        return [result["metadata"]["status"] for result in self.results]

    def _apply(self, event):
        held = {message["id"]: message for message in self.messages}
        match event["type"]:
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                assert event["messageId"] not in held, "Known history must not be streamed again."
                self.messages.append({"id": event["messageId"]})
            case "TOOL_CALL_START" if event["parentMessageId"] not in held:
                self.messages.append({"id": event["parentMessageId"]})
            case "ACTIVITY_SNAPSHOT" if event["messageId"] not in held:
                self.messages.append({"id": event["messageId"]})
            case "TOOL_CALL_RESULT":
                assert event["messageId"] not in held, "Old clients would hold it twice."
                self.messages.append({"id": event["messageId"]})
            case "MESSAGES_SNAPSHOT":
                fresh = {message["id"]: message for message in event["messages"]}
                assert len(fresh) == len(event["messages"]), "Message ids must be unique."
                self.messages = [fresh.pop(id) for id in held if id in fresh]
                self.messages += fresh.values()
            case "STATE_SNAPSHOT":
                self.state = event["snapshot"]
            case "STATE_DELTA":
                self.state = jsonpatch.apply_patch(self.state, event["delta"])
            case "RUN_FINISHED":
                self.interrupts = event.get("outcome", {}).get("interrupts", [])


@asynccontextmanager
async def reading(chat, body, until, path=None):
    """Reads a stream up to some text. The function that it yields reads the rest."""
    async with chat.http.stream("POST", path or chat.path, json=body) as response:
        chunks, text = response.aiter_text(), ""
        while until not in text:
            text += await anext(chunks)

        async def rest():
            return chat.take(body, parse(text + "".join([chunk async for chunk in chunks])))

        yield rest
