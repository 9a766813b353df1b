"""`agui-hitl chat`, which talks to a service and asks for approvals at the terminal."""

import shlex
import sys
import time
from contextlib import suppress

import click

from agui_hitl.agui import dialects
from agui_hitl.cli import cards, options, signatures
from agui_hitl.cli.client import RemoteThread, ServiceClient, user_message
from agui_hitl.cli.terminal import PAUSED, Failed, note, one_line
from agui_hitl.cli.transcript import Transcript
from agui_hitl.operations.schemas import Identity
from agui_hitl.types import ApprovalRecord

_POLL_SECONDS = 1.0
_RESULT_CHARS = 2_000


@click.command()
@click.argument("url", envvar="AGUI_HITL_URL", default=options.DEFAULT_URL)
@click.option("--thread", metavar="ID", help="Pick up this thread, and any approval it waits for.")
@click.option("--agent", metavar="NAME", help="Instead of the one that the service chooses.")
def chat(url: str, thread: str | None, agent: str | None) -> None:
    """Talk to a service, and approve its calls.

    Ctrl-C stops a reply. Ctrl-D leaves, and an open approval keeps waiting. A token is read from
    AGUI_HITL_TOKEN.
    """
    client = ServiceClient.from_environment(url)
    client.fetch("GET", "/me", Identity)
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Gives `input` line editing and a history.
    _Chat(client, thread, agent).talk()


class _Chat:
    """An interactive chat on one thread."""

    def __init__(self, client: ServiceClient, thread_id: str | None, agent: str | None) -> None:
        self._client = client
        self._transcript = Transcript(_RESULT_CHARS)
        self._remote = RemoteThread(client, self._transcript.event, thread_id, agent)
        self._is_resumed = thread_id is not None
        self._is_paused = False
        self._answered: str | None = None
        """The id of the card that the user answered last."""
        self._in_background: set[str] = set()
        """The approvals in the background that have been shown, and were still open."""

    def talk(self) -> None:
        """Read and send messages until the input ends."""
        if self._is_resumed:
            # Check that the thread exists, so that a mistyped id does not start a new one.
            self._remote.thread()
        note(f"Connected to {self._client.url}. Ctrl-D leaves.")
        try:
            if self._is_resumed:
                self._exchange(None)
            while True:
                if (text := cards.read_line("> ")) or self._in_background:
                    self._exchange(text or None)
        except EOFError:
            click.echo()
        finally:
            if self._remote.messages:
                note(f"To go on: {self._remote.command}")
        if self._is_paused:
            sys.exit(PAUSED)

    def _exchange(self, text: str | None) -> None:
        """Send one message and handle every pause that follows. None only catches up."""
        remote = self._remote
        try:
            if text is None:
                remote.run([])
            else:
                message = user_message(text)
                self._transcript.skip(message["id"])
                remote.run([*remote.messages, message])
            self._follow_to_end()
        except KeyboardInterrupt:
            if self._is_paused or not sys.stdin.isatty():
                raise
            self._transcript.end_line()
            note("Stopped.")
        except Failed as error:
            self._transcript.end_line()
            if not sys.stdin.isatty():
                raise
            click.secho(f"Error: {error.format_message()}", err=True, fg="red")
        self._is_paused = False

    def _follow_to_end(self) -> None:
        """Answer approvals and follow runs until the thread is idle.

        The thread is read again each time, since another approver may decide at any moment.
        """
        while True:
            thread = self._remote.thread()
            self._transcript.messages(thread.messages)
            if paused_on := [each for each in thread.approvals if not each.background]:
                self._answer_next(paused_on)
            elif thread.status == "running":
                self._remote.run([])
            else:
                return self._show_background(thread.approvals)

    def _show_background(self, waiting: list[ApprovalRecord]) -> None:
        for approval in waiting:
            if approval.id not in self._in_background:
                click.echo()
                cards.print_card(approval)
                note(_standing(approval))
                note("The chat goes on. An empty line looks for news.")
        self._in_background = {approval.id for approval in waiting}

    def _answer_next(self, waiting: list[ApprovalRecord]) -> None:
        """Answer one waiting approval, or wait for someone who may, and then resume the run.

        Each answer is sent at once, so that none is lost if the user leaves at a later card.
        """
        self._is_paused = True
        click.echo()
        resume = []
        if mine := next((approval for approval in waiting if approval.can_decide), None):
            self._answered = card_id = dialects.interrupt_id(mine)
            resume = [{"interruptId": card_id, "status": "resolved", "payload": cards.ask(mine)}]
        else:
            self._wait_for(waiting[0], waiting[1:])
        self._is_paused = False
        click.echo()
        self._remote.run(self._remote.messages if resume else [], resume=resume)

    def _wait_for(self, approval: ApprovalRecord, others: list[ApprovalRecord]) -> None:
        """Report on an approval until it is decided, or until the user has a say in any."""
        # Whoever has just signed has the card on the screen already.
        if dialects.interrupt_id(approval) != self._answered or not approval.has_voted:
            cards.print_card(approval)
        told = None
        while approval.status == "pending":
            if (standing := _standing(approval)) != told:
                note(told := standing)
            time.sleep(_POLL_SECONDS)
            revision, approval = approval.revision, self._fetch(approval)
            # An edit clears the user's yes, and a reassignment may name them.
            if approval.can_decide or any(self._fetch(other).can_decide for other in others):
                return
            if approval.status == "pending" and approval.revision != revision:
                cards.print_card(approval)
        signers = signatures.signers(approval) if approval.status == "approved" else None
        by = signers or approval.decided_by
        note(f"{approval.status.capitalize()}{f' by {one_line(by)}' if by else ''}.")

    def _fetch(self, approval: ApprovalRecord) -> ApprovalRecord:
        return self._client.approvals.get(approval.id)


def _standing(approval: ApprovalRecord) -> str:
    signers = signatures.signers(approval)
    signed = f"Signed by {signers}. " if signers else ""
    answer = ["agui-hitl", "approvals", "answer", approval.id, "TEXT"]
    command = shlex.join(answer if approval.kind == "question" else cards.approve_command(approval))
    return f"{signed}Waiting for {signatures.awaited(approval)}: {command}"
