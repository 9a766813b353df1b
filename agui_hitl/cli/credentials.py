"""Making a service's `auth` of the command line's options and the environment's secrets."""

import codecs
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from agui_hitl.auth import JWT, OIDC, ApiKeys
from agui_hitl.core.values import Caller

_KEYS_FOR_A_PATH = "--api-keys-file takes a file's path. JSON itself goes in AGUI_HITL_API_KEYS."


@dataclass(frozen=True, kw_only=True)
class AuthOptions:
    """The flags of `serve` that say who may call."""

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


class _KeyHolder(msgspec.Struct, forbid_unknown_fields=True):
    """The caller that an API key stands for."""

    id: str
    roles: tuple[str, ...] = ()
    tenant: str | None = None
    claims: dict[str, Any] = {}


def auth_from(options: AuthOptions) -> Callable[..., Any] | None:
    _refuse_empty(options)
    return _with_single_sign_on(options, _auth(options))


def _refuse_empty(options: AuthOptions) -> None:
    """A shell's unset variable must not turn off the tenants, or the sign-in itself."""
    for name, value in vars(options).items():
        if name.startswith("oidc_") and value == "":
            raise ValueError(f"--{name.replace('_', '-')} is empty. Give a value, or leave it out.")
        # Click takes an empty variable for none.
        variable = f"AGUI_HITL_{name.upper()}"
        if name.endswith("_tenant_claim") and value is None and os.environ.get(variable) == "":
            raise ValueError(f"{variable} is empty. Give it a value, or unset it.")


def _with_single_sign_on(
    options: AuthOptions, also: Callable[..., Any] | None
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


def _auth(options: AuthOptions) -> Callable[..., Any] | None:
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
    return api_keys_from(options.api_keys_file)


def api_keys_from(path: str | None) -> Callable[..., Any] | None:
    """Read the keys in a file, or else those in the environment, if there are any."""
    if path:
        try:
            return _api_keys(Path(path).read_bytes(), path)
        except OSError as error:
            if path.lstrip("' \n").startswith("{"):
                raise ValueError(_KEYS_FOR_A_PATH) from None
            raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    keys = os.environ.get("AGUI_HITL_API_KEYS")
    return _api_keys(keys.encode(errors="replace"), "AGUI_HITL_API_KEYS") if keys else None


def _api_keys(data: bytes, source: str) -> Callable[..., Any]:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        # Unlike Pydantic, msgspec leaves a mapping's keys out of its errors.
        holders = msgspec.json.decode(data, type=dict[str, _KeyHolder])
    except (ValueError, RecursionError) as error:
        shape = '{"KEY": {"id": "...", "roles": ["..."]}}'
        raise ValueError(f"{source} must hold {shape}. {_without_keys(error)}") from None
    return ApiKeys({key: Caller(**msgspec.structs.asdict(each)) for key, each in holders.items()})


def _without_keys(error: Exception) -> str:
    """In a file with one level too many, the field that an error calls unknown is a key."""
    if "unknown field" not in str(error):
        return str(error)
    fields = ", ".join(_KeyHolder.__struct_fields__)
    return f"It has one level too many, or a caller has a field other than {fields}."
