"""The example's second page: a document is streamed, shown as a diff, and kept or restored."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.browser.axe import is_accessible

pytestmark = pytest.mark.asyncio(loop_scope="module")

CARD = "Keep this version of the document"
DROPPED = "It left us in a box that was too small"


async def stored_text(studio, tab):
    return (await studio.service.threads.get(tab.thread_id)).state.get("document")


async def test_the_text_grows_before_the_card_and_is_kept_or_restored(studio, hook):
    tab, letter, posts = await studio.open(hook=hook), studio.editor.LETTER, []
    tab.page.on("request", lambda sent: sent.method == "POST" and posts.append(sent))
    studio.model.hold_after("grinder")
    await tab.say("Write an apology")
    await expect(tab.added).to_have_text("Dear customer, We are sorry that your grinder")
    await expect(tab.status).to_have_text("Writing…")
    await expect(tab.cards).to_have_count(0)
    studio.model.go_on()
    await expect(tab.card(CARD)).to_be_visible()
    await expect(tab.added).to_have_text(letter)
    assert await stored_text(studio, tab) is None
    await tab.approve(CARD)
    await tab.hears("The new version is saved.")
    await tab.shows_saved(letter)

    await tab.say("Make it shorter")
    await expect(tab.card(CARD)).to_be_visible()
    await expect(tab.removed.first).to_contain_text(DROPPED)
    await expect(tab.added.last).to_contain_text("keep")
    await tab.reject(CARD)
    await tab.hears("I left the document as it was.")
    await tab.shows_saved(letter)
    assert await stored_text(studio, tab) == letter
    runs = {(sent.url, sent.post_data_json["method"]) for sent in posts}
    assert runs == {(f"{studio.url}/", "agent/run")}


async def test_a_draft_outlasts_reloads_and_is_approved_in_the_inbox(studio):
    tab = await studio.open(await studio.with_letter())
    studio.model.hold_after("keep")
    await tab.say("Make it shorter")
    for reloads in (False, True):
        if reloads:
            await tab.page.reload()
        await expect(tab.added.last).to_contain_text("keep")
        await expect(tab.status).to_have_text("Writing…")
        # What the draft has not reached yet is not shown as removed.
        await expect(tab.removed).to_have_text([re.compile(DROPPED)])
    studio.model.go_on()
    await expect(tab.card(CARD)).to_be_visible()
    await tab.page.reload()
    await expect(tab.card(CARD)).to_be_visible()
    await expect(tab.status).to_have_text("Not saved yet")
    await expect(tab.removed.first).to_contain_text(DROPPED)
    await is_accessible(tab.page)

    inbox = await studio.open_tab(f"{studio.url}/inbox")
    await inbox.get_by_role("link", name=CARD).first.click()
    await inbox.get_by_role("button", name="Approve").click()
    await tab.hears("The new version is saved.")
    shorter = await stored_text(studio, tab)
    assert "you can keep the old one." in shorter
    await tab.shows_saved(shorter)


async def test_a_call_that_is_stopped_or_cut_off_changes_nothing(studio):
    tab, letter = await studio.open(await studio.with_letter()), studio.editor.LETTER
    for is_stopped in (True, False):
        studio.model.hold_after("beans")
        await tab.say("Add a voucher")
        await expect(tab.added).to_contain_text("Your next bag of beans")
        if is_stopped:
            await tab.stop()
        else:
            studio.model.cut_off()
            await expect(tab.error).to_be_visible()
        await tab.is_idle()
        await tab.shows_saved(letter)
        await expect(tab.cards).to_have_count(0)

    # The page has every piece of this front-end call but its end, and must not run it.
    studio.model.hold_after("lid")
    await tab.say("Highlight cracked lid")
    await expect(tab.page.get_by_text("Working on highlight")).to_be_visible()
    studio.model.cut_off()
    await expect(tab.error).to_be_visible()
    await tab.say("Hello")
    await tab.hears("I am a script")
    await expect(tab.marked).to_have_count(0)
    await tab.say("Highlight cracked lid")
    await tab.hears("I highlighted it.")
    await expect(tab.marked).to_have_text("cracked lid")
    assert await stored_text(studio, tab) == letter
    assert (await studio.service.approvals.list()).total == 1


async def test_progress_is_shown_and_outlasts_a_reload(studio, monkeypatch):
    may_read = asyncio.Semaphore(1)

    async def long_sentences(paragraph):
        await may_read.acquire()
        return []

    monkeypatch.setattr(studio.editor, "long_sentences", long_sentences)
    tab = await studio.open(await studio.with_letter())
    await tab.say("Proofread it")
    await expect(tab.page.get_by_text("Reading paragraph 2 of 4")).to_be_visible()
    await tab.page.reload()
    await expect(tab.page.get_by_text("Reading paragraph 2 of 4")).to_be_visible()
    may_read.release()
    await expect(tab.page.get_by_text("Reading paragraph 3 of 4")).to_be_visible()
    may_read.release()
    may_read.release()
    await tab.hears("No sentence is too long.")
