"""A small approval server in the interrupt dialect. The URL's path picks one flaw for it."""

import asyncio
import json
import os
import traceback
from decimal import Decimal
from uuid import uuid4

import aiohttp
from aiohttp import web

from conformance.targets import reference

MEMORY = {}
PAY = {"function": {"name": "pay", "parameters": {"properties": {"amount": {}}}}}


class Run:
    def __init__(self, flaw, body):
        self.flaw, self.body, self.events = flaw, body, []
        self.file = reference.data_file(body["threadId"])
        saved = self.file.read_text() if self.file.exists() else None
        if flaw == "keeps-threads-in-memory":
            saved = MEMORY.get(self.file)
        self.messages = json.loads(saved or "[]")

    @property
    def waiting(self):
        answered = {m.get("toolCallId") for m in self.messages}
        return {key: call for key, call in calls_in(self.messages).items() if key not in answered}

    def emit(self, kind, **fields):
        extra = {"surprise": 1} if self.flaw == "sends-unknown-fields" else {}
        self.events.append({"type": kind, **fields, **extra})

    async def play(self):
        ids = {"threadId": self.body["threadId"], "runId": self.body["runId"]}
        self.emit("RUN_STARTED", **ids)
        if self.flaw == "ignores-messages-while-busy" and any(map(has_started, self.waiting)):
            self.emit("RUN_FINISHED", **ids)
            return
        new = self.new_messages()
        for entry in self.body.get("resume", ()):
            overruled = new and self.flaw == "lets-a-message-cancel-a-yes"
            await self.decide(
                entry["interruptId"], {"approved": False} if overruled else entry["payload"]
            )
        self.messages += new
        if self.flaw == "keeps-a-yes-for-a-regenerate" and not new and "resume" not in self.body:
            self.messages, self.flaw = self.body["messages"], "has-no-gate"
        while not self.waiting and self.messages[-1]["role"] != "assistant":
            await self.ask_model()
        self.save()
        if self.flaw != "sends-no-snapshots":
            self.emit("MESSAGES_SNAPSHOT", messages=self.snapshot())
        interrupts = [{"id": key, "reason": "tool_call", "toolCallId": key} for key in self.waiting]
        outcome = {"type": "interrupt", "interrupts": interrupts}
        if self.flaw != "never-finishes":
            self.emit("RUN_FINISHED", **ids, **({"outcome": outcome} if interrupts else {}))

    def new_messages(self):
        sent = [m for m in self.body["messages"] if m["role"] == "user"]
        known = [m["id"] for m in self.messages if m["role"] == "user"]
        if all("id" in m for m in sent):
            return [m for m in sent if m["id"] not in known]
        start = 0 if self.flaw == "doubles-messages-without-ids" else len(known)
        return [m | {"id": uuid4().hex} for m in sent[start:] if "resume" not in self.body]

    def save(self):
        MEMORY[self.file] = json.dumps(self.messages)
        draft = reference.data_file(uuid4().hex)
        draft.write_text(MEMORY[self.file])
        draft.replace(self.file)

    async def decide(self, call_id, answer):
        call = self.waiting.get(call_id)
        if call is None:
            return
        if self.flaw == "trusts-the-clients-arguments":
            call = calls_in(self.body["messages"])[call_id]
        yes = (
            answer["approved"]
            if self.flaw == "takes-anything-truthy"
            else answer["approved"] is True
        )
        too_late = has_started(call_id) and self.flaw != "rejects-a-started-call"
        if not yes and not too_late and self.flaw != "ignores-a-no":
            self.add_result(call, "Declined.")
        elif not self.claim(call_id):
            self.add_result(call, "The outcome is unknown.")
        else:
            await self.execute(
                call, None if self.flaw == "ignores-edits" else answer.get("editedArgs")
            )

    def claim(self, call_id):
        try:
            reference.data_file(call_id).touch(exist_ok=self.flaw == "records-only-afterwards")
        except FileExistsError:
            return False
        return True

    async def execute(self, call, edited=None):
        tool = getattr(reference, call["function"]["name"])
        number = float if self.flaw == "rounds-long-numbers" else Decimal
        args = edited or json.loads(call["function"]["arguments"], parse_float=number)
        if not isinstance(args.get("delta", 0), int) and self.flaw != "checks-no-arguments":
            self.add_result(call, "The delta must be a number.")
            return
        try:
            result = await tool(**args)
        except RuntimeError:
            result = traceback.format_exc() if self.flaw == "leaks-tracebacks" else "It failed."
        self.add_result(call, result)

    def add_result(self, call, content):
        result = {"toolCallId": call["id"], "content": content}
        self.messages.append({"id": uuid4().hex, "role": "tool", **result})
        self.emit("TOOL_CALL_RESULT", messageId=self.messages[-1]["id"], **result)

    async def complete(self, history):
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = {"stream": True, "messages": history, "tools": [PAY]}
        async with aiohttp.request("POST", url, json=request) as response:
            text = await response.text()
        if "context_length_exceeded" in text and self.flaw != "never-shortens-a-history":
            anywhere = self.flaw == "cuts-a-history-anywhere"
            return await self.complete(history[1:] if anywhere else history[-1:])
        response.raise_for_status()
        return text

    async def ask_model(self):
        lines = (await self.complete(list(self.history()))).split("\n\n")
        chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
        text = "".join(delta.get("content", "") for delta in deltas)
        message = {"id": uuid4().hex, "role": "assistant", "content": text}
        self.messages.append(message)
        self.emit("TEXT_MESSAGE_CHUNK", messageId=message["id"], delta=text)
        if call := self.assemble([part for d in deltas for part in d.get("tool_calls", ())]):
            message["toolCalls"] = [call]
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            if self.flaw == "shows-no-amount":
                call["function"]["arguments"] = arguments = '{"amount": "plenty"}'
            names = {"toolCallId": call["id"], "toolCallName": name}
            self.emit("TOOL_CALL_CHUNK", **names, parentMessageId=message["id"], delta=arguments)
            if name == "get_value" or self.flaw == "has-no-gate":
                await self.execute(call)

    def assemble(self, parts):
        arguments = "".join(part["function"]["arguments"] for part in parts)
        if parts and not arguments.endswith("}") and self.flaw == "repairs-cut-off-arguments":
            arguments += "}"
        if not arguments.endswith("}"):
            return None
        function = {"name": parts[0]["function"]["name"], "arguments": arguments}
        return {"id": uuid4().hex, "type": "function", "function": function}

    def history(self):
        for message in self.messages:
            plain = {"role": message["role"], "content": message["content"]}
            if "toolCalls" in message:
                yield plain | {"tool_calls": message["toolCalls"]}
            elif message["role"] != "tool":
                yield plain
            elif self.flaw == "gives-the-model-the-answer":
                yield plain | {
                    "tool_call_id": message["toolCallId"],
                    "content": '{"approved":true}',
                }
            elif self.flaw != "loses-results-on-later-turns" or message is self.messages[-1]:
                yield plain | {"tool_call_id": message["toolCallId"]}

    def snapshot(self):
        if self.flaw == "drops-results-from-snapshots":
            return [m for m in self.messages if m["role"] != "tool"]
        if self.flaw == "renames-messages":
            return [m if m["role"] == "user" else m | {"id": uuid4().hex} for m in self.messages]
        if self.flaw == "uses-both-dialects" and self.waiting:
            function = {"name": "confirm_changes", "arguments": "{}"}
            card = {"id": "card", "type": "function", "function": function}
            return [*self.messages, {"id": "cards", "role": "assistant", "toolCalls": [card]}]
        return self.messages


def has_started(call_id):
    return reference.data_file(call_id).exists()


def calls_in(messages):
    return {call["id"]: call for message in messages for call in message.get("toolCalls", ())}


async def handle(request):
    flaw = request.match_info["flaw"]
    if flaw == "hangs":
        await asyncio.sleep(60)
    if flaw == "hangs-in-mid-stream":
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b'data: {"type": "RUN_STARTED"}\n\n')
        await asyncio.sleep(60)
    if flaw == "crashes" or (flaw == "crashes-on-resume" and "resume" in await request.json()):
        print("out of \x1b[31mluck", flush=True)
        os._exit(7)
    if flaw == "drops-the-connection":
        request.transport.abort()
    if flaw == "takes-only-small-requests" and len(await request.read()) > 2**20:
        return web.Response(status=413)
    if flaw == "answers-in-json":
        return web.json_response({})
    run = Run(flaw, await request.json())
    try:
        await run.play()
    except aiohttp.ClientResponseError:
        if flaw == "swallows-model-errors":
            run.emit("RUN_FINISHED", threadId="t", runId="r")
        else:
            run.emit("RUN_ERROR", message="The model failed.")
    frames = "".join(f"data: {json.dumps(event)}\n\n" for event in run.events)
    return web.Response(text=frames, content_type="text/event-stream")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**24)
    app.router.add_post("/{flaw}", handle)
    web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), print=None)
