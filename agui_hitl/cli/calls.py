"""`agui-hitl calls`, which makes, shows and withdraws keyed calls."""

import sys

import click

from agui_hitl.cli import options, seconds
from agui_hitl.cli.client import ServiceClient
from agui_hitl.cli.terminal import FAILED, PAUSED, one_line, print_fields, print_json
from agui_hitl.core.jsontext import Json
from agui_hitl.types import KeyedCall

_wait = click.option(
    "--wait",
    type=seconds.WAIT,
    metavar="SECONDS",
    default=0,
    help="Wait this long for the call to end.",
)


@click.group()
def calls() -> None:
    """Call a tool under a key, without a chat.

    make and show exit with 0 if the call is done, with 4 while it is open, and otherwise with 1.
    """


@calls.command()
@click.argument("key")
@click.argument("tool")
@click.option("--args", metavar="JSON", callback=options.json_object, help="The tool's arguments.")
@_wait
@click.option("--note", help="For the approvers to read.")
@click.option("--agent", metavar="NAME", help="The agent that has the tool, if not the first.")
@options.as_json
@options.url
def make(
    client: ServiceClient,
    key: str,
    tool: str,
    args: Json | None,
    wait: float,
    as_json: bool,
    **more: str | None,
) -> None:
    """Call a tool through the gate. The same key names the same call, so repeating is safe."""
    call = client.call(tool, args or {}, key=key, wait=wait, **more)
    _print(call, as_json)
    sys.exit(_exit_code(call))


@calls.command()
@click.argument("key")
@_wait
@options.as_json
@options.url
def show(client: ServiceClient, key: str, wait: float, as_json: bool) -> None:
    """Show one of your calls."""
    call = client.calls.get(key, wait=wait)
    _print(call, as_json)
    sys.exit(_exit_code(call))


@calls.command()
@click.argument("key")
@options.as_json
@options.url
def withdraw(client: ServiceClient, key: str, as_json: bool) -> None:
    """Take back a call whose tool has not started."""
    _print(client.calls.withdraw(key), as_json)


def _exit_code(call: KeyedCall) -> int:
    """Only a call that is done succeeds, so that `calls make ... && next` never goes on without."""
    if call.open:
        return PAUSED
    return 0 if call.status == "done" else FAILED


def _print(call: KeyedCall, as_json: bool) -> None:
    if as_json:
        print_json(call)
        return
    fields = {
        "key": one_line(call.key),
        "tool": one_line(call.tool),
        "arguments": call.args,
        "proposed": call.original_args,
        "status": call.status,
        "approval": call.approval_id,
        "decided by": call.decided_by and one_line(call.decided_by),
        "reason": call.reason,
        "result": call.result,
    }
    print_fields(fields)
