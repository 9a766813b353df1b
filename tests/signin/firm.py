"""Services that sign people in at the real provider, and a browser that visits them."""

import asyncio
import itertools
import socket
from uuid import uuid4

import uvicorn
from fastapi import FastAPI
from playwright.async_api import expect

from agui_hitl import Agent, Approval, Caller, Service, tool
from agui_hitl.auth import OIDC
from agui_hitl.core.entries import is_user
from agui_hitl.testing import ScriptedModel, call
from tests.support.certificates import make_certificate
from tests.support.serving import _Server, eventually, http_client

PATIENCE_MS = 30_000
SECRET = "s" * 32
SIGN_ON = "Sign in with single sign-on"


@tool(approval=Approval(description="Refund {amount}", roles=["finance"]))
async def refund(amount: int) -> str:
    return f"Refunded {amount}"


def reply(request):
    return call("refund", amount=120) if is_user(request.history[-1]) else "Done."


agent = Agent(ScriptedModel(reply), tools=[refund])


class Firm:
    def __init__(self, browser, issuer, folder, stack):
        self.issuer, self.faults = issuer, []
        self._browser, self._folder, self._stack = browser, folder, stack

    async def register(self, url):
        """Register the two addresses that the manual names, and return the client's credentials."""
        client = {
            "redirect_uris": [f"{url}/inbox/oidc/callback"],
            "post_logout_redirect_uris": [f"{url}/inbox"],
        }
        async with http_client(self.issuer) as http:
            made = (await http.post("/reg", json=client)).raise_for_status().json()
        return {name: made[name] for name in ("client_id", "client_secret")}

    async def start(self, scheme="http", **options):
        """Serve two workers under a prefix. They take turns, and share only the store."""
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/finance/agent"
        options = {"issuer": self.issuer, **await self.register(self.url), **options}
        store, apps = f"sqlite:///{self._folder}/{uuid4().hex}.db", [FastAPI(), FastAPI()]
        for app in apps:
            auth = OIDC(session_secret=SECRET, roles_claim="groups", **options)
            self.service = Service(agent, store=store, auth=auth, public_url=self.url)
            await self._stack.enter_async_context(self.service)
            app.include_router(self.service.router, prefix="/finance/agent")
        turns = itertools.cycle(apps)

        async def balancer(scope, receive, send):
            await next(turns)(scope, receive, send)

        certificate, key = make_certificate(self._folder) if scheme == "https" else (None, None)
        tls = {"ssl_certfile": certificate, "ssl_keyfile": key}
        server = _Server(
            uvicorn.Config(
                balancer, lifespan="off", log_config=None, timeout_graceful_shutdown=1, **tls
            )
        )
        task = asyncio.create_task(server.serve([listener]))

        @self._stack.push_async_callback
        async def stop():
            server.should_exit = True
            await task

        await eventually(lambda: server.started or task.done())
        return self.url

    async def request(self):
        thread, caller = uuid4().hex, Caller("requester")
        async for _ in self.service.run("Refund it.", thread_id=thread, caller=caller):
            pass
        return (await self.service.approvals.list(thread_id=thread, caller=caller)).items[0]

    async def open(self, place="", beside=None):
        """Open the inbox in a new browser, or in a new tab beside a page."""
        page = await (beside.context if beside else await self._new_context()).new_page()
        await page.goto(f"{self.url}/inbox{place}")
        return page

    async def _new_context(self):
        context = await self._browser.new_context(ignore_https_errors=True)
        self._stack.push_async_callback(context.close)
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", self._check_console)
        context.on("weberror", lambda thrown: self.faults.append(thrown.error))
        return context

    def _check_console(self, message):
        if not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def go_to_provider(page):
    await button(page, SIGN_ON).click()
    await expect(page.get_by_label("Account")).to_be_visible()


async def log_in(page, account):
    await page.get_by_label("Account").fill(account)
    await button(page, "Continue").click()


async def sign_in(page, account="approver"):
    await go_to_provider(page)
    await log_in(page, account)
    await is_signed_in(page, account)


async def is_signed_in(page, account="approver"):
    await expect(page.get_by_role("banner")).to_contain_text(account)
    await expect(page.get_by_text("Live", exact=True)).to_be_visible()


async def our_cookies(page):
    return [each for each in await page.context.cookies() if "agui-hitl" in each["name"]]
