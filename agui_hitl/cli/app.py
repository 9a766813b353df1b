"""The application that each worker of `serve` builds, from the Service that the user names."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from agui_hitl.agent import Agent
from agui_hitl.auth import JWT, OIDC, ApiKeys
from agui_hitl.auth.oidc import attach
from agui_hitl.cli.terminal import Failed
from agui_hitl.core.errors import Error
from agui_hitl.core.values import Caller
from agui_hitl.service import Service
from agui_hitl.web import build_router
from agui_hitl.web.guard import is_loopback


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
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
    api_keys_file: str | None
    jwks_url: str | None
    jwt_issuer: str | None
    jwt_audience: str | None
    jwt_roles_claim: str | None
    jwt_id_claim: str | None
    jwt_audience_claim: str | None
    jwt_tenant_claim: str | None
    jwt_claim: Sequence[str]
    oidc_issuer: str | None
    oidc_client_id: str | None
    oidc_scope: Sequence[str]
    oidc_roles_claim: str | None
    oidc_id_claim: str | None
    oidc_tenant_claim: str | None
    oidc_claim: Sequence[str]
    oidc_only_role: Sequence[str]
    oidc_session_lifetime: float | None
    allow_unauthenticated: bool
    log_level: str


class _KeyHolder(msgspec.Struct, forbid_unknown_fields=True):
    """The caller that an API key stands for."""

    id: str
    roles: tuple[str, ...] = ()
    tenant: str | None = None
    claims: dict[str, Any] = {}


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
            auth=_with_single_sign_on(options, _auth(options)),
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


def _with_single_sign_on(
    options: ServeOptions, also: Callable[..., Any] | None
) -> Callable[..., Any] | None:
    chosen: dict[str, Any] = {
        "scopes": options.oidc_scope,
        "roles_claim": options.oidc_roles_claim,
        "id_claim": options.oidc_id_claim,
        "tenant_claim": options.oidc_tenant_claim,
        "claims": options.oidc_claim,
        "only_roles": options.oidc_only_role,
        "session_lifetime": options.oidc_session_lifetime,
    }
    given = {name: value for name, value in chosen.items() if value}
    if not (options.oidc_issuer or options.oidc_client_id or given):
        return also
    if not (options.oidc_issuer and options.oidc_client_id):
        raise ValueError("Single sign-on needs --oidc-issuer and --oidc-client-id.")
    if not (session_secret := os.environ.get("AGUI_HITL_OIDC_SESSION_SECRET")):
        raise ValueError("Single sign-on needs AGUI_HITL_OIDC_SESSION_SECRET: 32 random bytes.")
    return OIDC(
        issuer=options.oidc_issuer,
        client_id=options.oidc_client_id,
        client_secret=os.environ.get("AGUI_HITL_OIDC_CLIENT_SECRET"),
        session_secret=session_secret,
        also=also,
        **given,
    )


def _auth(options: ServeOptions) -> Callable[..., Any] | None:
    keys, secret = os.environ.get("AGUI_HITL_API_KEYS"), os.environ.get("AGUI_HITL_JWT_SECRET")
    sources = {
        "AGUI_HITL_API_KEYS": keys,
        "--api-keys-file": options.api_keys_file,
        "AGUI_HITL_JWT_SECRET": secret,
        "--jwks-url": options.jwks_url,
    }
    given = [name for name, value in sources.items() if value]
    if len(given) > 1:
        raise ValueError(f"Choose one kind of auth, not {' and '.join(given)}.")
    if secret or options.jwks_url:
        if not (options.jwt_issuer and options.jwt_audience):
            raise ValueError("JWT auth needs --jwt-issuer and --jwt-audience.")
        return JWT(
            secret=secret or None,
            jwks_url=options.jwks_url,
            issuer=options.jwt_issuer,
            audience=options.jwt_audience,
            roles_claim=options.jwt_roles_claim or "roles",
            id_claim=options.jwt_id_claim or "sub",
            audience_claim=options.jwt_audience_claim or "aud",
            tenant_claim=options.jwt_tenant_claim,
            claims=options.jwt_claim,
        )
    claims = (options.jwt_roles_claim, options.jwt_id_claim, options.jwt_audience_claim)
    copied = (options.jwt_tenant_claim, *options.jwt_claim)
    if options.jwt_issuer or options.jwt_audience or any(claims + copied):
        raise ValueError("The --jwt options need AGUI_HITL_JWT_SECRET or --jwks-url.")
    if keys:
        return _api_keys(keys.encode(errors="replace"), given[0])
    if path := options.api_keys_file:
        try:
            return _api_keys(Path(path).read_bytes(), path)
        except OSError as error:
            raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    return None


def _api_keys(data: bytes, source: str) -> Callable[..., Any]:
    try:
        # Unlike Pydantic, msgspec leaves a mapping's keys out of its errors.
        holders = msgspec.json.decode(data, type=dict[str, _KeyHolder])
    except msgspec.DecodeError as error:
        shape = '{"KEY": {"id": "...", "roles": ["..."]}}'
        raise ValueError(f"{source} must hold {shape}. {error}") from None
    return ApiKeys({key: Caller(**msgspec.structs.asdict(each)) for key, each in holders.items()})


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
