"""Running the application under uvicorn."""

import ipaddress
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import click
import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from agui_hitl.cli.app import Options, build_app, configured_service


def run(options: Options) -> None:
    service = configured_service(options)
    is_open = service._backend.settings.auth is None
    with listen(options.host, options.port, not is_open or options.allow_unauthenticated) as sock:
        config = uvicorn.Config(
            partial(_worker_app, options),
            factory=True,
            workers=options.workers,
            lifespan="on",
            ws="none",
            log_config=_logging(options.log_level),
            access_log=options.log_level == "debug",
            timeout_graceful_shutdown=5,
            # A worker that is still importing on a busy machine has not hung.
            timeout_worker_healthcheck=60,
        )
        note = " with no auth" if is_open else ""
        click.echo(f"Serving {options.target} at {url_of(sock)}{note}", err=True)
        if options.workers == 1:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([sock])
        else:
            supervisor = Multiprocess(config, [sock])
            supervisor.run()
            if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
                raise click.ClickException("A worker failed to start.")


def listen(host: str, port: int, may_be_public: bool = False) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # `localhost` may name both families, and more clients try IPv4.
        family, _, _, _, address = min(found)
        if not may_be_public and not ipaddress.ip_address(address[0]).is_loopback:
            raise click.ClickException(
                f"Without auth, anyone who can reach {host} could approve calls. Set up API keys "
                "or JWT (see --help), or pass --allow-unauthenticated."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise click.ClickException(f"Cannot listen on {host} port {port}: {cause}.") from None


def url_of(sock: socket.socket) -> str:
    host, port = sock.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _worker_app(options: Options) -> FastAPI:
    try:
        return build_app(configured_service(options), options.allow_unauthenticated)
    except click.ClickException as error:
        error.show()
        sys.exit(STARTUP_FAILURE)


def _logging(level: str) -> dict[str, Any]:
    def at(level: str) -> dict[str, Any]:
        return {"handlers": ["stderr"], "level": level.upper(), "propagate": False}

    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"format": "%(asctime)s %(levelname)s [%(process)d] %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "loggers": {"agui_hitl": at(level), "uvicorn": at("info" if level == "debug" else level)},
    }
