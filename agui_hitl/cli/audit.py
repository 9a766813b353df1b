"""`agui-hitl audit`, which prints the audit trail."""

import click

from agui_hitl.cli import options
from agui_hitl.cli.client import ServiceClient
from agui_hitl.cli.terminal import note, one_line, print_json, print_table
from agui_hitl.types import AuditEntry


@click.command()
@options.of_thread
@options.as_json_lines
@options.url
def audit(client: ServiceClient, thread: str | None, as_json: bool) -> None:
    """Show the audit trail, oldest first. With --json, export it."""
    entries = client.items("/audit", AuditEntry, threadId=thread)
    if as_json:
        for entry in entries:
            print_json(entry, indent=None)
    elif rows := [_row(entry) for entry in entries]:
        print_table(["AT", "EVENT", "BY", "TOOL", "CALL", "DETAIL"], rows)
    else:
        note("The audit trail is empty.")


def _row(entry: AuditEntry) -> list[object]:
    given = {name: value for name, value in entry.detail.items() if value is not None}
    detail = " ".join(f"{name}={one_line(value)}" for name, value in given.items())
    actor = "(service)" if given.get("byService") else entry.actor
    return [entry.at, entry.type, actor, entry.tool_name, entry.tool_call_id, detail or None]
