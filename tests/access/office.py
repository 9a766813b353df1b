"""Callers of every kind, and an agent whose tools have different approvers."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace

from agui_hitl import Agent, Approval, Caller, Service, tool
from agui_hitl.auth import ApiKeys
from agui_hitl.core.entries import is_user
from agui_hitl.testing import ScriptedModel, call, think
from tests.support.chat import Chat

CALLERS = [
    Caller("requester"),
    Caller("stranger"),
    Caller("approver", ["finance"]),
    Caller("second-approver", ["finance"]),
    Caller("counsel", ["legal"]),
    Caller("operator", ["operator"]),
    # An id is not a role, and a role is not an id.
    Caller("finance", ["counsel", "requester", "*"]),
]
# Each has a namesake with the same roles in two tenants, such as "acme/requester".
KEYS = ApiKeys(
    {
        f"key-of-{prefix}{caller.id}": replace(caller, tenant=prefix[:-1] or None)
        for prefix in ("", "acme/", "globex/")
        for caller in CALLERS
    }
)


def headers(who):
    return {"authorization": f"Bearer key-of-{who}"}


class Office:
    """The message "TOOL TEXT" makes the model call TOOL with TEXT."""

    def __init__(self):
        self.ran = []
        self.thinking = asyncio.Event()
        self.may_reply = asyncio.Event()

    def service(self, store, **settings):
        tools = [self.look_up, self.note, self.refund, self.discount, self.sign]
        return Service(Agent(ScriptedModel(self._reply), tools=tools), store=store, **settings)

    async def look_up(self, text: str) -> str:
        """Needs no approval."""
        return "a private record"

    @tool(approval=True)
    async def note(self, text: str) -> str:
        """The requester decides."""
        return self._run("note", text)

    @tool(approval=Approval(roles=["finance"], self_approval=False, remember=True))
    async def refund(self, text: str) -> str:
        """Someone else in finance decides."""
        return self._run("refund", text)

    @tool(approval=Approval(roles=["finance"]))
    async def discount(self, text: str) -> str:
        """Anyone in finance decides."""
        return self._run("discount", text)

    @tool(approval=Approval(users=["counsel"]))
    async def sign(self, text: str) -> str:
        """One named user decides."""
        return self._run("sign", text)

    def _run(self, name, text):
        self.ran.append(f"{name} {text}")
        return "done"

    async def _reply(self, request):
        last = request.history[-1]
        if not is_user(last):
            return "Finished."
        name, _, text = last.content.partition(" ")
        if name == "ponder":
            self.thinking.set()
            await self.may_reply.wait()
            return "Pondered."
        return [think("a private thought"), "On it.", call(name, text=text)]


class Client:
    """One caller, at one worker."""

    def __init__(self, http, who):
        self.http, self.headers = http, headers(who)

    def chat(self, dialect="interrupt", thread_id=None):
        return Chat(self.http, dialect, thread_id=thread_id, headers=self.headers)

    async def ask(self, text, thread_id=None):
        """Gives the id of the approval."""
        chat = self.chat(thread_id=thread_id)
        await chat.say(text)
        return chat.cards[0]["id"]

    async def request(self, method, path, **options):
        return await self.http.request(method, path, headers=self.headers, **options)

    async def get(self, path, **params):
        response = await self.request("GET", path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    async def items(self, path, **params):
        page = await self.get(path, **params)
        rest = page["next"] and await self.items(path, **{**params, "cursor": page["next"]})
        return page["items"] + (rest or [])

    async def decide(self, approval, approved=True, **more):
        body = {"approved": approved, **more}
        return await self.request("POST", f"/approvals/{approval}/decision", json=body)

    @asynccontextmanager
    async def stream(self, path, **params):
        accept = {**self.headers, "accept": "text/event-stream"}
        async with self.http.stream("GET", path, params=params, headers=accept) as response:
            assert response.status_code == 200
            lines = response.aiter_lines()
            yield (json.loads(line[6:]) async for line in lines if line.startswith("data: "))
