"""Playing the scenes on each store, and writing the files while the service still runs."""

import asyncio
import logging
import tempfile
import time
from pathlib import Path

import msgspec

from agui_hitl.storage.subscribers import Progress
from tests.notify.workspace import Workspace
from tests.storage import saved
from tests.storage.documents import opened
from tests.storage.generator.format_2 import fields, scenes
from tests.storage.generator.format_2.answers import read_answers
from tests.storage.generator.format_2.app import Held
from tests.support.postgres_servers import PostgresServer
from tests.support.redis_servers import RedisServer
from tests.support.serving import eventually, serving

BEGINNING = 1_700_000_000
"""The clock starts here, so that the saved leases have lapsed on any machine."""

_DUMPS = {
    "sqlite.sql": saved.dump_sqlite,
    "redis.json": lambda url: saved.as_text(saved.dump_redis(url), 3),
    "postgres.sql": saved.dump_postgres,
}


async def main():
    logging.disable(logging.ERROR)  # Several scenes fail on purpose.
    now, shift = time.time, time.time() - BEGINNING
    time.time = lambda: now() - shift
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(Path(folder, "server")) as redis,
        PostgresServer() as postgres,
    ):
        urls = [
            f"sqlite:///{folder}/threads.db",
            f"{redis.url}?prefix=saved",
            f"{postgres.url}&schema={saved.SAVED_SCHEMA}",
        ]
        files = {}
        for name, url in zip(_DUMPS, urls, strict=True):
            files |= await fill(name, url)
        copy = f"sqlite:///{folder}/copy.db"
        saved.restore_sqlite(copy, files["sqlite.sql"])
        gaps = fields.gaps(copy)
    for name, text in files.items():
        saved.write(2, name, text)
    if gaps:
        raise SystemExit("\n".join(["The data is written, but no scene stores these:", *gaps]))


async def fill(name, url):
    agency = Held()
    async with Workspace().listening() as slack:
        service = agency.on(url, slack.url)
        async with serving(service) as http:
            try:
                await scenes.play(http, service, agency)
                await settle(url)
                answers = {"answers": await read_answers(http), "slack": slack.messages}
                # This blocks the service, so the dump is what a crash would leave.
                dump = _DUMPS[name](url)
            finally:
                for tool in agency.held.values():  # A service waits for its tools when it stops.
                    tool.set()
    return {name: dump, f"{Path(name).stem}_answers.json": saved.as_text(answers, 4)}


async def settle(url):
    """Wait until each subscriber has saved its place."""
    async with opened(url) as store:

        async def has_caught_up():
            await asyncio.sleep(0.2)
            documents = [await store.load(f"courier:{name}") for name in ("on_approval", "slack")]
            cursors = {msgspec.json.decode(each.head, type=Progress).cursor for each in documents}
            last = (await store.journal(None, 1000))[-1].cursor
            return cursors == {last}

        await eventually(has_caught_up)
