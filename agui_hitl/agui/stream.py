"""What one client is sent of a run, as AG-UI events."""

from collections.abc import Callable
from typing import Any

from ag_ui.core import PROTOCOL_VERSION

from agui_hitl.agui import dialects, history, snapshot
from agui_hitl.agui.dialects import ConfirmCall
from agui_hitl.agui.outbox import Outbox
from agui_hitl.agui.request import RunRequest
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import Error
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Run, Thread, result_event
from agui_hitl.core.values import new_id

_DELTAS = (events.TextContent, events.ReasoningContent)


class ClientStream:
    """Turns a run into the events for one client, leaving out what that client already has.

    It is told of the run by the loop or from the thread's log, alike. Text and calls are passed on.
    Results, state, snapshots and cards are read off the thread.

    Args:
        describe: Gives the record that a waiting call's card is written from.
        reports_failure: Whether a failed run ends the stream with RUN_ERROR.
    """

    def __init__(
        self,
        request: RunRequest,
        describe: Callable[[Thread, Call], ApprovalRecord],
        *,
        reports_failure: bool = True,
    ) -> None:
        self.outbox = Outbox()
        self.ending: tuple[Thread | None, Event] | None = None
        """The thread as last shown, and the terminal event."""
        self._request = request
        self._describe = describe
        self._reports_failure = reports_failure
        self._client = _ClientCopy(request)
        self._thread_id, self._run_id = request.submission.thread_id, request.submission.run_id
        self._holds_interrupts = request.submission.resumes
        self._open_message: str | None = None
        self._open_call: str | None = None
        self._closers: list[Event] = []
        self.outbox.put(events.RunStarted(self._thread_id, self._run_id, PROTOCOL_VERSION))

    def release_client(self) -> None:
        """Finish the run and go on in a second one, if the client holds interrupts.

        Such a client refuses to send anything until a RUN_FINISHED clears them, so an error or a
        dropped connection in the run that answers them would lock the chat.
        """
        if not self._holds_interrupts:
            return
        self._holds_interrupts = False
        self.outbox.put(events.RunFinished(self._thread_id, self._run_id))
        self._run_id = new_id()
        # Without an input, CopilotKit's runtime fills in the first one, stale messages and all.
        empty: dict[str, Any] = {"messages": [], "tools": [], "context": [], "forwardedProps": {}}
        run_input = {"threadId": self._thread_id, "runId": self._run_id, **empty}
        self.outbox.put(
            events.RunStarted(self._thread_id, self._run_id, PROTOCOL_VERSION, run_input)
        )

    def event(self, event: Event) -> None:
        if isinstance(event, _DELTAS):
            if self.outbox.full:
                # The reader has stalled. The closing snapshot has the rest.
                self._close()
            elif event.message_id == self._open_message:
                self.outbox.put_delta(event)
        elif isinstance(event, events.TextStart):
            self._open(event.message_id, events.text_brackets(event.message_id))
        elif isinstance(event, events.ReasoningStart):
            self._open(event.message_id, events.reasoning_brackets(event.message_id))
        elif isinstance(event, events.TextEnd | events.ReasoningEnd):
            self._close()
        elif isinstance(event, events.CallStart):
            self._open_a_call(event)
        elif isinstance(event, events.CallArgs) and event.tool_call_id == self._open_call:
            self.outbox.put(event)
            self._close()

    def sync(self, thread: Thread) -> None:
        if self.outbox.closed or self.outbox.full:
            return
        self.outbox.put(*self._client.results(thread), *self._client.state(thread))
        # A resumed run's first snapshot already holds every real result.
        if self._client.resumed and not thread.open_calls:
            self.outbox.put(*self._client.snapshots(thread, []))

    def restate(self, thread: Thread) -> None:
        """Show a run in progress to a client that has nothing."""
        self.outbox.put(*self._client.snapshots(thread, []), *self._client.state(thread, True))

    def end(self, thread: Thread, run: Run | None) -> None:
        if self.outbox.closed:
            return
        self._show(thread)
        if run and run.code and run.error and self._reports_failure:
            self._fail(thread, events.RunError(run.error, run.code))
            return
        outcome = self._outcome(thread, run)
        metadata: dict[str, Any] = {"reason": run.code} if run and run.code else {}
        # The protocol has these ignored, but a mistyped thread id should not look like a success.
        asked = (answer.approval_id for answer in self._request.submission.answers)
        if self._request.submission.resumes and (
            unknown := [a for a in asked if not thread.find_approval(a)]
        ):
            metadata["unknownInterrupts"] = unknown
        usage = run.usage if run else []
        finished = events.RunFinished(
            self._thread_id, self._run_id, outcome, usage, metadata or None
        )
        self._finish(thread, finished)

    def abort(self, error: Error, thread: Thread | None = None) -> None:
        if self.outbox.closed:
            return
        self._close()
        if thread:
            self._show(thread)
        self._fail(thread, events.RunError(str(error), error.code))

    def _show(self, thread: Thread) -> None:
        self._close()
        self.outbox.put(*self._client.results(thread))
        cards = []
        if self._request.dialect == "confirm_changes":
            cards = [
                dialects.write_confirm(self._describe(thread, call), approval_of(call).round)
                for call in thread.pending_approvals
            ]
        state = self._client.state(thread, whole=True)
        # A client without the history gets its cards in the snapshot, which keeps them in order.
        for card in cards if self._client.messages else ():
            if card.message_id not in self._client.messages:
                self._client.messages[card.message_id] = None
                self.outbox.put(*card.events())
        self.outbox.put(*state, *self._client.snapshots(thread, cards))

    def _outcome(self, thread: Thread, run: Run | None) -> dict[str, Any] | None:
        waiting, asking = thread.waiting_calls, thread.pending_approvals
        if asking and self._request.dialect == "interrupt":
            return {
                "type": "interrupt",
                "interrupts": [
                    dialects.write_interrupt(self._describe(thread, call)) for call in asking
                ],
            }
        if asking or not self._request.declares_version:
            return None
        if run and run.status == "stopped":
            return {"type": "cancelled"}
        pending = [call.id for call in waiting if call.id in self._client.streamed_calls]
        return (
            {"type": "success", "pendingToolCallIds": pending} if pending else {"type": "success"}
        )

    def _fail(self, thread: Thread | None, error: events.RunError) -> None:
        self.release_client()
        self._finish(thread, error)

    def _finish(self, thread: Thread | None, terminal: Event) -> None:
        self.ending = thread, terminal
        self.outbox.put(terminal)
        self.outbox.close()

    def _open(self, message_id: str, brackets: events.Brackets) -> None:
        # Also ends a message that a dead worker left open.
        self._close()
        if message_id not in self._client.messages and not self.outbox.full:
            self._client.messages[message_id] = None
            self._open_message, self._closers = message_id, brackets[1]
            self.outbox.put(*brackets[0])

    def _open_a_call(self, start: events.CallStart) -> None:
        self._close()
        call_id = start.tool_call_id
        if call_id not in self._client.calls:
            self._client.calls.add(call_id)
            self._client.streamed_calls.add(call_id)
            self._client.messages[start.parent_message_id] = None
            self._open_call, self._closers = call_id, [events.CallEnd(call_id)]
            self.outbox.put(start)

    def _close(self) -> None:
        if self._closers:
            self.outbox.put(*self._closers)
        self._open_message, self._open_call, self._closers = None, None, []


class _ClientCopy:
    """What the client holds of the thread, and the events that bring that up to date.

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
        """A call from before this stream has got its result since the last snapshot."""
        self._answered = {answer.approval_id for answer in submission.answers}
        self._state = submission.state or {}
        self._state_sent = False
        self._takes_parts = request.declares_version

    def results(self, thread: Thread) -> list[Event]:
        """The results that the client lacks, in the order of their calls."""
        found: list[Event] = []
        for entry in thread.transcript:
            if type(entry) is Turn and entry.calls:
                for call in entry.calls:
                    if call.status in ("ready", "running"):
                        break
                    if self._lacks_result(call):
                        self.messages[call.message_id] = None
                        self.resumed |= call.id not in self.streamed_calls
                        found.append(result_event(call))
        return found

    def state(self, thread: Thread, whole: bool = False) -> list[Event]:
        """Send a delta during a run, and the whole at its end: the client may have edited it."""
        before, after = self._state, thread.state.value
        self._state = after
        if whole:
            return [events.StateSnapshot(after)] if after or before or self._state_sent else []
        if before is after or jsontext.same(before, after):
            return []
        # A client that sent no state may hold nothing for a delta to apply to.
        has_base, self._state_sent = bool(before) or self._state_sent, True
        delta = events.state_delta(before, after)
        return [delta] if has_base else [events.StateSnapshot(before), delta]

    def snapshots(self, thread: Thread, cards: list[ConfirmCall]) -> list[Event]:
        messages = snapshot.messages(thread.transcript, with_parts=self._takes_parts)
        messages += [card.message() for card in cards]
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
        if history.holds_result(self._submission, call):
            return False
        return call.id in self.calls or (
            call.approval is not None and call.approval.id in self._answered
        )
