"""Running the application under uvicorn."""

import ipaddress
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import click
import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import ChangeReload, Multiprocess

from agui_hitl.cli.app import ServeOptions, build_app, configured_service, source_folders
from agui_hitl.cli.terminal import Failed, hanging, one_line

_STALL_SECONDS = 3.0
_OPEN_FILES = 65_536


class _Connection(HttpToolsProtocol):
    """At shutdown, waits for a run for as long as its tool takes, but not for a client.

    Uvicorn's own timeout cannot tell the two apart.
    """

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(_STALL_SECONDS, self._drop_if_stalled)

    def _drop_if_stalled(self) -> None:
        if self not in self.connections:
            return
        if self.transport.get_write_buffer_size() or (self.cycle and self.cycle.more_body):
            self.transport.abort()
        else:
            self.loop.call_later(_STALL_SECONDS, self._drop_if_stalled)


class _Supervisor(Multiprocess):
    def join_all(self) -> None:
        # While this copy of the socket is open, new clients would hang instead of being refused.
        for sock in self.sockets:
            sock.close()
        super().join_all()


class _LogFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return hanging(super().format(record), 2)


def run(options: ServeOptions) -> None:
    service = configured_service(options)
    _allow_many_sockets()
    is_open = service._backend.settings.auth is None
    with listen(options.host, options.port, not is_open or options.allow_unauthenticated) as sock:
        is_public = not ipaddress.ip_address(sock.getsockname()[0]).is_loopback
        make_app = partial(_worker_app, options, is_public and not options.allow_unauthenticated)
        config = config_for(make_app, options.log_level, options.workers)
        note = " with no auth" if is_open else ""
        click.echo(f"Serving {one_line(options.target)} at {url_of(sock)}{note}", err=True)
        if options.reload:
            # Uvicorn takes this as an argument only if the application is named by a string.
            config.reload_dirs = source_folders(options.target)
            ChangeReload(config, uvicorn.Server(config).run, [sock]).run()
        elif options.workers == 1:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([sock])
        else:
            supervisor = _Supervisor(config, [sock])
            supervisor.run()
            if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
                raise Failed("A worker failed to start.")


def config_for(make_app: Callable[[], FastAPI], log_level: str, workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        lifespan="on",
        http=_Connection,
        ws="none",
        log_config=_logging(log_level),
        access_log=log_level == "debug",
        # A worker that is still importing on a busy machine has not hung.
        timeout_worker_healthcheck=60,
    )


def listen(host: str, port: int, may_be_public: bool = False) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # `localhost` may name both families, and more clients try IPv4.
        family, _, _, _, address = min(found)
        if not may_be_public and not ipaddress.ip_address(address[0]).is_loopback:
            raise Failed(
                f"Without auth, anyone who can reach {host} could approve calls. Set up API keys "
                "or JWT (see --help), or pass --allow-unauthenticated."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Failed(f"Cannot listen on {host} port {port}: {cause}.") from None


def url_of(sock: socket.socket) -> str:
    host, port = sock.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 files would drop connections long before ours give a 503."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _worker_app(options: ServeOptions, needs_auth: bool) -> FastAPI:
    try:
        service = configured_service(options)
        # The code may have changed since the start, when this was checked for the socket.
        if service._backend.settings.auth is None and needs_auth:
            raise Failed("The service no longer has auth, and it listens beyond loopback.")
        return build_app(service, options.allow_unauthenticated)
    except Failed as error:
        error.show()
        sys.exit(STARTUP_FAILURE)


def _logging(level: str) -> dict[str, Any]:
    def at(level: str) -> dict[str, Any]:
        return {"handlers": ["stderr"], "level": level.upper(), "propagate": False}

    line = "%(asctime)s %(levelname)s [%(process)d] %(message)s"
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": _LogFormat, "fmt": line}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "loggers": {"agui_hitl": at(level), "uvicorn": at("info" if level == "debug" else level)},
    }
