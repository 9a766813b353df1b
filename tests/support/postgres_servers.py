"""Real PostgreSQL and PgBouncer servers on free loopback ports.

Both refuse to run as root, so for root they run as `nobody`, in a folder that it can reach.
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.redis_servers import HOST, free_port, wait_until

ADMIN, PASSWORD = "admin", "secret"


def program(name):
    """Debian keeps these programs out of a user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ["PATH"], *map(str, versions), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"The tests need {name}. Run `make programs`."
    return found


def _account():
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class _Server:
    def __init__(self):
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.directory = self._own(Path(tempfile.mkdtemp(prefix="postgres-")))
        try:
            self._set_up()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    @property
    def url(self):
        return self.url_at(self.port)

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def url_at(self, port, login=f"{ADMIN}:{PASSWORD}", database="postgres"):
        # Without TLS unless a test asks, so that a proxy can read what passes.
        return f"postgresql://{login}@{HOST}:{port}/{database}?sslmode=disable"

    def start(self):
        """Start on the same port and data as before, and wait until it answers."""
        log = self.directory / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command(), cwd=self.directory, stdout=output, stderr=output, **_account()
            )
        wait_until(lambda: not self.alive or self._answers(), "the server answers")
        assert self.alive, f"The server did not start:\n{log.read_text()}"

    def kill(self):
        """End it and all its processes, as a crash would."""
        if self.alive:
            _, *children = self._signal(signal.SIGKILL)
            self.process.wait()
            wait_until(lambda: not any(map(_is_running, children)), "its processes have ended")

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)

    def connection(self, url=None):
        return psycopg.connect(url or self.url, autocommit=True, prepare_threshold=None)

    def sql(self, statement, *values, url=None):
        with self.connection(url) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def _signal(self, number):
        parent = psutil.Process(self.process.pid)
        parent.suspend()  # So that it starts no more children.
        family = [parent, *parent.children()]
        for process in reversed(family):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def _write(self, name, content):
        path = self.directory / name
        path.write_text(content)
        path.chmod(0o600)
        return self._own(path)

    def _own(self, path):
        if account := _account():
            os.chown(path, account["user"], account["group"])
        return path

    def _run(self, name, *arguments):
        command = [program(name), *map(str, arguments)]
        ran = subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, **_account()
        )
        assert ran.returncode == 0, ran.stderr


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


class PostgresServer(_Server):
    """A durable PostgreSQL, or a standby of one. `config` holds further lines of postgresql.conf.

    `tls` is the paths of a self-signed certificate and of its key. A client that uses TLS must show
    the same one.
    """

    def __init__(self, config=(), *, standby_of=None, tls=None):
        super().__init__()
        self._config = list(config)
        self._primary = standby_of
        self._tls = tls

    def __exit__(self, *_):
        if self.alive:  # Unlike a kill, this frees its shared memory.
            self.thaw()
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        super().__exit__()

    def set(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        wait_until(lambda: self.sql(f"SHOW {name}") == [(value,)], f"{name} has changed")

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]

    def _set_up(self):
        if self._primary:
            source = self._primary.url
            self._run("pg_basebackup", "-d", source, "-D", "data", "-R", "-N", "-c", "fast")
        else:
            login = "-U", ADMIN, "--pwfile", self._write("password", PASSWORD)
            text = "--no-locale", "-E", "UTF8"
            self._run("initdb", "data", *login, "-A", "scram-sha-256", *text, "--no-sync")
        settings = [
            f"listen_addresses = '{HOST}'",
            f"port = {self.port}",
            "unix_socket_directories = ''",
            "shared_buffers = 32MB",
            "dynamic_shared_memory_type = mmap",
        ]
        if self._tls:
            certificate = self._write("certificate.pem", self._tls[0].read_text())
            key = self._write("key.pem", self._tls[1].read_text())
            access = f"hostssl all all {HOST}/32 scram-sha-256 clientcert=verify-ca\n"
            self._write("data/pg_hba.conf", f"{access}hostnossl all all {HOST}/32 scram-sha-256\n")
            settings += ["ssl = on", f"ssl_key_file = '{key}'"]
            settings += [f"ssl_cert_file = '{certificate}'", f"ssl_ca_file = '{certificate}'"]
        self._write("data/postgresql.conf", "\n".join([*settings, *self._config, ""]))

    def _command(self):
        return [program("postgres"), "-D", "data"]

    def start(self):
        # After a kill, it would take a process that nobody has reaped for a running server.
        (self.directory / "data/postmaster.pid").unlink(missing_ok=True)
        super().start()


class PgBouncer(_Server):
    """In transaction mode. Its clients take turns on two connections, which forget everything."""

    def __init__(self, server):
        super().__init__()
        self._server = server

    def _set_up(self):
        users = self._write("users.txt", f'"{ADMIN}" "{PASSWORD}"\n')
        settings = [
            *("[databases]", f"* = host={HOST} port={self._server.port}", "[pgbouncer]"),
            *(f"listen_addr = {HOST}", f"listen_port = {self.port}", "unix_socket_dir ="),
            *("auth_type = scram-sha-256", f"auth_file = {users}"),
            *("pool_mode = transaction", "default_pool_size = 2", "server_round_robin = 1"),
            *("server_reset_query = DISCARD ALL", "server_reset_query_always = 1"),
        ]
        self._write("pgbouncer.ini", "\n".join([*settings, ""]))

    def _command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]
