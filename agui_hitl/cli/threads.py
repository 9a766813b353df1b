"""`agui-hitl threads`, which lists, inspects, moves and removes threads."""

import json
from pathlib import Path
from typing import get_args

import click

from agui_hitl.cli import options
from agui_hitl.cli.approvals import print_approvals
from agui_hitl.cli.client import ServiceClient, segment
from agui_hitl.cli.history.reader import read_repaired
from agui_hitl.cli.terminal import (
    Unreadable,
    fitted,
    note,
    one_line,
    print_fields,
    print_json,
    print_table,
)
from agui_hitl.cli.transcript import Transcript
from agui_hitl.core.thread import ThreadStatus
from agui_hitl.types import ThreadEvent, ThreadExport, ThreadRecord, ThreadSummary

_new_id = click.option("--as", "new_id", metavar="ID", help="The id of the new thread.")


@click.group()
def threads() -> None:
    """List, inspect, move and remove threads."""


@threads.command("list")
@click.option("--status", type=click.Choice(get_args(ThreadStatus)))
@click.option("--agent", metavar="NAME")
@click.option("--all", "everything", is_flag=True, help="Include the archived ones.")
@options.limit
@options.as_json
@options.url
def list_(
    client: ServiceClient,
    status: str | None,
    agent: str | None,
    everything: bool,
    limit: int,
    as_json: bool,
) -> None:
    """List your threads, newest first."""
    query = {"status": status, "agent": agent, "includeArchived": everything or None}
    found = options.first(client.items("/threads", ThreadSummary, **query), limit)
    if as_json:
        print_json(found)
    elif found:
        rows = ([t.thread_id, t.status, t.agent, t.updated_at, t.name or ""] for t in found)
        print_table(["ID", "STATUS", "AGENT", "UPDATED", "NAME"], rows)
    else:
        note("There are no such threads." if status or agent else "There are no threads.")


@threads.command()
@click.argument("id")
@click.option("--ids", is_flag=True, help="Show each message's id, for fork --at.")
@options.as_json
@options.url
def show(client: ServiceClient, id: str, ids: bool, as_json: bool) -> None:
    """Show a thread's messages and open approvals."""
    thread = client.fetch("GET", _path(id), ThreadRecord)
    if as_json:
        print_json(thread)
        return
    click.secho(one_line(thread.thread_id), bold=True)
    fields = {
        "name": one_line(thread.name) if thread.name else None,
        "status": f"{thread.status}, archived" if thread.archived else thread.status,
        "error": thread.runs[-1].error if thread.runs else None,
        "agent": thread.agent,
        "owner": one_line(thread.owner),
        "updated": thread.updated_at,
        "state": thread.state or None,
    }
    print_fields(fields)
    click.echo()
    transcript = Transcript()
    for message in thread.messages:
        if ids and message["role"] not in ("reasoning", "activity"):
            click.secho(f"# {one_line(message['id'])}", dim=True)
        transcript.messages([message])
    if thread.approvals:
        click.echo()
        print_approvals(thread.approvals)


@threads.command()
@click.argument("id")
@click.option("--run", metavar="ID", help="Only of this run.")
@click.option("--after", metavar="SEQ", help="Start after this sequence number.")
@click.option("--follow", "-f", "live", is_flag=True, help="Go on as new events come.")
@options.as_json_lines
@options.url
def events(
    client: ServiceClient, id: str, run: str | None, after: str | None, live: bool, as_json: bool
) -> None:
    """Print a thread's event log."""
    path = f"{_path(id)}/events"
    if live:
        log = client.follow(path, ThreadEvent, after, runId=run)
    else:
        log = client.items(path, ThreadEvent, cursor=after, runId=run)
    for logged in log:
        if as_json:
            print_json(logged, indent=None)
        else:
            start = f"{logged.seq:>5}  {one_line(logged.event.pop('type')):<20}  "
            click.echo(start + fitted(one_line(logged.event), len(start)))


@threads.command()
@click.argument("id")
@click.option("--output", "-o", type=Path, metavar="FILE", help="Instead of standard output.")
@options.url
def export(client: ServiceClient, id: str, output: Path | None) -> None:
    """Write a thread as JSON, for import, replay or check."""
    exported = client.fetch("GET", f"{_path(id)}/export", ThreadExport)
    if output is None:
        print_json(exported)
        return
    try:
        output.write_text(json.dumps(exported.model_dump(mode="json"), indent=2) + "\n")
    except OSError as error:
        raise Unreadable(f"Cannot write {output}: {error.strerror}.") from None


@threads.command("import")
@click.argument("file")
@_new_id
@options.as_json
@options.url
def import_(client: ServiceClient, file: str, new_id: str | None, as_json: bool) -> None:
    """Store a saved history as a new thread, and print its id. Nothing in it runs.

    FILE is in any form that `check` reads. The thread keeps the id that the file names, if any.
    """
    history, messages = read_repaired(file)
    body = {
        "threadId": history.thread_id if new_id is None else new_id,
        "agent": history.agent,
        **history.labels,
        "messages": messages,
        "state": history.state,
    }
    _print_new(client.fetch("POST", "/threads/import", ThreadRecord, body), as_json)


@threads.command()
@click.argument("id")
@click.option("--at", metavar="MESSAGE", help="The id of the last message to keep.")
@_new_id
@options.as_json
@options.url
def fork(client: ServiceClient, id: str, at: str | None, new_id: str | None, as_json: bool) -> None:
    """Copy a thread, and print the copy's id. No approval comes along."""
    body = {"at": at, "threadId": new_id}
    _print_new(client.fetch("POST", f"{_path(id)}/fork", ThreadRecord, body), as_json)


@threads.command()
@click.argument("id")
@click.argument("name")
@options.url
def rename(client: ServiceClient, id: str, name: str) -> None:
    """Name a thread. An empty name brings back the first words of its first message."""
    client.fetch("PATCH", _path(id), ThreadSummary, {"name": name})
    note("Renamed.")


@threads.command()
@click.argument("id")
@options.url
def archive(client: ServiceClient, id: str) -> None:
    """Take a thread out of lists. Its runs and approvals go on."""
    client.fetch("PATCH", _path(id), ThreadSummary, {"archived": True})
    note("Archived.")


@threads.command()
@click.argument("id")
@options.url
def unarchive(client: ServiceClient, id: str) -> None:
    """Bring an archived thread back into lists."""
    client.fetch("PATCH", _path(id), ThreadSummary, {"archived": False})
    note("Unarchived.")


@threads.command()
@click.argument("id")
@options.yes
@options.url
def clear(client: ServiceClient, id: str, yes: bool) -> None:
    """Remove a thread's messages, state and open approvals, and keep its id."""
    options.confirm(f"Clear thread {one_line(id)}?", yes)
    client.fetch("POST", f"{_path(id)}/clear", ThreadRecord)
    note("Cleared.")


@threads.command()
@click.argument("id")
@options.yes
@options.url
def delete(client: ServiceClient, id: str, yes: bool) -> None:
    """Remove a thread and its open approvals. The audit trail stays."""
    options.confirm(f"Delete thread {one_line(id)}?", yes)
    client.fetch("DELETE", _path(id), dict)
    note("Deleted.")


def _print_new(thread: ThreadRecord, as_json: bool) -> None:
    if as_json:
        print_json(thread)
    else:
        click.echo(one_line(thread.thread_id))


def _path(id: str) -> str:
    return f"/threads/{segment(id)}"
