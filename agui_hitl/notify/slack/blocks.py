"""What Slack is given to show.

All that a model or a person wrote goes into the text elements of a rich text block, where Slack
looks for no formatting, mention, link or emoji. None of it goes into the fallback `text`.
"""

import html
from collections.abc import Collection

from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core.jsontext import Json
from agui_hitl.notify import wording

_ARGUMENT_CHARS = 3000
_TOO_LONG = "The arguments are too long to show here, so approve it in the inbox."

_OUTCOMES = {
    "done": "The call has run.",
    "failed": "The call failed.",
    "unknown": "It is not known whether the call took effect. An operator has to check.",
    "cancelled": "The call was cancelled before it ran.",
}


def request(approval: ApprovalRecord, link: str, channel_key: str, is_brief: bool = False) -> Json:
    """The message that shows a request as it stands.

    Args:
        is_brief: Leave out all that may be long, because Slack has refused the whole.
    """
    title, is_pending = wording.title(approval), approval.status == "pending"
    parts = [] if is_brief else [_facts(wording.facts(approval))]
    if not is_brief and (arguments := _arguments(approval)):
        parts.append({"type": "rich_text_preformatted", "elements": [_text(arguments)]})
    obstacle = _TOO_LONG if is_brief else why_no_approve(approval)
    if remark := (obstacle if is_pending else _outcome(approval)):
        parts.append(_section(_text(remark)))
    parts.append(_link(link))
    blocks = [{"type": "header", "text": _plain(title[:150])}, _rich(*parts)]
    offered = [each for each in approval.decisions if each == "reject" or not obstacle]
    if is_pending and (buttons := _buttons(approval, channel_key, offered)):
        blocks.append({"type": "actions", "elements": buttons})
    return _message(title, blocks)


def nudge(approval: ApprovalRecord, event_type: str, link: str) -> Json:
    """A reply that draws attention to a request's message, since an update alerts nobody."""
    title, facts = wording.title(approval, event_type), wording.facts(approval)
    waiting = _facts({"Waiting for": facts["Waiting for"]})
    return _message(title, [_rich(_section(_text(title)), waiting, _link(link))])


def gone() -> Json:
    text = "This request has been removed."
    return _message(text, [_rich(_section(_text(text)))])


def to_clicker(text: str) -> Json:
    return _message("Your click needs a look.", [_rich(_section(_text(wording.line(text))))])


def why_no_approve(approval: ApprovalRecord) -> str | None:
    """Say why a yes has to be given in the inbox, or return None if a click will do."""
    if approval.kind == "question":
        return "A question is answered in the inbox."
    if approval.sensitive:
        return "Some arguments are sensitive, and only the inbox shows them."
    if "approve" not in approval.decisions:
        return "This call cannot be approved as it stands."
    return None if _arguments(approval) else _TOO_LONG


def _arguments(approval: ApprovalRecord) -> str | None:
    """All the arguments, or None: a part of them could mislead."""
    written = wording.as_json(approval.args, indent=2)
    return written if len(written) <= _ARGUMENT_CHARS else None


def _outcome(approval: ApprovalRecord) -> str | None:
    if approval.status != "approved" or approval.outcome is None:
        return None
    edited = "The arguments were edited." if approval.original_args is not None else None
    return " ".join(filter(None, [edited, _OUTCOMES.get(approval.outcome.status)]))


def _buttons(approval: ApprovalRecord, channel_key: str, offered: Collection[str]) -> list[Json]:
    value = f"{channel_key} {approval.id} {approval.revision}"
    return [
        {"type": "button", "action_id": action, "text": _plain(action.capitalize())}
        | {"style": style, "value": value}
        for action, style in (("approve", "primary"), ("reject", "danger"))
        if action in offered
    ]


def _message(fallback: str, blocks: list[Json]) -> Json:
    return {"text": html.escape(fallback, quote=False), "blocks": blocks}


def _facts(facts: dict[str, str]) -> Json:
    elements = []
    for label, text in facts.items():
        elements += [_text(f"{label}: ") | {"style": {"bold": True}}, _text(f"{text}\n")]
    return _section(*elements)


def _link(url: str) -> Json:
    return _section({"type": "link", "url": url, "text": "Open in the inbox"})


def _rich(*parts: Json) -> Json:
    return {"type": "rich_text", "elements": list(parts)}


def _section(*elements: Json) -> Json:
    return {"type": "rich_text_section", "elements": list(elements)}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}
