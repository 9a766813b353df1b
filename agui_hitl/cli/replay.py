"""`agui-hitl replay`, which runs a saved history on a new thread."""

import sys

import click

from agui_hitl.cli import cards, options
from agui_hitl.cli.client import RemoteThread, ServiceClient, user_message
from agui_hitl.cli.history.reader import read_repaired
from agui_hitl.cli.terminal import PAUSED, Unreadable, note, print_json
from agui_hitl.cli.transcript import Transcript


@click.command()
@click.argument("file")
@click.option("--say", metavar="TEXT", help="Add this user message.")
@click.option("--agent", metavar="NAME", help="Instead of the one that the service chooses.")
@click.option("--json", "as_json", is_flag=True, help="Print the run's events as JSON Lines.")
@options.url
def replay(
    client: ServiceClient, file: str, say: str | None, agent: str | None, as_json: bool
) -> None:
    """Run a saved history on a new thread.

    FILE is in any form that `check` reads. It is repaired first. No call in it runs, and no
    approval in it counts.
    """
    history, messages = read_repaired(file)
    messages += [user_message(say)] if say else []
    if not messages:
        raise Unreadable(f"{history.source} has no messages to replay.")
    transcript = Transcript()
    if as_json:
        remote = RemoteThread(client, lambda event: print_json(event, None), agent=agent)
    else:
        remote = RemoteThread(client, transcript.event, agent=agent)
        transcript.messages(messages)
    try:
        remote.run(messages, state=history.state or {}, context=history.context)
    finally:
        transcript.end_line()
    thread = remote.thread()
    if not as_json:
        for approval in thread.approvals:
            click.echo()
            cards.print_card(approval)
    if not say and messages[-1]["role"] == "assistant" and len(thread.messages) == len(messages):
        note("The history ends with a reply, so there was nothing to answer. Add --say TEXT.")
    note(f"To {'decide' if thread.approvals else 'go on'}: {remote.command}")
    if thread.approvals:
        sys.exit(PAUSED)
