"""The example's list of chats, on CopilotKit's own `useThreads`."""

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible
from tests.browser.desk import Desk
from tests.support.chat import user
from tests.support.serving import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<img src=x onerror=alert(1)> & co"


class Chats:
    def __init__(self, page):
        self.page = page
        self.dialog = page.get_by_role("dialog", name="Chats")
        self.names = self.dialog.get_by_role("link")

    async def open(self):
        await self.page.get_by_role("button", name="Chats").click()

    async def press(self, name, *buttons):
        row = self.dialog.get_by_role("listitem").filter(has_text=name)
        for button in buttons:
            await row.get_by_role("button", name=button, exact=True).click()


async def test_chats_are_paged_renamed_archived_and_deleted(studio):
    threads = studio.service.threads
    for number in range(22):
        await threads.import_({"messages": [user(f"Chat {number:02}")]}, thread_id=f"a/{number}")
    await studio.with_letter()
    desk = Desk(await studio.open_tab(f"{studio.url}/?thread=a/21"))
    chats, newest_first = Chats(desk.page), [f"Chat {number:02}" for number in range(21, -1, -1)]
    await chats.open()
    await expect(chats.names).to_have_text(newest_first[:20])
    await chats.dialog.get_by_role("button", name="Show older chats").click()
    await expect(chats.names).to_have_text(newest_first)

    await chats.press("Chat 20", "Rename")
    await chats.dialog.get_by_label("Name").fill(MARKUP)
    await desk.page.keyboard.press("Enter")
    await expect(chats.names.nth(1)).to_have_text(MARKUP)
    await expect(chats.names.nth(1)).to_be_focused()
    await chats.press("Chat 19", "Archive")
    await chats.press("Chat 21", "Delete…", "Delete for good")
    await desk.page.wait_for_url(lambda url: "thread=" in url and "a%2F21" not in url)

    await chats.open()
    await expect(chats.names).to_have_text([MARKUP, *newest_first[3:]])
    await chats.dialog.get_by_label("Show archived").check()
    await chats.press("Chat 19", "Unarchive")

    async def is_back():
        return not (await threads.get("a/19")).archived

    await eventually(is_back)
    await chats.dialog.get_by_role("link", name="Chat 18").click()
    await expect(desk.page.get_by_test_id("copilot-user-message")).to_contain_text("Chat 18")


async def test_the_list_follows_a_run_and_explains_a_refusal(studio):
    tab = await studio.open()
    studio.model.hold_after("grinder")
    await tab.say("Write an apology")
    await expect(tab.status).to_have_text("Writing…")
    chats = Chats(tab.page)
    await chats.open()
    await chats.press("Write an apology", "Delete…", "Delete for good")
    await expect(chats.dialog.get_by_role("alert")).to_contain_text("not deleted. It is running")
    await expect(chats.names).to_have_text(["Write an apology"])
    await is_accessible(tab.page)
    await studio.service.threads.update(tab.thread_id, name="Named elsewhere")
    studio.model.go_on()
    await expect(chats.names).to_have_text(["Named elsewhere"])
    await tab.page.keyboard.press("Escape")
    await expect(tab.cards).to_be_visible()
