"""PostgreSQL with the settings that `initdb` gives it, under which every commit is synced.

It refuses to run as root, so for root it runs as `nobody`.
"""

import asyncio
import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from benchmarks.processes import cpu_seconds
from conformance.workers import StartError, free_port

_LOOPBACK = ["listen_addresses=127.0.0.1", "unix_socket_directories="]
# With so little in its log, a table that one transaction empties and fills is written only once.
_RELAXED = ["wal_level=minimal", "max_wal_senders=0", "maintenance_work_mem=1GB", "autovacuum=off"]


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._folder, self._port, self._password = folder, free_port(), secrets.token_hex(16)
        self._process: subprocess.Popen[bytes] | None = None
        address = f"benchmark:{self._password}@127.0.0.1:{self._port}"
        self.url = f"postgresql://{address}/postgres?sslmode=disable"

    def cpu_seconds(self) -> float:
        assert self._process
        return cpu_seconds(self._process.pid)

    async def stored_bytes(self) -> int:
        """The store's tables with their indexes, without the catalog and the write-ahead log."""
        total = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(await self.value(total) or 0)

    @asynccontextmanager
    async def relaxed(self) -> AsyncIterator[None]:
        await self._restart(*_RELAXED)
        yield
        await self._restart()

    async def value(self, query: str) -> Any:
        async with await psycopg.AsyncConnection.connect(self.url) as connection:
            [(value,)] = await (await connection.execute(query)).fetchall()
            return value

    async def create(self) -> None:
        (self._folder / "password").write_text(self._password)
        if account := _account():
            for path in (self._folder, self._folder / "password"):
                os.chown(path, account["user"], account["group"])
        login = ["-U", "benchmark", "--pwfile", "password", "-A", "scram-sha-256"]
        self._run("initdb", "data", *login, "--no-locale", "-E", "UTF8", "--no-sync")
        if await self._ended():
            raise self._failure()
        await self._start()

    def kill(self) -> None:
        """Unlike SIGKILL, this ends its children and frees its shared memory."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    async def _restart(self, *settings: str) -> None:
        assert self._process
        self._process.send_signal(signal.SIGINT)
        await self._ended()
        await self._start(*settings)

    async def _start(self, *settings: str) -> None:
        options = [f"--{each}" for each in (*_LOOPBACK, f"port={self._port}", *settings)]
        process = self._run("postgres", "-D", "data", *options)
        while process.poll() is None:
            with suppress(psycopg.OperationalError):
                await self.value("SELECT 1")
                return
            await asyncio.sleep(0.05)
        raise self._failure()

    def _run(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [_program(name), *arguments],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **_account(),
            )
        return self._process

    async def _ended(self) -> int:
        assert self._process
        while (status := self._process.poll()) is None:
            await asyncio.sleep(0.05)
        return status

    def _failure(self) -> StartError:
        output = (self._folder / "log").read_text(errors="replace")[-2000:]
        return StartError(f"PostgreSQL did not start. It wrote:\n{output}")


@asynccontextmanager
async def server(folder: Path) -> AsyncIterator[Postgres]:
    is_reachable = all(each.stat().st_mode & stat.S_IXOTH for each in (folder, *folder.parents))
    # Unlike /tmp, /var/tmp is on a disk.
    parent = folder if is_reachable or not _account() else "/var/tmp"
    with TemporaryDirectory(prefix="postgres-", dir=parent) as own:
        postgres = Postgres(Path(own))
        try:
            await postgres.create()
            yield postgres
        finally:
            postgres.kill()


def version() -> str:
    return subprocess.check_output([_program("postgres"), "--version"], text=True).split()[2]


def _program(name: str) -> str:
    """Debian keeps these programs out of a user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = os.pathsep.join([os.environ["PATH"], *map(str, versions)])
    if found := shutil.which(name, path=folders):
        return found
    raise StartError(f"PostgreSQL's {name} is missing. Run `make programs`.")


def _account() -> dict[str, Any]:
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
