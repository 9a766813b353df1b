"""`agui-hitl serve`: its options."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from agui_hitl.cli.seconds import SPAN

F = TypeVar("F", bound=Callable[..., Any])


def _option(name: str, **settings: Any) -> Callable[[F], F]:
    variable = "AGUI_HITL_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_default=True, **settings)


@click.command()
@click.argument("target")
@_option("--host", default="127.0.0.1", help="The address to listen on.")
@_option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0: any.")
@_option("--workers", type=click.IntRange(1, 1024), default=1, metavar="N", help="Processes.")
@_option("--reload", is_flag=True, help="Restart when a Python file changes. For development.")
@_option("--store", metavar="URL", help="A PostgreSQL, Redis or SQLite URL.")
@_option("--pause", type=click.Choice(["auto", "confirm_changes", "interrupt"]))
@_option("--cors", multiple=True, metavar="ORIGIN", help="Let in pages from here. Repeatable.")
@_option("--lease", type=SPAN, metavar="SECONDS", help="Until a silent worker is replaced.")
@_option("--retention", type=SPAN, metavar="SECONDS", help="Until an idle thread is removed.")
@_option("--public-url", metavar="URL", help="The address at which people reach the service.")
@_option("--api-keys-file", metavar="FILE", help='JSON: {"KEY": {"id": ..., "roles": [...]}}.')
@_option("--jwks-url", metavar="URL", help="Accept JWTs signed with these keys.")
@_option("--jwt-issuer", help="The issuer that a JWT must name.")
@_option("--jwt-audience", help="The audience that a JWT must name.")
@_option("--jwt-roles-claim", help="The claim that holds the caller's roles.")
@_option("--jwt-id-claim", help="The claim that holds the caller's id, if not sub.")
@_option("--jwt-audience-claim", help="The claim that holds the audience if a JWT has no aud.")
@_option("--jwt-tenant-claim", help="The claim that holds the caller's tenant.")
@_option("--jwt-claim", multiple=True, help="A claim to copy to the caller. Repeatable.")
@_option("--oidc-issuer", metavar="URL", help="Sign people in to the inbox at this provider.")
@_option("--oidc-client-id", help="The service's client id at that provider.")
@_option("--oidc-scope", multiple=True, help="A scope to ask for, if not profile. Repeatable.")
@_option("--oidc-roles-claim", help="The claim that holds a person's roles.")
@_option("--oidc-id-claim", help="The claim that holds a person's id, if not sub.")
@_option("--oidc-tenant-claim", help="The claim that holds a person's tenant.")
@_option("--oidc-claim", multiple=True, help="A claim to copy to the caller. Repeatable.")
@_option("--oidc-only-role", multiple=True, help="Keep only these roles. Repeatable.")
@_option("--oidc-session-lifetime", type=SPAN, metavar="SECONDS", help="Until a sign-in ends.")
@_option("--allow-unauthenticated", is_flag=True, help="Serve any host without auth.")
@_option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
def serve(**options: Any) -> None:
    """Serve a Service or an Agent.

    TARGET is module:object or file.py:object. An option replaces the Service's own setting, and
    can come from a variable: AGUI_HITL_STORE for --store, and so on.

    Secrets are never options. Set AGUI_HITL_API_KEYS (the JSON of --api-keys-file) or
    AGUI_HITL_JWT_SECRET. Single sign-on can be added to either, and reads
    AGUI_HITL_OIDC_CLIENT_SECRET and AGUI_HITL_OIDC_SESSION_SECRET.
    """
    if options["reload"] and options["workers"] > 1:
        raise click.UsageError("--reload runs one worker, so leave out --workers.")
    from agui_hitl.cli import app, server

    server.run(app.ServeOptions(**options))
