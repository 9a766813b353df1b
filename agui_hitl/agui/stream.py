"""One client's view of a run, as AG-UI events."""

from typing import Any

from ag_ui.core import PROTOCOL_VERSION

from agui_hitl.agui import confirm, interrupts
from agui_hitl.agui.mirror import Mirror
from agui_hitl.agui.outbox import Outbox
from agui_hitl.agui.request import RunRequest
from agui_hitl.core import events
from agui_hitl.core.errors import Error
from agui_hitl.core.events import Event
from agui_hitl.core.thread import Run, Thread
from agui_hitl.core.values import new_id


class Stream:
    """Fed from memory or from the log, alike: it drops whatever the client already has.

    Deltas and calls are passed on. Results, state, snapshots and pauses are read off the thread.
    """

    def __init__(self, request: RunRequest, *, reports_failure: bool = True) -> None:
        self.outbox = Outbox()
        self.ending: tuple[Thread | None, Event] | None = None
        """The thread as last shown, and the terminal event."""
        self._request = request
        self._reports_failure = reports_failure
        self._client = Mirror(request)
        self._thread_id, self._run_id = request.submission.thread_id, request.submission.run_id
        self._holds_interrupts = request.submission.resumes
        self._open_message: str | None = None
        self._open_call: str | None = None
        self._closers: list[Event] = []
        self.outbox.put(events.RunStarted(self._thread_id, self._run_id, PROTOCOL_VERSION))

    def release_client(self) -> None:
        """Go on in a second run, if the client holds interrupts.

        It refuses to send anything until a RUN_FINISHED clears them, so an error or a dropped
        connection in the run that answers them would lock the chat.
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
        if isinstance(event, events.TextContent | events.ReasoningContent):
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
        asked = (answer.ask_id for answer in self._request.submission.answers)
        if self._request.submission.resumes and (
            unknown := [a for a in asked if not thread.asked(a)]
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
            cards = [confirm.write(thread, call) for call in thread.waiting_calls if call.ask]
        state = self._client.state(thread, whole=True)
        # A client without the history gets its cards in the snapshot, which keeps them in order.
        for card in cards if self._client.messages else ():
            if card.message_id not in self._client.messages:
                self._client.messages[card.message_id] = None
                self.outbox.put(*card.events())
        self.outbox.put(*state, *self._client.snapshots(thread, cards))

    def _outcome(self, thread: Thread, run: Run | None) -> dict[str, Any] | None:
        waiting = thread.waiting_calls
        asking = [call for call in waiting if call.ask]
        if asking and self._request.dialect == "interrupt":
            return {
                "type": "interrupt",
                "interrupts": [interrupts.write(thread, call) for call in asking],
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
