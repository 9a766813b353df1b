"""Telling a client's copies of the thread's replies from replies that the client wrote itself."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from agui_hitl.agui.messages import Assistant, ClientMessage, User
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.parts import Run
from agui_hitl.core.thread import Thread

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
        self._exchanges = [OPENING, *(at for at, e in enumerate(thread.transcript) if is_user(e))]
        self.sent = {i: each for i, each in enumerate(messages) if isinstance(each, Assistant)}
        self._has_run = thread.last_run is not None
        self.known = self._by_id()
        self._lacked = self._lacked_by_exchange(self._first_exchange(messages))
        texts = [each for turns in self._lacked.values() for each in _as_clients_hold(turns)]
        self._unclaimed = Counter(text for _, text in texts)
        self.located = self._placed({text: at for at, text in reversed(texts)})
        self.located_last = self._placed({text: at for at, text in texts})

    def is_ours(self, id: str) -> bool:
        return id.startswith(f"{self._thread.head.nonce}-")

    def exchange(self, position: int) -> int:
        return self._exchanges[bisect_right(self._exchanges, position) - 1]

    def text(self, index: int) -> str:
        return _bare(self.sent[index].content)

    def spoken(self, exchange: int) -> set[str]:
        """What the model said in an exchange, and the client does not hold by its id."""
        stored, lacked = self._thread.transcript, self._lacked.get(exchange, {})
        # Until it has run, an imported or forked thread has only another's turns to go by.
        turns = {at: text for at, text in lacked.items() if self.is_ours(stored[at].id)}
        return {text for _, text in _as_clients_hold(turns if self._has_run else lacked)}

    def fits(self, index: int, exchange: int) -> bool:
        """Whether a reply has the text of one that the client lacks in this exchange."""
        text = self.text(index)
        return bool(text) and _begins(text, self._lacked.get(exchange, {}).values())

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

    def _first_exchange(self, messages: Sequence[ClientMessage]) -> int:
        """Where a request that holds only the latest messages starts, if its ids tell."""
        first = next((each for each in messages if isinstance(each, User)), None)
        if first is None or first.id not in self._own_ids:
            return OPENING
        for at in self._exchanges[1:]:
            entry = self._thread.transcript[at]
            if is_user(entry) and (entry.id, entry.content) == (first.id, first.content):
                opens_with_reply = min(self.sent, default=len(messages)) < messages.index(first)
                return self.exchange(at - 1) if opens_with_reply else at
        return OPENING

    def _placed(self, by_text: Mapping[str, int]) -> dict[int, int]:
        return {
            index: at
            for index, reply in self.sent.items()
            if (at := self.known.get(index, by_text.get(_bare(reply.content)))) is not None
        }

    def _by_id(self) -> dict[int, int]:
        turns = [(at, e) for at, e in enumerate(self._thread.transcript) if isinstance(e, Turn)]
        by_id = {turn.id: (at, turn.text) for at, turn in turns}
        by_call = {call.id: at for at, t in turns if self.is_ours(t.id) for call in t.calls}
        texts = {turn.text for _, turn in turns}
        known = {}
        for index, reply in self.sent.items():
            at, text = by_id.get(reply.id, (None, ""))
            is_another = reply.content != text and reply.content in texts
            if not self.is_ours(reply.id) and (reply.id not in self._own_ids or is_another):
                at = None
            if at is None and reply.tool_calls:
                at = by_call.get(reply.tool_calls[0].id)
            if at is not None:
                known[index] = at
        return known

    def _lacked_by_exchange(self, start: int) -> dict[int, dict[int, str]]:
        """The texts of the turns that the client does not hold by their own id, by position.

        What it wrote itself before the start of its request is left out, since it may say so again.
        """
        stored = self._thread.transcript
        held = {at for index, at in self.known.items() if self.sent[index].id == stored[at].id}
        lacked: dict[int, dict[int, str]] = {}
        exchange = OPENING
        for at, entry in enumerate(stored):
            if is_user(entry):
                exchange = at
            elif isinstance(entry, Turn) and at not in held:
                may_be_copied = exchange >= start or self.is_ours(entry.id)
                if may_be_copied:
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
