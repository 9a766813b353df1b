"""`agui-hitl approvals`, which lists, decides and watches approvals."""

import shlex
from typing import Any, get_args

import click
from click.core import ParameterSource

from agui_hitl.cli import cards, options, signatures
from agui_hitl.cli.client import PAGE_SIZE, Outdated, ServiceClient
from agui_hitl.cli.terminal import Failed, age, fitted, note, one_line, print_json, print_table
from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json
from agui_hitl.types import ApprovalEvent, ApprovalFilter, ApprovalRecord, ApprovalSort

_FLAGS = {"--remember": "remember", "--json": "as_json"}
_HAPPENINGS = {
    "approval_reminder": "Reminder.",
    "approval_escalated": "Escalated.",
    "approval_reassigned": "Reassigned.",
}


@click.group()
def approvals() -> None:
    """List, decide and watch approvals."""


@approvals.command("list")
@click.option(
    "--status",
    type=click.Choice([*get_args(ApprovalFilter), "all"]),
    help="granted: the live grants.  [default: pending, or decided with --sort decidedAt]",
)
@click.option("--search", "q", metavar="WORDS", help="Only with all of these, in any letter case.")
@click.option("--tool", "tool_name", metavar="NAME", help="Only of this tool.")
@click.option("--agent", metavar="NAME", help="Only of this agent.")
@click.option("--requested-by", metavar="ID", help="Only what this user asked for.")
@click.option("--mine", "can_decide", is_flag=True, help="Only those that wait for your yes.")
@options.of_thread
@click.option(
    "--sort",
    type=click.Choice(get_args(ApprovalSort)),
    default="requestedAt",
    show_default=True,
    help="The newest comes first, or the soonest to expire.",
)
@options.limit
@options.as_json
@options.url
def list_(
    client: ServiceClient,
    status: str | None,
    thread: str | None,
    sort: ApprovalSort,
    limit: int,
    as_json: bool,
    **filters: Any,
) -> None:
    """List your own requests and those meant for you."""
    status = status or ("decided" if sort == "decidedAt" else "pending")
    wanted = None if status == "all" else status
    found = _first(client, limit, status=wanted, thread_id=thread, sort=sort, **filters)
    if as_json:
        print_json(found)
    elif found:
        print_approvals(found, with_expiry=sort == "expiresAt")
    else:
        kind = f"{wanted} approvals" if wanted else "approvals"
        note(f"No {kind} match." if any(filters.values()) else f"There are no {kind}.")


@approvals.command()
@options.approval_id
@options.as_json
@options.url
def show(client: ServiceClient, id: str, as_json: bool) -> None:
    """Show one in full."""
    _print(client.approvals.get(id), as_json)


@approvals.command()
@options.approval_id
@click.option(
    "--args", metavar="JSON", callback=options.json_object, help="Run with these instead."
)
@click.option("--context", metavar="JSON", callback=options.json_value, help="For the tool only.")
@click.option("--remember", is_flag=True, help="Allow the tool for the rest of the thread.")
@click.option("--reason", help="For the audit trail.")
@click.option(
    "--revision",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help="The revision that you have read. A call that was edited needs it.",
)
@options.as_json
@options.url
def approve(
    client: ServiceClient,
    id: str,
    args: Json | None,
    revision: int | None,
    as_json: bool,
    **more: Any,
) -> None:
    """Approve a call. Once all its approvers have, the run goes on at the server."""
    approval = client.approvals.get(id)
    if approval.status == "pending":
        revision = revision or 0
        if revision != approval.revision:
            raise _unseen_arguments(approval)
    # A service of the first release has no revisions, and would refuse the field.
    if "revision" not in approval.model_fields_set:
        revision = None
    try:
        _decide(client, id, as_json, approved=True, edited_args=args, revision=revision, **more)
    except Outdated:
        raise _unseen_arguments(client.approvals.get(id)) from None


@approvals.command()
@options.approval_id
@click.option("--reason", help="The model is told.")
@options.as_json
@options.url
def reject(client: ServiceClient, id: str, reason: str | None, as_json: bool) -> None:
    """Reject a call, or decline a question."""
    _decide(client, id, as_json, approved=False, reason=reason)


@approvals.command()
@options.approval_id
@click.argument("text")
@options.as_json
@options.url
def answer(client: ServiceClient, id: str, text: str, as_json: bool) -> None:
    """Answer a question."""
    _decide(client, id, as_json, answer=text)


@approvals.command()
@options.approval_id
@click.option("--role", "roles", multiple=True, metavar="NAME", help="May decide. Repeatable.")
@click.option("--user", "users", multiple=True, metavar="ID", help="May decide. Repeatable.")
@click.option(
    "--rule", type=click.IntRange(0, 10**9), metavar="N", help="Which rule, if show lists several."
)
@click.option("--reason", help="For the audit trail.")
@options.as_json
@options.url
def reassign(client: ServiceClient, id: str, as_json: bool, **body: Any) -> None:
    """Replace a waiting call's approvers, as an operator."""
    if not (body["roles"] or body["users"]):
        raise click.UsageError("Name the new approvers with --role or --user.")
    _print(client.approvals.reassign(id, **body), as_json)


@approvals.command()
@options.approval_id
@click.option("--reason", help="The model is told.")
@options.as_json
@options.url
def cancel(client: ServiceClient, id: str, as_json: bool, **body: Any) -> None:
    """Take back a waiting call, as its requester or an operator."""
    _print(client.approvals.cancel(id, **body), as_json)


@approvals.command()
@options.approval_id
@click.argument("status", type=click.Choice(["done", "failed"]))
@click.argument("result")
@options.as_json
@options.url
def resolve(client: ServiceClient, id: str, as_json: bool, **outcome: Any) -> None:
    """Record what really happened to an unknown call."""
    _print(client.approvals.resolve(id, **outcome), as_json)


@approvals.command()
@options.approval_id
@options.as_json
@options.url
def revoke(client: ServiceClient, id: str, as_json: bool) -> None:
    """End the grant that --remember made, so that the tool asks again."""
    _print(client.approvals.revoke(id), as_json)


@approvals.command()
@options.of_thread
@click.option("--after", metavar="ID", help="Start after this event, instead of now.")
@options.as_json_lines
@options.url
def watch(client: ServiceClient, thread: str | None, after: str | None, as_json: bool) -> None:
    """Print requests, signatures, decisions and outcomes as they happen."""
    for event in client.approvals.watch(thread_id=thread, after=after):
        if as_json:
            print_json(event, indent=None)
            continue
        approval = event.approval
        start = (
            f"{one_line(event.at)}  {one_line(approval.id)}  {cards.status_text(approval):<16}  "
        )
        click.echo(start + fitted(cards.summary(approval), len(start)))
        if news := _news(event):
            click.echo(f"  {news}")


def _first(client: ServiceClient, limit: int, **query: Any) -> list[ApprovalRecord]:
    """Fetch the first `limit` approvals, or all if it is 0, and tell the user if there are more."""
    page = counted = client.approvals.list(limit=PAGE_SIZE, **query)
    found = list(page.items)
    while page.next is not None and not 0 < limit < len(found):
        page = client.approvals.list(limit=PAGE_SIZE, cursor=page.next, **query)
        found += page.items
    if 0 < limit < len(found):
        total = f"{'' if counted.total_is_exact else 'at least '}{max(counted.total, len(found))}"
        note(f"Showing {limit} of {total}. --limit 0 lists all.")
    return found[: limit or None]


def print_approvals(found: list[ApprovalRecord], with_expiry: bool = False) -> None:
    has_quorum = any(map(signatures.tally, found))

    def row(approval: ApprovalRecord) -> list[object]:
        missing = signatures.awaited(approval) if approval.status == "pending" else None
        return [
            approval.id,
            cards.status_text(approval),
            age(approval.requested_at),
            *([approval.expires_at] if with_expiry else []),
            approval.requested_by,
            *([signatures.signers(approval), missing] if has_quorum else []),
            cards.summary(approval),
        ]

    people = ["SIGNED", "MISSING"] if has_quorum else []
    expiry = ["EXPIRES"] if with_expiry else []
    print_table(["ID", "STATUS", "AGE", *expiry, "BY", *people, "CALL"], map(row, found))


def _news(event: ApprovalEvent) -> str | None:
    """Say who has signed and who is missing, unless it is a plain request for one yes."""
    approval = event.approval
    signers = signatures.signers(approval)
    signed = [f"Signed by {signers}."] if signers else []
    if event.type == "approval_revoked":
        return "Its grant was revoked."
    if approval.status != "pending":
        return signed[0] if signed and event.type == "approval_decision" else None
    happened = _HAPPENINGS.get(event.type)
    if event.type == "approval_required" and approval.edited_by:
        happened = f"Edited by {one_line(approval.edited_by)} (revision {approval.revision})."
    if not (happened or approval.rules):
        return None
    waits = f"Waits for {signatures.awaited(approval)}."
    return " ".join(filter(None, [happened, *signed, waits]))


def _unseen_arguments(approval: ApprovalRecord) -> Failed:
    """Refuse a yes to arguments that the person may not know, and say how to give it anew."""
    context = click.get_current_context()
    given, words = context.params, cards.approve_command(approval)
    for name in ("args", "context"):
        if given[name] is not None:
            words += [f"--{name}", jsontext.dumps(given[name])]
    if given["reason"] is not None:
        words += ["--reason", given["reason"]]
    words += [flag for flag, name in _FLAGS.items() if given[name]]
    if context.get_parameter_source("client") is ParameterSource.COMMANDLINE:
        words += ["--url", given["client"].url]
    cause = "This call has not been edited, so it has no such revision."
    if approval.edited_by:
        cause = f"{one_line(approval.edited_by)} has edited this call."
    aim = "approve these" if given["args"] is None else "replace these with yours"
    return Failed(
        f"Nothing was approved. {cause} Its arguments are now:\n  {one_line(approval.args)}\n"
        f"To {aim}, run:\n  {one_line(shlex.join(words))}"
    )


def _decide(client: ServiceClient, id: str, as_json: bool, **answer: Any) -> None:
    approval = client.approvals.decide(id, **answer)
    _print(approval, as_json)
    if approval.status == "pending":
        note(f"The call has not run. It still waits for {signatures.awaited(approval)}.")


def _print(approval: ApprovalRecord, as_json: bool) -> None:
    if as_json:
        print_json(approval)
    else:
        cards.print_record(approval)
