"""The options and helpers that several commands share."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import click

from agui_hitl.cli.client import ServiceClient, checked_id
from agui_hitl.cli.terminal import Failed, note
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"

url = click.option(
    "--url",
    "client",
    metavar="URL",
    envvar="AGUI_HITL_URL",
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    callback=lambda context, option, url: ServiceClient.from_environment(url),
    help="The service. A token is read from AGUI_HITL_TOKEN.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_json_lines = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
of_thread = click.option("--thread", metavar="ID", help="Only of this thread.")
limit = click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    default=50,
    show_default=True,
    help="The most to list. 0: all.",
)
approval_id = click.argument("id", callback=lambda context, argument, id: checked_id(id))
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def json_value(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """Parse an option's value as JSON, keeping the digits of its numbers."""
    try:
        return None if text is None else jsontext.loads(text, "It", exact=True)
    except InvalidInput as error:
        raise click.BadParameter(str(error)) from None


def json_object(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """Parse an option's value as a JSON object, keeping the digits of its numbers."""
    value = json_value(context, option, text)
    # Even `null` is an error: it would mean no edit, and so approve the original arguments.
    if text is not None and not isinstance(value, dict):
        raise click.BadParameter("It must be a JSON object.")
    return value


def first(items: Iterator[T], limit: int) -> list[T]:
    """Take the first `limit` items, or all if it is 0, and tell the user if there are more."""
    found = list(islice(items, limit or None))
    if next(items, None) is not None:
        note(f"These are the newest {limit}. --limit 0 lists all.")
    return found


def confirm(question: str, yes: bool) -> None:
    """Ask before an action that cannot be undone, unless --yes was given."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.UsageError("This cannot be undone, and there is no terminal to ask. Add --yes.")
    if not click.confirm(question, err=True):
        raise Failed("Nothing was changed.")
