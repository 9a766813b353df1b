"""Headless Chromium for tests: the one named by $CHROMIUM, or else the one on PATH."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from playwright.async_api import Browser, async_playwright

# The shell has no windows to draw, which saves the tests almost half of the browser's CPU time.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Without these Chromium calls its maker's servers at every start.
OFFLINE_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)


def find_chromium() -> str:
    setting = os.environ.get("CHROMIUM")
    names = (setting,) if setting else NAMES
    for name in names:
        if path := shutil.which(name):
            return path
    raise RuntimeError(f"Found none of {', '.join(names)}. Install Chromium or set CHROMIUM.")


@asynccontextmanager
async def chromium() -> AsyncIterator[Browser]:
    """A browser that belongs to the running event loop and closes with the block."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=find_chromium(), args=OFFLINE_FLAGS
        )
        try:
            yield browser
        finally:
            await browser.close()
