"""The example's document editor, served in the test's own loop so that a test can hold it up."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from importlib import import_module

from playwright.async_api import expect

from agui_hitl import Agent, Service
from agui_hitl.core.errors import ModelError
from agui_hitl.models import CallDelta
from agui_hitl.testing import ScriptedModel
from tests.browser.desk import EXAMPLE, Desk
from tests.support.serving import serving_app


class HeldModel(ScriptedModel):
    """Waits in the middle of a call, until the test lets it go on or cuts it off."""

    _word = _verdict = None

    def hold_after(self, word):
        self._word, self._verdict = word, asyncio.get_running_loop().create_future()

    def go_on(self):
        self._verdict.set_result(None)

    def cut_off(self):
        self._verdict.set_exception(ModelError("The provider is down."))

    async def stream(self, request):
        async with aclosing(super().stream(request)) as events:
            async for event in events:
                yield event
                if self._word and isinstance(event, CallDelta) and self._word in event.text:
                    self._word = None
                    await self._verdict


class Studio:
    def __init__(self, open_tab, monkeypatch):
        monkeypatch.syspath_prepend(EXAMPLE)
        self.open_tab = open_tab
        self.editor = import_module("editor")
        self.model = HeldModel(self.editor.reply)
        agents = Agent(ScriptedModel()), self.editor.create_agent(self.model)
        self.service = Service(*agents, store="memory://")

    @asynccontextmanager
    async def serving(self):
        async with serving_app(import_module("server").create_app(self.service)) as http:
            self.url = str(http.base_url)
            yield self

    async def with_letter(self, thread_id="letter"):
        """Store a thread in which the script's letter has been written and approved."""
        options = {"thread_id": thread_id, "agent": "editor", "on_approval": lambda approval: True}
        async for _ in self.service.run("Write an apology", **options):
            pass
        return thread_id

    async def open(self, thread_id="new", hook="useHumanInTheLoop"):
        page = await self.open_tab(f"{self.url}/document.html?hook={hook}&thread={thread_id}")
        tab = EditorTab(page)
        await expect(tab.suggestions.first).to_be_visible()
        return tab


class EditorTab(Desk):
    def __init__(self, page):
        super().__init__(page)
        sheet = page.get_by_role("region", name="Document")
        self.status = sheet.get_by_role("status")
        self.text = sheet.locator("article")
        self.added, self.removed, self.marked = map(sheet.locator, ("ins", "del", "mark"))

    async def shows_saved(self, text):
        await expect(self.status).to_have_text("Saved")
        await expect(self.text).to_have_text(text)
