"""One local server that answers in the formats of Anthropic, Gemini and Bedrock."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass

from aiohttp import web

from tests.models.canned import KEY, SSE

MODELS = {
    "anthropic": "anthropic:claude-sonnet-4-5",
    "google": "google:gemini-2.5-pro",
    "bedrock": "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}
SIGNATURE = base64.b64encode(b"the signature!!").decode()


def point_at(monkeypatch, url):
    """Give all three SDKs this address and made-up credentials, so that none looks elsewhere."""
    variables = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GOOGLE_API_KEY": KEY,
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@dataclass
class Says:
    """A reply. `arguments` makes it call `pay`, and `end` is stop, length, filter or None."""

    text: str = ""
    thought: str = ""
    arguments: str | None = None
    end: str | None = "stop"


def anthropic(says):
    blocks = []
    if says.thought:
        thinking = {"type": "thinking_delta", "thinking": says.thought}
        signature = {"type": "signature_delta", "signature": SIGNATURE}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, thinking, signature))
    if says.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": says.text}))
    if says.arguments:
        call = {"type": "tool_use", "id": "theirs", "name": "pay", "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": says.arguments}))
    usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 0}
    message = {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events = [("message_start", {"message": {"type": "message", **message}})]
    for index, (block, *deltas) in enumerate(blocks):
        events.append(("content_block_start", {"index": index, "content_block": block}))
        events += [("content_block_delta", {"index": index, "delta": each}) for each in deltas]
        events.append(("content_block_stop", {"index": index}))
    if says.end:
        reason = {"stop": "end_turn", "length": "max_tokens", "filter": "refusal"}[says.end]
        last = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}
        events += [("message_delta", last), ("message_stop", {})]
    frames = (f"event: {k}\ndata: {json.dumps({'type': k, **body})}\n\n" for k, body in events)
    return "".join(frames).encode()


def google(says):
    parts = [{"text": says.thought, "thought": True}] if says.thought else []
    parts += [{"text": says.text}] if says.text else []
    if says.arguments:
        call = {"id": "theirs", "name": "pay", "args": json.loads(says.arguments)}
        parts.append({"functionCall": call})
    if says.thought:
        parts[-1]["thoughtSignature"] = SIGNATURE
    events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    if says.end:
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}[says.end]
        usage = {"promptTokenCount": 10, "cachedContentTokenCount": 3, "candidatesTokenCount": 5}
        events.append({"candidates": [{"finishReason": reason}], "usageMetadata": usage})
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def bedrock(says):
    events = [("messageStart", {"role": "assistant"})]

    def add(index, delta):
        events.append(("contentBlockDelta", {"contentBlockIndex": index, "delta": delta}))

    if says.thought:
        add(0, {"reasoningContent": {"text": says.thought}})
        add(0, {"reasoningContent": {"signature": SIGNATURE}})
    if says.text:
        add(1, {"text": says.text})
    if says.arguments:
        start = {"toolUse": {"toolUseId": "theirs", "name": "pay"}}
        events.append(("contentBlockStart", {"contentBlockIndex": 2, "start": start}))
        add(2, {"toolUse": {"input": says.arguments}})
    if says.end:
        reason = {"stop": "end_turn", "length": "max_tokens", "filter": "content_filtered"}
        usage = {"inputTokens": 7, "cacheReadInputTokens": 3, "outputTokens": 5, "totalTokens": 15}
        events.append(("messageStop", {"stopReason": reason[says.end]}))
        events.append(("metadata", {"usage": usage}))
    return b"".join(aws_frame(kind, json.dumps(body).encode()) for kind, body in events)


def aws_frame(kind, payload):
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in [(b":event-type", kind.encode()), (b":message-type", b"event")]
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


FORMATS = {"anthropic": anthropic, "google": google, "bedrock": bedrock}
_ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("authentication_error", "UNAUTHENTICATED", "UnrecognizedClientException"),
    403: ("permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    413: ("request_too_large", "", "RequestEntityTooLarge"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    503: ("api_error", "UNAVAILABLE", "ServiceUnavailableException"),
}


class Provider:
    """Queues one provider's answers on a Canned server."""

    def __init__(self, name, canned):
        self.name, self.canned = name, canned

    def says(self, *args, **fields):
        body = FORMATS[self.name](Says(*args, **fields))
        self.canned.answers.append(web.Response(body=body, headers=SSE))

    def refuses(self, status, message):
        kind, state, exception = _ERRORS[status]
        body = {
            "anthropic": {"type": "error", "error": {"type": kind, "message": message}},
            "google": {"error": {"code": status, "status": state, "message": message}},
            "bedrock": {"message": message},
        }[self.name]
        headers = {"x-should-retry": "false", "x-amzn-errortype": exception}
        self.canned.answers.append(web.json_response(body, status=status, headers=headers))

    @property
    def sent(self):
        return [json.dumps(body) for body in self.canned.bodies]
