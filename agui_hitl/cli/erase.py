"""`agui-hitl erase`, which erases a person."""

import click

from agui_hitl.cli import options
from agui_hitl.cli.client import ServiceClient
from agui_hitl.cli.terminal import note, one_line, print_json
from agui_hitl.types import Erasure


@click.command()
@click.argument("user_id")
@options.yes
@options.as_json
@options.url
def erase(client: ServiceClient, user_id: str, yes: bool, as_json: bool) -> None:
    """Erase a person of your tenant: their threads, their id and the content of their calls.

    That a call was approved, and when, stays. Only an operator may do this.
    """
    options.confirm(f"Erase {one_line(user_id)}? This cannot be undone.", yes)
    client.wait_without_limit()
    done = client.fetch("POST", "/erasures", Erasure, {"userId": user_id})
    if as_json:
        print_json(done)
    elif done.threads or done.audit_entries:
        note(f"Erased. Threads removed: {done.threads}. Entries rewritten: {done.audit_entries}.")
    else:
        note("Nothing of this person was found. Check the id, and your token's tenant.")
