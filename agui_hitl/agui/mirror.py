"""What a client holds, and the events that bring it in line with the thread."""

from agui_hitl.agui import snapshot
from agui_hitl.agui.confirm import Card
from agui_hitl.agui.request import RunRequest
from agui_hitl.core import events
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Thread, result_event


class Mirror:
    """Clients append whatever is streamed, and never reorder for a snapshot, so we keep count."""

    def __init__(self, request: RunRequest) -> None:
        submission = request.submission
        self.messages = dict.fromkeys(submission.message_ids)
        """Ids, in the client's order."""
        self.calls = set(request.call_ids)
        self.streamed_calls: set[str] = set()
        self.resumed = False
        """A call from before this stream has got its result since the last snapshot."""
        self._answered = {answer.ask_id for answer in submission.answers}
        self._state = submission.state or {}
        self._state_sent = False

    def results(self, thread: Thread) -> list[Event]:
        """The results that the client lacks, in the order of their calls."""
        found: list[Event] = []
        for entry in thread.transcript:
            if isinstance(entry, Turn):
                for call in entry.calls:
                    if call.status in ("ready", "running"):
                        break
                    if self._lacks_result(call):
                        self.messages[call.message_id] = None
                        self.resumed |= call.id not in self.streamed_calls
                        found.append(result_event(call))
        return found

    def state(self, thread: Thread, whole: bool = False) -> list[Event]:
        """A delta while the run goes on. At its end, the whole: the client may have edited it."""
        before, after = self._state, thread.state.value
        self._state = after
        if whole:
            return [events.StateSnapshot(after)] if after or before or self._state_sent else []
        if before == after:
            return []
        # A client that sent no state may hold nothing for a delta to apply to.
        has_base, self._state_sent = bool(before) or self._state_sent, True
        delta = events.state_delta(before, after)
        return [delta] if has_base else [events.StateSnapshot(before), delta]

    def snapshots(self, thread: Thread, cards: list[Card]) -> list[Event]:
        messages = snapshot.messages(thread.transcript) + [card.message() for card in cards]
        ids = dict.fromkeys([message["id"] for message in messages])
        kept = [message_id for message_id in self.messages if message_id in ids]
        in_order = kept == list(ids)[: len(kept)]
        self.messages, self.resumed = ids, False
        self.calls.update(call.id for call in thread.calls())
        whole = events.MessagesSnapshot(messages)
        if in_order:
            return [whole]
        # Only removal reorders, so the list is cut back to the last user message that is in place.
        # The whole goes first too, for callers that read a stream's first snapshot.
        wrong = next(i for i, pair in enumerate(zip(kept, ids, strict=False)) if pair[0] != pair[1])
        cut = max((i + 1 for i in range(wrong) if messages[i]["role"] == "user"), default=0)
        return [whole, events.MessagesSnapshot(messages[:cut]), whole]

    def _lacks_result(self, call: Call) -> bool:
        if call.is_open or call.message_id in self.messages:
            return False
        return call.id in self.calls or (call.ask is not None and call.ask.id in self._answered)
