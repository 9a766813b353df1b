"""Playing the scenes on each store, and writing the files."""

# These are the release's modules, which the sorter cannot find.
# isort: skip_file

import tempfile
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from agui_hitl.api.schemas import ApprovalFilter
from agui_hitl.core.thread import ThreadStatus
from agui_hitl.stores import open_store
from tests.storage.generator.format_1 import fields, scenes
from tests.storage.office import ROLES, get
from tests.storage.saved import STORED, as_text, dump_redis, dump_sqlite
from tests.support.redis_servers import RedisServer

_HEADER = "-- Written by tests/storage/generator with the released code. Never edit it.\n"
_BRIEF = ("id", "threadId", "canDecide", "canResolve")


async def main():
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name, "server")) as server:
        sqlite_url, redis_url = f"sqlite:///{name}/threads.db", f"{server.url}?prefix=saved"
        files = {
            "fields.json": as_text(fields.describe(), 3),
            "sqlite_answers.json": as_text(await fill(sqlite_url, Path(name, "sqlite")), 4),
            "sqlite.sql": _HEADER + dump_sqlite(sqlite_url),
            "redis_answers.json": as_text(await fill(redis_url, Path(name, "redis")), 4),
            "redis.json": as_text(dump_redis(redis_url), 3),
        }
    for name, text in files.items():
        (STORED / f"format_1_{name}").write_text(text.rstrip() + "\n", "utf-8")


async def fill(url, folder):
    folder.mkdir()
    store = open_store(url)
    await store.open()
    try:
        answers = await scenes.play(store, url, folder, read_answers)
        if gaps := [gap async for gap in fields.gaps(store)]:
            raise SystemExit("\n".join(["The data does not cover the format:", *gaps]))
    finally:
        await store.close()
    return answers


async def read_answers(http):
    """By caller and path. Where items are repeated from another answer, only `_BRIEF` is kept."""
    answers = {}

    async def read(caller, path, brief=False):
        answer = answers[f"{caller} {path}"] = await get(http, path, caller)
        if brief:
            answer["items"] = [{k: i[k] for k in _BRIEF if k in i} for i in answer["items"]]
        return answer

    for caller in ROLES:
        for thread in (await read(caller, "/threads"))["items"]:
            await read(caller, f"/threads/{thread['threadId']}")
            await read(caller, f"/threads/{thread['threadId']}/events?limit=200")
        await read(caller, "/approvals", brief=caller == "operator")
        if caller != "requester":
            await read(caller, "/audit?limit=200", brief=caller != "operator")
    for status in get_args(ApprovalFilter):
        await read("operator", f"/approvals?status={status}", brief=True)
    for status in get_args(ThreadStatus):
        await read("requester", f"/threads?agent=default&status={status}", brief=True)
    await read("accountant", "/approvals?status=pending", brief=True)
    await read("requester", "/audit?threadId=deleted", brief=True)
    await read("guest", "/threads/imported/export")
    run = answers["requester /threads/question"]["runs"][1]
    await read("requester", f"/threads/question/events?runId={run['runId']}")
    [approval] = (await read("requester", "/approvals?threadId=finance", brief=True))["items"]
    await read("accountant", f"/approvals/{approval['id']}")
    await read("accountant", f"/approvals/{approval['id']}/conversation")
    for caller, path in ("requester", "threads"), ("operator", "approvals"), ("operator", "audit"):
        page = await read(caller, f"/{path}?limit=4", brief=True)
        await read(caller, f"/{path}?limit=4&cursor={quote(page['next'])}", brief=True)
    return answers
