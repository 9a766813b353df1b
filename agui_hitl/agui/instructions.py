"""A client's system and developer messages, which it may change at any time."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from agui_hitl.agui.messages import Assistant, ClientMessage, Developer, System, User, text_key
from agui_hitl.core.entries import Entry, Message, is_user
from agui_hitl.core.thread import Thread


def among(entries: Iterable[Entry]) -> list[Message]:
    return [entry for entry in entries if type(entry) is Message and entry.role != "user"]


def opening_length(messages: Sequence[ClientMessage]) -> int:
    """How many messages come before the conversation."""
    spoken = (i for i, message in enumerate(messages) if isinstance(message, User | Assistant))
    return next(spoken, len(messages))


def match(
    thread: Thread, messages: Sequence[ClientMessage], own_ids: set[str], has_history: bool
) -> dict[int, str]:
    """Find the stored instruction that each of a request's is, or replaces, by its index.

    Args:
        has_history: The request repeats some of the conversation. Only then does the lack of a
            stored instruction show that the client has given it up.
    """
    sent = {i: each for i, each in enumerate(messages) if isinstance(each, System | Developer)}
    left = {entry.id: entry for entry in among(thread.transcript)}
    found = {
        index: left.pop(each.id).id
        for index, each in sent.items()
        if each.id in own_ids and each.id in left and left[each.id].role == each.role
    }
    # Within a conversation, a developer message reports an event, and replaces nothing.
    opening = {entry.id for entry in takewhile(lambda e: not is_user(e), thread.transcript)}
    by_text: dict[tuple[str, str | bytes], list[str]] = {}
    for entry in reversed(left.values()):
        by_text.setdefault((entry.role, text_key(entry.content)), []).append(entry.id)
    for index, each in sent.items():
        same = by_text.get((each.role, text_key(each.content))) if index not in found else None
        # An event may happen twice, which a new id of its own shows.
        is_event = each.role == "developer" and each.id in own_ids and len(messages) == 1
        if same and not (is_event and same[-1] not in opening):
            found[index] = left.pop(same.pop()).id
    replaceable: dict[str, list[str]] = {"system": [], "developer": []}
    for entry in reversed(left.values()):
        if entry.role == "system" or entry.id in opening:
            replaceable[entry.role].append(entry.id)
    length = opening_length(messages)
    for index, each in sent.items():
        opens_history = has_history and index < length
        may_replace = opens_history or (each.role == "system" and each.id not in own_ids)
        if may_replace and index not in found and replaceable[each.role]:
            found[index] = replaceable[each.role].pop()
    return found


def update(thread: Thread, sent: Sequence[Message], may_go_back: bool) -> bool:
    """Take the new text of stored instructions, and return whether any had one.

    Args:
        may_go_back: Take an earlier text too, which a mere retry must not bring back.
    """
    stored = {entry.id: entry for entry in among(thread.transcript)} if sent else {}
    changed = False
    for message in sent:
        entry = stored.get(message.id)
        if entry is None or entry.content == message.content:
            continue
        if may_go_back or message.digest not in entry.earlier_digests:
            entry.reword(message.content)
            # Some clients write a new one for each request, and the list would grow for ever.
            entry.earlier_digests = entry.earlier_digests[-16:]
            thread.touch(entry)
            changed = True
    return changed
