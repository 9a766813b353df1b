"""A stand-in for Slack: its Web API with Block Kit's limits, and its signed interactions."""

import hashlib
import hmac
import json
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from aiohttp import web

TOKEN, SIGNING_SECRET = "xoxb-for-tests", "a signing secret for tests"
CHANNELS = ("C0FINANCE", "C0ACME")


def walk(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from walk(child)


def words(message):
    texts = (node.get("text") for node in walk(message["blocks"]))
    return "".join(text for text in texts if isinstance(text, str))


def buttons(message):
    found = (node for node in walk(message["blocks"]) if node.get("type") == "button")
    return {button["action_id"]: button for button in found}


def signed(body, at=None, secret=SIGNING_SECRET):
    at = str(int(at or time.time()))
    digest = hmac.new(secret.encode(), f"v0:{at}:".encode() + body, hashlib.sha256).hexdigest()
    return {
        "content-type": "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": at,
        "x-slack-signature": f"v0={digest}",
    }


def _is_plain(text, limit):
    return text["type"] == "plain_text" and 0 < len(text["text"]) <= limit


def _is_valid(node):
    children = [each["type"] for each in node.get("elements", ())]
    match node.get("type"):
        case "header":
            return _is_plain(node["text"], 150)
        case "actions":
            ids = {each["action_id"] for each in node["elements"]}
            return 0 < len(children) == len(ids) <= 25
        case "button":
            fits = len(node["value"]) <= 2000 and len(node["action_id"]) <= 255
            return fits and _is_plain(node["text"], 75) and node["style"] in ("primary", "danger")
        case "rich_text":
            return children and set(children) <= {"rich_text_section", "rich_text_preformatted"}
        case "rich_text_section" | "rich_text_preformatted":
            return children and set(children) <= {"text", "link"}
        case "text" | "plain_text":
            return bool(node["text"])
        case "link":
            return len(node["url"]) <= 3000
    return "type" not in node


class Workspace:
    """Put a function of the real answer into `faults[method]` to spoil that method's next call."""

    def __init__(self):
        self.url = None
        self.messages, self.replies, self.private, self.calls = [], [], [], []
        self.faults = defaultdict(list)
        self.scopes = {"chat:write", "channels:history"}
        self.most_characters = 13_000

    def times(self, method):
        return [at for name, at in self.calls if name == method]

    def click(self, button, user, team="T0HOME", **changes):
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": "someone", "team_id": team},
            "team": {"id": "T0HOME", "domain": "example"},
            "channel": {"id": CHANNELS[0], "name": "finance"},
            "response_url": f"{self.url}/actions/{user}",
            "actions": [{**button, "block_id": "b", "action_ts": f"{time.time():.6f}"}],
        }
        return urlencode({"payload": json.dumps(payload | changes)}).encode()

    async def press(self, http, button, user, **changes):
        body = self.click(button, user, **changes)
        return await http.post("/slack/actions", content=body, headers=signed(body))

    async def _handle(self, request):
        kind, name = request.path.strip("/").split("/")
        is_json = request.content_type == "application/json"
        given = await request.json() if is_json else {**request.query, **await request.post()}
        if kind == "actions":
            assert (given["response_type"], given["replace_original"]) == ("ephemeral", False)
            assert not self._problem(given)
            self.private.append((name, words(given)))
            return web.Response(text="ok")
        self.calls.append((name, time.monotonic()))

        def answer():
            is_known = request.headers.get("authorization") == f"Bearer {TOKEN}"
            result = self._call(name, given) if is_known else "invalid_auth"
            failed = isinstance(result, str)
            return web.json_response({"ok": not failed} | ({"error": result} if failed else result))

        return await self.faults[name].pop(0)(answer) if self.faults[name] else answer()

    def _call(self, method, given):
        if given.get("channel") not in CHANNELS:
            return "channel_not_found"
        if method.startswith("conversations."):
            return self._read(given) if "channels:history" in self.scopes else "missing_scope"
        if problem := self._problem(given):
            return problem
        if method == "chat.postEphemeral":
            self.private.append((given["user"], words(given)))
            return {"message_ts": f"{time.time():.6f}"}
        if method == "chat.postMessage":
            message = {**given, "ts": f"{time.time():.6f}", "bot_id": "B0APP"}
            (self.replies if "thread_ts" in given else self.messages).append(message)
            return {"channel": given["channel"], "ts": message["ts"], "message": message}
        assert method == "chat.update"
        for index, message in enumerate(self.messages):
            if (message["channel"], message["ts"]) == (given["channel"], given["ts"]):
                self.messages[index] = message | given
                return {"channel": given["channel"], "ts": given["ts"]}
        return "message_not_found"

    def _read(self, given):
        found = [
            message
            for message in self.messages + self.replies
            if (message["channel"], message.get("thread_ts")) == (given["channel"], given.get("ts"))
            and float(given["oldest"]) < float(message["ts"]) < float(given["latest"])
        ]
        # Slack may give fewer than were asked for.
        start = int(given.get("cursor", 0))
        following = str(start + 1) if start + 1 < len(found) else ""
        return {"messages": found[start:][:1], "response_metadata": {"next_cursor": following}}

    def _problem(self, given):
        blocks = given["blocks"]
        ids = [block["block_id"] for block in blocks if "block_id" in block]
        are_ids_good = len(ids) == len(set(ids)) and all(len(each) <= 255 for each in ids)
        if len(blocks) > 50 or not are_ids_good or not all(map(_is_valid, walk(blocks))):
            return "invalid_blocks"
        if len(json.dumps(blocks, ensure_ascii=False)) > self.most_characters:
            return "msg_blocks_too_long"
        return "msg_too_long" if len(given["text"]) > 4000 else None

    @asynccontextmanager
    async def listening(self):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()
