"""`agui-hitl audit`, which prints the audit trail."""

import sys
from collections.abc import Iterable
from itertools import chain

import click

from agui_hitl.cli import options
from agui_hitl.cli.client import ServiceClient
from agui_hitl.cli.terminal import note, one_line, print_json, print_table, sanitize
from agui_hitl.operations import spreadsheet
from agui_hitl.types import AuditEntry


@click.command()
@options.of_thread
@click.option("--since", metavar="TIME", help="Only from this date or time on. The default is UTC.")
@click.option("--until", metavar="TIME", help="Only before this date or time.")
@click.option("--tool", "--tool-name", metavar="NAME", help="Only about this tool.")
@click.option("--actor", metavar="ID", help="Only what this person did.")
@click.option("--type", "kind", metavar="TYPE", help="Only this type, such as approval_decision.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "jsonl", "csv"]),
    help="What to print. csv opens in a spreadsheet.  [default: table]",
)
@options.as_json_lines
@options.url
def audit(
    client: ServiceClient,
    thread: str | None,
    tool: str | None,
    kind: str | None,
    form: str | None,
    as_json: bool,
    **filters: str | None,
) -> None:
    """Show the audit trail, oldest first. With --json or --format, export it."""
    if as_json and form not in (None, "jsonl"):
        raise click.UsageError(f"--json cannot be combined with --format {form}.")
    entries = client.items(
        "/audit", AuditEntry, threadId=thread, toolName=tool, type=kind, **filters
    )
    if form == "csv":
        _print_csv(entries)
    elif as_json or form == "jsonl":
        for entry in entries:
            print_json(entry, indent=None)
    elif rows := [_row(entry) for entry in entries]:
        print_table(["AT", "EVENT", "BY", "TOOL", "CALL", "DETAIL"], rows)
    elif any([thread, tool, kind, *filters.values()]):
        note("The audit trail has no such entry.")
    else:
        note("The audit trail is empty.")


def _print_csv(entries: Iterable[AuditEntry]) -> None:
    rows = map(spreadsheet.row, entries)
    first = next(rows, "")  # A refused filter must not leave a file that looks empty.
    for line in chain([spreadsheet.header(), first], rows):
        if sys.stdout.isatty():
            click.echo(sanitize(line.removeprefix("\ufeff")), nl=False)
        else:
            # As bytes, so that neither the locale nor the platform's line ends change the file.
            click.echo(line.encode(), nl=False)


def _row(entry: AuditEntry) -> list[object]:
    given = {name: value for name, value in entry.detail.items() if value is not None}
    detail = " ".join(f"{name}={one_line(value)}" for name, value in given.items())
    actor = "(service)" if given.get("byService") else entry.actor
    return [entry.at, entry.type, actor, entry.tool_name, entry.tool_call_id, detail or None]
