"""docs/tutorial.md, followed with the page's own program and commands, and a real browser."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect

from agui_hitl.testing import StrictProvider, call
from tests.browser.desk import PATIENCE_SECONDS
from tests.support.redis_servers import HOST, free_port, wait_until

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text()
WAITS_FOR_A_DECISION = 4


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)


[PROGRAM] = blocks("python")
[REAL_MODEL] = blocks("diff")
INSTALL, SERVE, ASK, AUDIT = blocks("sh")
CARD, PAYMENT, REPLY = (text.strip() for text in blocks("text"))


class Reader:
    """Types the page's commands in one folder. Variables move them from port 8000 to a free one."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"http://{HOST}:{port}"
        self.program = folder / re.search(r"Save this program as `(.*?)`", PAGE)[1]
        self.program.write_text(PROGRAM)
        self.log = folder / "server.log"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "AGUI_"))}
        self.env |= {"AGUI_HITL_PORT": str(port), "AGUI_HITL_URL": self.url}
        self._folder = folder
        # Installing needs a package index, so the page's environment stands for the tests' own.
        [self._activate] = re.findall(r"^\. .*", INSTALL, re.M)
        script = folder / self._activate.removeprefix(". ")
        script.parent.mkdir(parents=True)
        script.write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n")

    def run(self, commands, exits=0):
        """What the terminal shows."""
        with self._shell(commands, subprocess.PIPE) as shell:
            shown, _ = shell.communicate(timeout=PATIENCE_SECONDS)
        assert shell.returncode == exits, shown
        return shown

    @contextmanager
    def serving(self):
        with self.log.open("w") as log, self._shell(f"exec {SERVE}", log) as server:
            wait_until(
                lambda: server.poll() is not None or "startup complete" in self.log.read_text(),
                "the server has started",
            )
            assert server.poll() is None, self.log.read_text()
            yield
            server.send_signal(signal.SIGINT)
            server.wait(PATIENCE_SECONDS)

    async def open_inbox(self, open_tab):
        page = await open_tab(self.url + re.search(r"<http://127.0.0.1:8000(.*?)>", PAGE)[1])
        await expect(page.get_by_role("article")).to_contain_text(CARD)
        return page

    def pick_up(self, chat):
        """Run the command that an earlier chat printed."""
        return self.run(re.search(r"To go on: (.*)", chat)[1])

    @contextmanager
    def _shell(self, commands, output):
        shell = subprocess.Popen(
            ["sh", "-ec", f"{self._activate}\n{commands}"],
            cwd=self._folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        try:
            yield shell
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


async def approve_60_euros(inbox):
    await inbox.get_by_label("amount", exact=True).fill("60")
    await inbox.get_by_role("button", name="Approve", exact=True).click()
    await expect(inbox.get_by_role("article")).to_contain_text("Refunded 60 euros.")
    await inbox.close()


async def test_the_tutorial_works_twice_in_one_folder(reader, open_tab):
    for refunds in (1, 2):
        with reader.serving():
            chat = reader.run(ASK, exits=WAITS_FOR_A_DECISION)
        assert CARD in chat
        assert "Paying" not in reader.log.read_text()

        with reader.serving():
            await approve_60_euros(await reader.open_inbox(open_tab))
            assert re.findall("Paying.*", reader.log.read_text()) == [PAYMENT]
            assert REPLY in reader.pick_up(chat)
            assert reader.run(AUDIT).count("execution") == refunds


async def test_one_line_switches_to_a_real_model(reader, open_tab):
    before, after = (line[1:] for line in REAL_MODEL.splitlines())
    assert PROGRAM.count(before) == 1
    reader.program.write_text(PROGRAM.replace(before, after))

    with StrictProvider(call("refund", order="A-1042", amount=80), "It is paid.") as provider:
        reader.env |= {"OPENAI_API_KEY": "test", "OPENAI_BASE_URL": provider.base_url}
        with reader.serving():
            chat = reader.run(ASK, exits=WAITS_FOR_A_DECISION)
            await approve_60_euros(await reader.open_inbox(open_tab))
            assert "It is paid." in reader.pick_up(chat)
    assert provider.refusals == []
