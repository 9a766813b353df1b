"""`agui-hitl approvals`, which lists, decides and watches approvals."""

from typing import Any, get_args

import click

from agui_hitl.cli import cards, options
from agui_hitl.cli.client import ServiceClient, follow, segment
from agui_hitl.cli.terminal import age, fitted, note, one_line, print_json, print_table
from agui_hitl.core.jsontext import Json
from agui_hitl.types import ApprovalEvent, ApprovalFilter, ApprovalRecord


@click.group()
def approvals() -> None:
    """List, decide and watch approvals."""


@approvals.command("list")
@click.option(
    "--status",
    type=click.Choice([*get_args(ApprovalFilter), "all"]),
    default="pending",
    show_default=True,
)
@options.of_thread
@options.limit
@options.as_json
@options.url
def list_(
    client: ServiceClient, status: str, thread: str | None, limit: int, as_json: bool
) -> None:
    """List your own requests and those meant for you, newest first."""
    wanted = None if status == "all" else status
    items = client.items("/approvals", ApprovalRecord, status=wanted, threadId=thread)
    found = options.first(items, limit)
    if as_json:
        print_json(found)
    elif found:
        print_approvals(found)
    else:
        note(f"There are no {wanted} approvals." if wanted else "There are no approvals.")


@approvals.command()
@click.argument("id")
@options.as_json
@options.url
def show(client: ServiceClient, id: str, as_json: bool) -> None:
    """Show one in full."""
    _print(client.call("GET", _path(id), ApprovalRecord), as_json)


@approvals.command()
@click.argument("id")
@click.option(
    "--args", metavar="JSON", callback=options.json_object, help="Run with these instead."
)
@click.option("--context", metavar="JSON", callback=options.json_value, help="For the tool only.")
@click.option("--remember", is_flag=True, help="Allow the tool for the rest of the thread.")
@click.option("--reason", help="For the audit trail.")
@options.as_json
@options.url
def approve(client: ServiceClient, id: str, args: Json | None, as_json: bool, **more: Any) -> None:
    """Approve a call. The run goes on at the server."""
    _decide(client, id, {"approved": True, "editedArgs": args, **more}, as_json)


@approvals.command()
@click.argument("id")
@click.option("--reason", help="The model is told.")
@options.as_json
@options.url
def reject(client: ServiceClient, id: str, reason: str | None, as_json: bool) -> None:
    """Reject a call, or decline a question."""
    _decide(client, id, {"approved": False, "reason": reason}, as_json)


@approvals.command()
@click.argument("id")
@click.argument("text")
@options.as_json
@options.url
def answer(client: ServiceClient, id: str, text: str, as_json: bool) -> None:
    """Answer a question."""
    _decide(client, id, {"answer": text}, as_json)


@approvals.command()
@click.argument("id")
@click.argument("status", type=click.Choice(["done", "failed"]))
@click.argument("result")
@options.as_json
@options.url
def resolve(client: ServiceClient, id: str, status: str, result: str, as_json: bool) -> None:
    """Record what really happened to an unknown call."""
    body = {"status": status, "result": result}
    _print(client.call("POST", f"{_path(id)}/outcome", ApprovalRecord, body), as_json)


@approvals.command()
@click.argument("id")
@options.as_json
@options.url
def revoke(client: ServiceClient, id: str, as_json: bool) -> None:
    """End the grant that --remember made, so that the tool asks again."""
    _print(client.call("DELETE", f"{_path(id)}/grant", ApprovalRecord), as_json)


@approvals.command()
@options.of_thread
@click.option("--after", metavar="ID", help="Start after this event, instead of now.")
@options.as_json_lines
@options.url
def watch(client: ServiceClient, thread: str | None, after: str | None, as_json: bool) -> None:
    """Print requests, decisions and outcomes as they happen."""
    for event in follow(client, "/approvals/stream", ApprovalEvent, after, threadId=thread):
        if as_json:
            print_json(event, indent=None)
            continue
        approval = event.approval
        start = (
            f"{one_line(event.at)}  {one_line(approval.id)}  {cards.status_text(approval):<16}  "
        )
        click.echo(start + fitted(cards.summary(approval), len(start)))


def print_approvals(found: list[ApprovalRecord]) -> None:
    print_table(
        ["ID", "STATUS", "AGE", "BY", "CALL"],
        (
            [
                each.id,
                cards.status_text(each),
                age(each.requested_at),
                each.requested_by,
                cards.summary(each),
            ]
            for each in found
        ),
    )


def _decide(client: ServiceClient, id: str, body: Json, as_json: bool) -> None:
    _print(client.call("POST", f"{_path(id)}/decision", ApprovalRecord, body), as_json)


def _print(approval: ApprovalRecord, as_json: bool) -> None:
    if as_json:
        print_json(approval)
    else:
        cards.print_record(approval)


def _path(id: str) -> str:
    return f"/approvals/{segment(id)}"
