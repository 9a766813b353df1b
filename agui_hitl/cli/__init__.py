"""The `agui-hitl` command."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from agui_hitl.cli.terminal import INTERRUPTED

_VERBS = {
    "demo": "See a pause, an approval and a replay. Needs no key.",
    "serve": "Serve a Service or an Agent.",
    "proxy": "Put the gate and the inbox in front of MCP servers.",
    "chat": "Talk to a service, and approve its calls.",
    "approvals": "List, decide and watch approvals.",
    "calls": "Call a tool under a key, without a chat.",
    "audit": "Show or export the audit trail.",
    "erase": "Erase a person from the threads and the audit trail.",
    "threads": "List, inspect, move and remove threads.",
    "replay": "Run a saved history on a new thread.",
    "check": "Say why a provider would refuse a history, and repair it.",
    "migrate": "Move all data from one store to another.",
}


class _Verbs(click.Group):
    """Each verb is the command of that name in the module of that name, imported when used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_VERBS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in _VERBS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_VERBS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            click.echo(err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agui-hitl", prog_name="agui-hitl")
def main() -> None:
    """Human approval in front of an agent's tools, as an AG-UI endpoint."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
