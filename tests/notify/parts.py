"""A service that asks for one approval a message, and a receiver for its webhook."""

import base64
from contextlib import asynccontextmanager

import standardwebhooks
from aiohttp import web

from agui_hitl import Agent, Service, Webhook, tool
from agui_hitl.core.entries import is_user
from agui_hitl.testing import ScriptedModel, call

SECRET = "whsec_" + base64.b64encode(b"a secret for these tests alone").decode()


@tool(approval=True)
async def pay(payee: str) -> str:
    """Pay someone."""
    return f"paid {payee}"


def _reply(request):
    last = request.history[-1]
    return call("pay", payee=last.content) if is_user(last) else "Done."


def service_on(store, **settings):
    return Service(Agent(ScriptedModel(_reply), tools=[pay]), store=store, **settings)


async def ask(service, payee):
    """Gives the id of the approval."""
    async for _ in service.run(payee, thread_id=payee):
        pass
    return (await service.approvals.list(thread_id=payee)).items[0].id


def payee_of(event):
    return event["approval"]["args"]["payee"]


class Receiver:
    """Verifies each post. Replace `answer` to choose the response."""

    def __init__(self):
        self.attempts, self.taken, self.paths = [], [], []
        self.url = None

    async def answer(self, event):
        return web.Response(status=204)

    def refuse(self, which=lambda event: True, status=500, **more):
        async def answer(event):
            return web.Response(status=status, **more) if which(event) else web.Response()

        self.answer = answer

    def accept(self):
        self.refuse(lambda event: False)

    @property
    def webhook(self):
        return Webhook(self.url, SECRET)

    @property
    def payees(self):
        return [payee_of(event) for event in self.taken]

    async def _handle(self, request):
        self.paths.append(request.path)
        event = standardwebhooks.Webhook(SECRET).verify(await request.read(), dict(request.headers))
        assert request.headers["webhook-id"] == event["id"]
        assert request.content_type == "application/json"
        self.attempts.append(event)
        response = await self.answer(event)
        if response.status < 300:
            self.taken.append(event)
        return response

    @asynccontextmanager
    async def listening(self, port=0):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/hooks?token=url-token"
        try:
            yield self
        finally:
            await runner.cleanup()
