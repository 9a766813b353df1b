"""`agui-hitl proxy`: its options."""

from pathlib import Path
from typing import Any

import click

from agui_hitl.cli.seconds import SPAN
from agui_hitl.cli.terminal import Failed

_PATTERNS: dict[str, Any] = {"multiple": True, "metavar": "PATTERN"}


@click.command(context_settings={"show_default": True})
@click.argument("servers", type=Path, required=False)
@click.option("--http", is_flag=True, help="Serve MCP at /mcp, and not on standard input.")
@click.option("--allow", **_PATTERNS, help="Run these tools without asking. Repeatable.")
@click.option("--ask", **_PATTERNS, help="Ask for these, even if they are allowed. Repeatable.")
@click.option("--deny", **_PATTERNS, help="Hide these, and never run them. Repeatable.")
@click.option("--rules", type=Path, metavar="FILE", help='JSON: {"allow": [...], "deny": [...]}.')
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="By default 8765. 0: any.")
@click.option("--public-url", metavar="URL", help="The address at which people reach the proxy.")
@click.option("--store", envvar="AGUI_HITL_STORE", metavar="URL", help="If not a SQLite file.")
@click.option("--hold", type=SPAN, default=3, metavar="SECONDS", help="Until a pending answer.")
@click.option("--timeout", type=SPAN, default=300, metavar="SECONDS", help="For one tool call.")
@click.option(
    "--retention",
    type=SPAN,
    default=30 * 86_400,
    metavar="SECONDS",
    help="For a call's record.",
)
@click.option("--api-keys-file", envvar="AGUI_HITL_API_KEYS_FILE", metavar="FILE", help="As serve.")
@click.option("--new-key", is_flag=True, help="Print a new key for the inbox, and exit.")
@click.option("--log-level", type=click.Choice(["debug", "info", "warning"]), default="warning")
def proxy(servers: Path | None, new_key: bool, **options: Any) -> None:
    """Put the gate and the inbox in front of MCP servers.

    SERVERS is a JSON file with "mcpServers", as MCP clients have. Each tool asks for approval,
    unless a rule says otherwise. A PATTERN is a tool's name or a shell pattern, such as read_*, or
    the same for one server, such as files/read_*.
    """
    from agui_hitl.cli.proxy import keys

    if new_key:
        click.echo(keys.ApproverKey(keys.private_folder()).renew())
        return
    if servers is None:
        raise click.UsageError("Name the file that lists the MCP servers.")
    try:
        from agui_hitl.cli.proxy import running
    except ImportError as error:
        raise Failed(str(error)) from None
    running.run(running.ProxyOptions(servers=servers, **options))
