"""One conversation, as each API and framework saves it."""

import json

ASKED, THOUGHT, SAID, FOUND, REPLY = "Stock?", "Look it up.", "Checking.", "7 left", "Seven."
ARGS = {"sku": "A-1"}
CONVERSATION = [
    ("user", ASKED),
    ("reasoning", THOUGHT),
    ("assistant", SAID, ("c1", "stock", ARGS)),
    ("tool", FOUND, "c1"),
    ("assistant", REPLY),
]


def outline(messages):
    """Reduce AG-UI messages to the form of CONVERSATION."""
    return [
        (
            message["role"],
            message.get("content", ""),
            *([message["toolCallId"]] if "toolCallId" in message else []),
            *(
                (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
                for call in message.get("toolCalls", [])
            ),
        )
        for message in messages
    ]


def text(words, type="text"):
    return {"type": type, "text": words}


RESPONSES = [
    {"role": "user", "content": [text(ASKED, "input_text")]},
    {"type": "reasoning", "id": "rs_1", "summary": [text(THOUGHT, "summary_text")]},
    {"type": "message", "id": "msg_1", "role": "assistant", "content": [text(SAID, "output_text")]},
    {"type": "function_call", "call_id": "c1", "name": "stock", "arguments": json.dumps(ARGS)},
    {"type": "function_call_output", "call_id": "c1", "output": FOUND},
    {"role": "assistant", "content": REPLY},
]

_BLOCKS = [
    {"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"},
    text(SAID),
    {"type": "tool_use", "id": "c1", "name": "stock", "input": ARGS},
]
ANTHROPIC = [
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": _BLOCKS},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": FOUND}]},
    {"role": "assistant", "content": [text("Sev"), text("en.")]},
]

_CALL = {"toolCallId": "c1", "toolName": "stock"}
_STEP = {"type": "step-start"}
_INVOCATION = {"state": "result", "step": 0, **_CALL, "args": ARGS, "result": FOUND}
_UI_4 = {
    "content": SAID + REPLY,
    "reasoning": THOUGHT,
    "toolInvocations": [_INVOCATION],
    "parts": [
        {"type": "reasoning", "reasoning": THOUGHT, "details": [text(THOUGHT)]},
        text(SAID),
        {"type": "tool-invocation", "toolInvocation": _INVOCATION},
        text(REPLY),
    ],
}


def ui_messages(**tool):
    part = {"type": "tool-stock", "toolCallId": "c1", "input": ARGS} | tool
    parts = [_STEP, text(THOUGHT, "reasoning"), text(SAID), part, _STEP, text(REPLY)]
    return [
        {"id": "u", "role": "user", "parts": [text(ASKED)]},
        {"id": "a", "role": "assistant", "parts": parts},
    ]


def model_messages(call, result):
    parts = [text(THOUGHT, "reasoning"), text(SAID), {"type": "tool-call", **_CALL, **call}]
    return [
        {"role": "user", "content": ASKED},
        {"role": "assistant", "content": parts},
        {"role": "tool", "content": [{"type": "tool-result", **_CALL, **result}]},
        {"role": "assistant", "content": REPLY},
    ]


def _mastra(encode):
    contents = {"user": {"parts": [text(ASKED)]}, "assistant": _UI_4}
    shared = {"type": "v2", "threadId": "t", "resourceId": "r", "createdAt": "2026-01-01"}
    return [
        {"id": role, "role": role, "content": encode({"format": 2} | content)} | shared
        for role, content in contents.items()
    ]


LANGCHAIN = [
    {"type": "human", "content": ASKED, "additional_kwargs": {}, "name": None, "id": None},
    {
        "type": "ai",
        "content": _BLOCKS,
        "tool_calls": [{"name": "stock", "args": ARGS, "id": "c1", "type": "tool_call"}],
        "response_metadata": {"model_name": "any"},
    },
    {"type": "tool", "content": FOUND, "tool_call_id": "c1", "status": "success"},
    {"type": "ai", "content": REPLY, "tool_calls": [], "invalid_tool_calls": []},
]
_CLASSES = {"human": "HumanMessage", "ai": "AIMessageChunk", "tool": "ToolMessage"}
_CONSTRUCTORS = [
    {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain_core", "messages", _CLASSES[each["type"]]],
        "kwargs": {key: value for key, value in each.items() if key != "type"},
    }
    for each in LANGCHAIN
]
_EXTRA = {
    "reasoning_content": THOUGHT,
    "tool_calls": [{"id": "c1", "function": {"name": "stock", "arguments": json.dumps(ARGS)}}],
}
_CONVERTED = [
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": _BLOCKS[:2], "tool_calls": _EXTRA["tool_calls"]},
    {"role": "tool", "content": FOUND, "tool_call_id": "c1"},
    {"role": "assistant", "content": REPLY},
]

SAMPLES = {
    "responses items": RESPONSES,
    "responses request": {"input": RESPONSES},
    "anthropic messages": ANTHROPIC,
    "anthropic request": {"messages": ANTHROPIC},
    "vercel 4 ui": [{"role": "user", "content": ASKED}, {"role": "assistant", **_UI_4}],
    "vercel 5 ui": ui_messages(state="output-available", output=FOUND),
    "vercel dynamic tool": ui_messages(
        type="dynamic-tool", toolName="stock", state="output-available", output=FOUND
    ),
    "vercel 4 core": model_messages({"args": ARGS}, {"result": FOUND}),
    "vercel 5 model": model_messages({"input": ARGS}, {"output": {"type": "text", "value": FOUND}}),
    "mastra": {"messages": _mastra(dict)},
    "mastra rows": _mastra(json.dumps),
    "langchain models": LANGCHAIN,
    "langchain dicts": [{"type": each["type"], "data": each} for each in LANGCHAIN],
    "langchain constructors": _CONSTRUCTORS,
    "langchain batch": {"messages": [_CONSTRUCTORS]},
    "langchain extra fields": [
        LANGCHAIN[0],
        {"type": "ai", "content": SAID, "additional_kwargs": _EXTRA},
        *LANGCHAIN[2:],
    ],
    "langchain.js content blocks": [
        *_CONSTRUCTORS[:3],
        _CONSTRUCTORS[3] | {"kwargs": {"content_blocks": [text(REPLY)]}},
    ],
    "langchain non-standard blocks": [
        LANGCHAIN[0],
        LANGCHAIN[1] | {"content": [{"type": "non_standard", "value": b} for b in _BLOCKS]},
        *LANGCHAIN[2:],
    ],
    "langchain pairs": {"messages": [["user", ASKED], *LANGCHAIN[1:3], ["ai", REPLY]]},
    "langchain roles": [{"role": "human", "content": ASKED}, *_CONVERTED[1:]],
    "langchain as openai": _CONVERTED,
    "langgraph checkpoint tuple": [
        {"configurable": {}},
        {"channel_values": {"messages": LANGCHAIN}},
    ],
    "langgraph state": {"values": {"messages": LANGCHAIN}, "next": []},
    "langgraph tuple": [{"messages": LANGCHAIN}, [], {"configurable": {"thread_id": "t"}}],
    "langgraph checkpoint": {"v": 4, "channel_values": {"messages": _CONSTRUCTORS}},
}
