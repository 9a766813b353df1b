"""The application that each worker of `serve` builds, from the Service that the user names."""

import importlib
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from agui_hitl.agent import Agent
from agui_hitl.auth import OIDC
from agui_hitl.auth.oidc import attach
from agui_hitl.cli.credentials import AuthOptions, auth_from
from agui_hitl.cli.terminal import Failed
from agui_hitl.core.errors import Error
from agui_hitl.service import Service
from agui_hitl.web import build_router
from agui_hitl.web.guard import is_loopback


@dataclass(frozen=True, kw_only=True)
class ServeOptions(AuthOptions):
    """The flags of `serve`."""

    target: str
    host: str
    port: int
    workers: int
    reload: bool
    store: str | None
    pause: str | None
    cors: Sequence[str]
    lease: float | None
    retention: float | None
    public_url: str | None
    allow_unauthenticated: bool
    log_level: str


def configured_service(options: ServeOptions) -> Service:
    """Load the service, and apply the options to that very object: its module may still use it."""
    service = load_service(options.target)
    settings = service._backend.settings
    try:
        settings.override(
            store=options.store,
            pause=options.pause,
            cors=options.cors or None,
            lease=options.lease,
            retention=options.retention,
            public_url=options.public_url,
            auth=auth_from(options),
        )
        if isinstance(settings.auth, OIDC):
            attach(settings.auth, settings.public_url, settings.cors)  # Or each worker would fail.
        if options.workers > 1 and settings.is_in_memory:
            raise ValueError("Workers cannot share the store memory://. Use a database.")
    except (Error, ValueError, ImportError) as error:
        raise Failed(str(error)) from None
    return service


def build_app(service: Service, any_host: bool = False) -> FastAPI:
    # FastAPI's own pages load scripts from a CDN.
    app = FastAPI(title="agui-hitl", version=version("agui-hitl"), docs_url=None, redoc_url=None)
    app.include_router(build_router(service._backend))
    if service._backend.settings.auth is None and not any_host:
        app.add_middleware(_loopback_only)
    return app


def _loopback_only(app: ASGIApp) -> ASGIApp:
    """A page can point its own name at this machine, and then reads it with no Origin header."""
    detail = "This service has no auth, so it answers only to localhost or a loopback address."

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not is_loopback(Headers(scope=scope).get("host", "")):
            refusal = JSONResponse({"code": "host_not_allowed", "detail": detail}, 403)
            return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def source_folders(target: str) -> list[Path]:
    """The folders from which the target's code is imported, with none inside another."""
    file = getattr(_import(_split(target)[0]), "__file__", None)
    folders = {Path.cwd().resolve(), *([Path(file).resolve().parent] if file else [])}
    return [folder for folder in folders if folders.isdisjoint(folder.parents)]


def _split(target: str) -> tuple[str, str]:
    place, _, name = target.rpartition(":")
    return (target, "") if not place or target.endswith(".py") else (place, name)


def load_service(target: str) -> Service:
    place, name = _split(target)
    members = vars(_import(place))
    servable = [key for key, value in members.items() if isinstance(value, Service | Agent)]
    if not name:
        name = _only([key for key in servable if isinstance(members[key], Service)] or servable)
    if name not in servable:
        if name in members:
            kind = type(members[name]).__name__
            problem = f"{target} is of type {kind}, not a Service or an Agent."
        else:
            problem = f"{place} has nothing named {name!r}." if name else "Name what to serve."
        choices = " or ".join(f"{place}:{key}" for key in servable)
        hint = f"Try {choices}." if choices else f"{place} holds no Service or Agent."
        raise Failed(f"{problem} {hint}")
    found = members[name]
    return found if isinstance(found, Service) else Service(found)


def _only(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""


def _import(place: str) -> ModuleType:
    name, file = place, Path(place).absolute() if place.endswith(".py") else None
    sys.path.insert(0, str(Path.cwd()))
    if file:
        if not file.is_file():
            raise Failed(f"There is no file {place}.")
        name = file.stem
        sys.path.insert(0, str(file.parent))
    if not all(name.split(".")) or "/" in name or (file and "." in name):
        raise Failed(f"{place!r} cannot be imported. Use module:object.")
    try:
        module = importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise Failed(f"There is no module {name} in {Path.cwd()}.") from None
        raise Failed(f"Importing {place} failed.\n{_trace(error)}") from None
    if file and module.__file__ != str(file):
        raise Failed(f"Rename {place}: another module is called {name}.")
    return module


def _trace(error: Exception) -> str:
    """The traceback from where the user's code begins."""
    report = traceback.TracebackException.from_exception(error)
    ours = (__file__, importlib.__file__, "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
