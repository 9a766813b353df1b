"""What a client holds of a thread, and the events that bring that up to date."""

from agui_hitl.agui import history, snapshot, work
from agui_hitl.agui.dialects import ConfirmCall
from agui_hitl.agui.request import RunRequest
from agui_hitl.core import events, jsontext, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Thread, result_event


class ClientCopy:
    """One client's messages and state, as far as its request and its stream tell.

    Clients append whatever is streamed, and a snapshot does not reorder their messages. So the
    server has to keep track of what they hold, and in which order.
    """

    def __init__(self, request: RunRequest) -> None:
        self._submission = submission = request.submission
        self.messages = dict.fromkeys(submission.message_ids)
        """Ids, in the client's order."""
        self.calls = set(request.call_ids)
        self.streamed_calls: set[str] = set()
        self.resumed = False
        """A call from before this stream has got its result since the last snapshot, or a call
        has entered or left the background."""
        self._in_background = {id for id, each in submission.results.items() if each.is_interim}
        """The calls of which the client has an interim result."""
        self._answered = {answer.approval_id for answer in submission.answers}
        self._state = submission.state or {}
        self._state_sent = False
        self._predicts = False
        """The client writes predictions into its state, so no delta is sure to apply."""
        self._progress: dict[str, events.ActivitySnapshot] = {}
        self._work: dict[str, events.ActivitySnapshot] = {}
        """What was sent since the last snapshot, after which clients differ in what they hold."""
        self._takes_parts = request.declares_version

    def results(self, thread: Thread) -> list[Event]:
        """The results that the client lacks, in the order of their calls."""
        found: list[Event] = []
        for entry in thread.transcript:
            if type(entry) is Turn and entry.calls:
                for call in entry.calls:
                    if call.status != "waiting" and not call.shows_result:
                        break
                    if call.background:
                        self._note_background(call)
                    if self._lacks_result(call):
                        if call.progress is not None:
                            found += self.progress(
                                events.progress(call.id, call.name, call.progress)
                            )
                        found += self._work_on(call, thread)
                        self.messages[call.message_id] = None
                        self.resumed |= call.id not in self.streamed_calls
                        found.append(result_event(call))
        return found

    def work(self, thread: Thread) -> list[Event]:
        """What the sub-agents that are at work have done, if the client lacks any of it."""
        calls = [*thread.background, *thread.foreground]
        shown = (call for call in calls if call.is_open and call.id in self.calls)
        return [event for call in shown for event in self._work_on(call, thread)]

    def progress(self, event: events.ActivitySnapshot) -> list[Event]:
        """Pass a tool's progress on, unless the client has it, or has the call's result."""
        call_id = event.content["toolCallId"]
        has_ended = f"result-{call_id}" in self.messages and call_id not in self._in_background
        if has_ended or self._progress.get(event.message_id) == event:
            return []
        self._progress[event.message_id] = event
        return [event]

    def note_prediction(self) -> None:
        self._predicts = self._state_sent = True

    def without_predictions(self) -> list[Event]:
        """Give back the state that the client had, when the thread's own cannot be read."""
        return [events.StateSnapshot(self._state)] if self._predicts else []

    def state(self, thread: Thread, whole: bool = False) -> list[Event]:
        """Send a delta during a run, and the whole at its end: the client may have edited it."""
        before, after = self._state, predictions.shown_state(thread)
        whole, self._state, self._predicts = whole or self._predicts, after, False
        if whole:
            return [events.StateSnapshot(after)] if after or before or self._state_sent else []
        if before is after or jsontext.same(before, after):
            return []
        # A client that sent no state may hold nothing for a delta to apply to.
        has_base, self._state_sent = bool(before) or self._state_sent, True
        delta = events.state_delta(before, after)
        return [delta] if has_base else [events.StateSnapshot(before), delta]

    def snapshots(self, thread: Thread, cards: list[ConfirmCall]) -> list[Event]:
        messages = snapshot.of(thread, with_parts=self._takes_parts)
        messages += [card.message() for card in cards]
        # Clients keep activities to themselves, so their place in a client's list is not known.
        placed = [message for message in messages if message["role"] != "activity"]
        ids = dict.fromkeys([message["id"] for message in placed])
        kept = [message_id for message_id in self.messages if message_id in ids]
        in_order = kept == list(ids)[: len(kept)]
        self.messages, self.resumed, self._work = ids, False, {}
        self.calls.update(call.id for call in thread.calls() if not call.under)
        self._in_background = {call.id for call in thread.background if call.is_open}
        whole = events.MessagesSnapshot(messages)
        if in_order:
            return [whole]
        # Only removal reorders, so the list is cut back to the last user message that is in place.
        # The whole goes first too, for callers that read a stream's first snapshot.
        wrong = next(i for i, pair in enumerate(zip(kept, ids, strict=False)) if pair[0] != pair[1])
        right = messages[: messages.index(placed[wrong])]
        cut = max((i + 1 for i, each in enumerate(right) if each["role"] == "user"), default=0)
        return [whole, events.MessagesSnapshot(messages[:cut]), whole]

    def _note_background(self, call: Call) -> None:
        # Only a snapshot can say that a result is an interim one, or replace it.
        self.resumed |= call.is_open != (call.id in self._in_background)
        if call.is_open:
            self._in_background.add(call.id)

    def _work_on(self, call: Call, thread: Thread) -> list[Event]:
        if not work.was_delegated(call, thread.subturns):
            return []
        activity = work.activity(call, thread.subturns)
        if not self.progress(activity):
            return []
        held, self._work[call.id] = self._work.get(call.id), activity
        return [work.update(held, activity)]

    def _lacks_result(self, call: Call) -> bool:
        if not call.shows_result or call.message_id in self.messages:
            return False
        if history.holds_result(self._submission, call):
            return False
        return call.id in self.calls or (
            call.approval is not None and call.approval.id in self._answered
        )
