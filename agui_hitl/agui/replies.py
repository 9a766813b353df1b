"""Telling a client's copies of the thread's replies from replies that the client wrote itself."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from agui_hitl.agui.messages import Assistant, ClientMessage
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.thread import Run, Thread

OPENING = -1
"""Stands for the user message of an exchange that has none."""


class Replies:
    """The assistant messages of one request, by index, and where the thread has them.

    An *exchange* is what follows a user message, and is named by that message's position.

    Attributes:
        known: The position of each reply that its id, or its call's id, names.
        located: The same, and for other replies the first position that has their text.
        located_last: The same, with the last such position.
    """

    def __init__(
        self, thread: Thread, messages: Sequence[ClientMessage], own_ids: Collection[str]
    ) -> None:
        self._thread, self._own_ids = thread, own_ids
        self.sent = {i: each for i, each in enumerate(messages) if isinstance(each, Assistant)}
        self.known = self._by_id()
        self._lacked = self._lacked_by_exchange()
        texts = [each for turns in self._lacked.values() for each in _as_clients_hold(turns)]
        self._unclaimed = Counter(text for _, text in texts)
        self.located = self._placed({text: at for at, text in reversed(texts)})
        self.located_last = self._placed({text: at for at, text in texts})

    def copies(self, exchanges: Mapping[int, int]) -> set[int]:
        """Find the copies among these replies, given the stored exchange that each stands in."""
        unclaimed, dropped = self._unclaimed.copy(), self._exchanges_with_dropped_replies()
        up_to_date: set[int] = set()
        found: set[int] = set()
        for index, exchange in exchanges.items():
            reply, lacked = self.sent[index], self._lacked.get(exchange, {})
            text = _bare(reply.content)
            if index in self.known or unclaimed[text] > 0 or _begins(text, lacked.values()):
                unclaimed[text] -= index not in self.known
                found.add(index)
                if text:
                    up_to_date.add(exchange)
            # The text of a dropped reply is gone, so there is nothing to compare.
            elif exchange not in up_to_date and (
                exchange in dropped or (lacked and reply.id not in self._own_ids)
            ):
                found.add(index)
        return found - self.known.keys()

    def _placed(self, by_text: Mapping[str, int]) -> dict[int, int]:
        return {
            index: at
            for index, reply in self.sent.items()
            if (at := self.known.get(index, by_text.get(_bare(reply.content)))) is not None
        }

    def _by_id(self) -> dict[int, int]:
        ours = f"{self._thread.head.nonce}-"
        turns = [(at, e) for at, e in enumerate(self._thread.transcript) if isinstance(e, Turn)]
        by_id = {turn.id: (at, turn.text) for at, turn in turns}
        by_call = {call.id: at for at, t in turns if t.id.startswith(ours) for call in t.calls}
        texts = {turn.text for _, turn in turns}
        known = {}
        for index, reply in self.sent.items():
            at, text = by_id.get(reply.id, (None, ""))
            is_another = reply.content != text and reply.content in texts
            if not reply.id.startswith(ours) and (reply.id not in self._own_ids or is_another):
                at = None
            if at is None and reply.tool_calls:
                at = by_call.get(reply.tool_calls[0].id)
            if at is not None:
                known[index] = at
        return known

    def _lacked_by_exchange(self) -> dict[int, dict[int, str]]:
        """The texts of the turns that the client does not hold by their own id, by position."""
        stored = self._thread.transcript
        held = {at for index, at in self.known.items() if self.sent[index].id == stored[at].id}
        lacked: dict[int, dict[int, str]] = {}
        exchange = OPENING
        for at, entry in enumerate(stored):
            if is_user(entry):
                exchange = at
            elif isinstance(entry, Turn) and at not in held:
                lacked.setdefault(exchange, {})[at] = _bare(entry.text)
        return lacked

    def _exchanges_with_dropped_replies(self) -> set[int | None]:
        """Where a client may have seen text that was cut, or that a failed run never stored."""
        positions = {entry.id: at for at, entry in enumerate(self._thread.transcript)}
        dropped: set[int | None] = set()
        exchange: int | None = OPENING
        for part in self._thread.parts:
            match part:
                case Message(role="user"):
                    exchange = None if part.cut else positions[part.id]
                case Turn(cut=True) | Run(status="failed"):
                    dropped.add(exchange)
        return dropped


def _bare(text: str | None) -> str:
    """Clients trim a reply, and put line breaks between its pieces."""
    return "".join((text or "").split())


def _as_clients_hold(turns: Mapping[int, str]) -> list[tuple[int, str]]:
    """Each turn's text, and all of them as the one message that some clients make of a run."""
    spoken = [(at, text) for at, text in turns.items() if text]
    return [*spoken, (spoken[0][0], "".join(turns.values()))] if len(spoken) > 1 else spoken


def _begins(text: str, turns: Collection[str]) -> bool:
    """Whether a client could have this text from a stream of these turns that broke off."""
    whole = "".join(turns)
    starts = accumulate(map(len, turns), initial=0)
    return bool(turns) and any(whole.startswith(text, start) for start in starts)
