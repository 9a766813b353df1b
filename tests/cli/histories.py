"""One broken history, in each form that people have it."""

import json

from tests.support.chat import assistant, tool_message, user

CARD = {"function_name": "refund", "function_call_id": "call_1"}
MESSAGES = [
    user("Refund café\u2028order 注", id="m0"),
    assistant(("call_1", "refund", {"amount": 5}), ("card_1", "confirm_changes", CARD), id="m1"),
    tool_message("card_1", {"accepted": True}, id="m2"),
    {"id": "m3", "role": "assistant", "content": "Refunded."},
]
SNAPSHOT = {"type": "MESSAGES_SNAPSHOT", "messages": MESSAGES}
STARTED = {"type": "RUN_STARTED", "threadId": "saved", "runId": "run"}
FINISHED = {"type": "RUN_FINISHED", "threadId": "saved", "runId": "run"}


def snake_case(message):
    names = {"toolCalls": "tool_calls", "toolCallId": "tool_call_id"}
    return {names.get(key, key): value for key, value in message.items()}


OPENAI = [{k: v for k, v in snake_case(message).items() if k != "id"} for message in MESSAGES]


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def lines(values, **options):
    return "".join(dumps(value, **options) + "\n" for value in values)


def stream(events):
    return "".join(f"data: {dumps(event)}\n\n" for event in events)


def _streamed():
    yield STARTED | {"input": {"messages": MESSAGES[:1]}}
    for call in MESSAGES[1]["toolCalls"]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        id = {"toolCallId": call["id"]}
        yield {"type": "TOOL_CALL_START", "toolCallName": name, "parentMessageId": "m1", **id}
        yield {"type": "TOOL_CALL_ARGS", "delta": arguments[:4], **id}
        yield {"type": "TOOL_CALL_ARGS", "delta": arguments[4:], **id}
        yield {"type": "TOOL_CALL_END", **id}
    yield {"type": "TOOL_CALL_RESULT", "messageId": "m2", **MESSAGES[2]}
    yield {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m3", "delta": "Refun"}
    yield {"type": "TEXT_MESSAGE_CHUNK", "delta": "ded."}
    yield FINISHED


_EARLY = {"type": "MESSAGES_SNAPSHOT", "messages": MESSAGES[:3]}
_REPLY = {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m3", "delta": "Refunded."}
FORMS = {
    "export": dumps({"format": 1, "threadId": "saved", "messages": MESSAGES}, indent=2),
    "snapshot": dumps(SNAPSHOT),
    "run input": dumps({"threadId": "saved", "runId": "run", "messages": MESSAGES, "tools": []}),
    "list": dumps(MESSAGES),
    "snake case list": dumps([{"name": None, **snake_case(each)} for each in MESSAGES]),
    "openai list": dumps(OPENAI),
    "openai request": dumps({"model": "gpt-4.1", "messages": OPENAI}),
    "message lines": lines(MESSAGES),
    "openai lines": lines(OPENAI),
    "indented values": lines(MESSAGES, indent=2),
    "event list": dumps([STARTED, SNAPSHOT, FINISHED]),
    "event lines": lines([_EARLY, SNAPSHOT, FINISHED]),
    "log lines": lines({"seq": n, "event": event} for n, event in enumerate(_streamed())),
    "stream": stream([STARTED, _EARLY, SNAPSHOT]) + ": keep-alive\n\ndata: [DONE]",
    "stream past its snapshot": stream([STARTED, _EARLY, _REPLY, FINISHED]),
    "stream with no snapshot": stream(_streamed()),
    "stream with headers": "HTTP/1.1 200 OK\ndate: now\n\nid: 1\nevent: x\n" + stream([SNAPSHOT]),
    "stream with folded data": "data:" + dumps(SNAPSHOT, indent=1).replace("\n", "\ndata:"),
}
