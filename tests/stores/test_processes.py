"""Several processes open one new store at the same moment, and race to write one document."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

WRITER = """
import asyncio, secrets, sys
from agui_hitl.stores import Commit, VersionConflict, open_store

async def main(url, name):
    store = open_store(url)
    print(flush=True)
    sys.stdin.read()
    await store.open()
    written = 0
    while written < 40:
        document = await store.load("shared")
        version, size = (document.version, len(document.parts)) if document else (None, 0)
        assert document is None or int(document.head) == size
        body = f'"{name}-{written}"'.encode()
        changes = {"parts": {size: body}, "events": [body], "journal": [body]}
        try:
            await store.commit(
                Commit("shared", version, secrets.token_hex(8), b"%d" % (size + 1), **changes)
            )
            written += 1
        except VersionConflict:
            pass
    await store.close()

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("kind", ["sqlite", "redis", "postgres", "pgbouncer"])
async def test_no_write_is_lost_or_doubled(kind, request, connect):
    url = request.getfixturevalue(f"{kind}_url")
    with ExitStack() as stack:
        writers = []
        for name in "abcd":
            command = [sys.executable, "-c", WRITER, url, name]
            writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            writers.append(stack.enter_context(writer))
            stack.callback(writer.kill)
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(120) for writer in writers] == [0] * 4

    store = connect(url)
    parts = (await store.load("shared")).parts
    assert sorted(parts) == sorted(f'"{name}-{n}"'.encode() for name in "abcd" for n in range(40))
    assert await store.events("shared", 0, 1000) == parts
    assert [entry.body for entry in await store.journal(None, 1000)] == parts
