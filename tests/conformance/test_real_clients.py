"""Released versions of @ag-ui/client as judges."""

import asyncio
import json
import sys

import pytest

from conformance.environments import ROOT, launch
from conformance.history import check_snapshot
from conformance.replies import reply
from conformance.runner import stage
from conformance.tab import Dialect
from conformance.workers import Launch

FOLDER = ROOT / "conformance" / "clients"
CLIENTS = list(json.loads((FOLDER / "package.json").read_text())["dependencies"])


async def drive(scene, client, *flags):
    assert (FOLDER / "node_modules").is_dir(), f"Run `npm ci` in {FOLDER}."
    scene.model.will(reply(scene.gated(), text="I will add five."))
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    command = ["node", FOLDER / "drive.mjs", client, scene.tab.url, scene.counter, *flags]
    node = await asyncio.create_subprocess_exec(*command, **pipes)
    output, errors = await node.communicate()
    return node.returncode, output, errors.decode()


async def test_each_client_pauses_approves_and_replays(subtests):
    async with stage(launch("agui-hitl")) as ready:
        for client in CLIENTS:
            plain = Dialect.INTERRUPT if client.startswith("client-1.") else Dialect.CONFIRM
            for dialect, flags in (plain, []), (Dialect.CONFIRM, ["confirm"]):
                with subtests.test(client=client, flags=flags):
                    await check_main_job(ready.scene(dialect), client, flags)


async def check_main_job(scene, client, flags):
    status, output, errors = await drive(scene, client, *flags)
    assert (status, errors) == (0, "")
    seen = json.loads(output)
    assert seen["dialect"] == scene.dialect
    assert scene.model.refusals == []
    scene.expect_told()
    roles = ["user", "assistant", "tool", "assistant", "user", "assistant", "user", "assistant"]
    assert [message["role"] for message in seen["messages"]] == roles
    assert seen["messages"][2]["content"] == scene.execution().receipt
    check_snapshot(seen)


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [("sends-unknown-fields", "surprise"), ("loses-results-on-later-turns", "RUN_ERROR")],
)
async def test_a_warning_or_a_failed_run_is_noticed(flaw, complaint):
    command = [sys.executable, "-m", "tests.conformance.flawed_server"]
    async with stage(Launch(command, {"PYTHONPATH": str(ROOT)}), path=f"/{flaw}") as ready:
        status, _, errors = await drive(ready.scene(Dialect.INTERRUPT), CLIENTS[-1])
    assert status == 1
    assert complaint in errors
