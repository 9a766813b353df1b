"""Writing a notice in the format that an address takes, and handing it to Apprise."""

import html
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import quote

from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.callbacks import invoke
from agui_hitl.notify import wording

if TYPE_CHECKING:
    from apprise import NotifyBase

_MOST_ARGUMENTS = 20
_OPEN = "Open the request"
_LEFT_OUT = "The inbox shows more."
_TITLE_MARKUP_CHARS = 20
"""Some services put the title into the body, as a heading."""

# Chat services find mentions and labelled links even in plain text, and Apprise does too.
_ACTIVE = re.compile(
    r"<(?=[!@#]|/?at\b|users/|[a-z][a-z0-9+.-]*:)"
    r"|(?<!(?-i:[A-Za-z0-9]))@|@(?=(everyone|here|channel|all|room)\b|&|[0-9]{15})"
    r"|(?<=\])\(",
    re.IGNORECASE,
)

_is_sending = ContextVar("is_sending", default=False)


@dataclass(frozen=True)
class Notice:
    """A notice as plain text."""

    title: str
    link: str
    lines: list[str]


def write(approval: ApprovalRecord, event_type: str, link: str) -> Notice:
    lines = [f"{label}: {text}" for label, text in wording.facts(approval).items()]
    for name, value in list(approval.args.items())[:_MOST_ARGUMENTS]:
        lines.append(wording.line(f"Argument {wording.as_json(name)}: {wording.as_json(value)}"))
    if (more := len(approval.args) - _MOST_ARGUMENTS) > 0:
        lines.append(f"The inbox shows {more} more.")
    inert = [_ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", each) for each in lines]
    return Notice(wording.title(approval, event_type), link, inert)


def is_usable(url: str) -> bool:
    with _unlogged():
        return _service(url) is not None


async def send(url: str, notice: Notice) -> str | None:
    """Send a notice. Returns None on success, and otherwise a cause that is safe to log."""
    try:
        failure: str | None = await invoke(_send, url, notice)
    except Exception as error:
        return f"an address failed with {type(error).__name__}"
    return failure


def _send(url: str, notice: Notice) -> str | None:
    from apprise import NotifyFormat, OverflowMode

    with _unlogged():
        if (service := _service(url)) is None:
            return "Apprise cannot use one of the URLs"
        form = service.resolve_format(NotifyFormat.TEXT)
        body = _body(notice, form.value)
        # By default Apprise sends a long body as it is, and the service would refuse each retry.
        if service.overflow_mode != OverflowMode.SPLIT:
            room = service.body_maxlen - len(notice.title) - _TITLE_MARKUP_CHARS
            body = body if len(body) <= room else _shorter_body(notice, form.value, room)
        if service.notify(body=body, title=notice.title, body_format=form):
            return None
        return f"an address of the kind {service.service_name} did not take it"


def _service(url: str) -> "NotifyBase | None":
    import apprise

    return apprise.Apprise.instantiate(url)


def _shorter_body(notice: Notice, form: str, room: int) -> str:
    """Keep the lines that fit. Each stays whole, since a cut could undo an escape."""

    def body_of(*lines: str) -> str:
        return _body(replace(notice, lines=[*lines, _LEFT_OUT]), form)

    kept: list[str] = []
    for line in notice.lines:
        if len(body_of(*kept, line)) <= room:
            kept.append(line)
    return body_of(*kept)


def _body(notice: Notice, form: str) -> str:
    """The link comes first, since some services cut a long message short."""
    from apprise.conversion import text_to_markdown

    if form == "html":
        # Apprise makes a mail's plain part of this, and keeps only the text of a link.
        address = html.escape(notice.link)
        link = f'{_OPEN}: <a href="{address}">{address}</a>'
        return "<br>\n".join([link, *map(html.escape, notice.lines)])
    if form == "markdown":
        link = f"[{_OPEN}]({quote(notice.link, safe=':/#%[]')})"
        return "\n\n".join([link, *map(text_to_markdown, notice.lines)])
    return "\n".join([f"{_OPEN}: {notice.link}", *notice.lines])


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what Apprise and its HTTP client log in this context, since they quote URLs."""
    from apprise.logger import quiet_logs

    for name in ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager"):
        logging.getLogger(name).addFilter(_is_from_others)
    token = _is_sending.set(True)
    try:
        with quiet_logs():
            yield
    finally:
        _is_sending.reset(token)


def _is_from_others(record: logging.LogRecord) -> bool:
    return not _is_sending.get()
