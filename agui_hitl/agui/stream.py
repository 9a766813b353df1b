"""What one client is sent of a run, as AG-UI events."""

from collections.abc import Callable, Sequence
from typing import Any

from ag_ui.core import PROTOCOL_VERSION

from agui_hitl.agui import dialects
from agui_hitl.agui.client_copy import ClientCopy
from agui_hitl.agui.outbox import Outbox
from agui_hitl.agui.request import RunRequest
from agui_hitl.agui.subagents import OpenSubagents, SubagentEvent
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import events
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import Error
from agui_hitl.core.events import Event
from agui_hitl.core.jsontext import Json
from agui_hitl.core.parts import Run
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import new_id

_DELTAS = (events.TextContent, events.ReasoningContent)


class ClientStream:
    """Turns a run into the events for one client, leaving out what that client already has.

    It is told of the run by the loop or from the thread's log, alike. Text, calls and progress are
    passed on. Results, state, snapshots and cards are read off the thread.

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
        self._client = ClientCopy(request)
        self._thread_id, self._run_id = request.submission.thread_id, request.submission.run_id
        self._holds_interrupts = request.submission.resumes
        self._open_message: str | None = None
        self._open_calls: dict[str, Event] = {}
        """The event that ends each."""
        self._subagents = OpenSubagents(request)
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
        elif isinstance(event, SubagentEvent):
            if passed := self._subagents.take(event):
                self._close_all()
                self.outbox.put(*passed)
        elif isinstance(event, events.Attributed) and not self._admits(event):
            return
        elif isinstance(event, events.TextStart):
            self._open(event, events.text_brackets(event.message_id))
        elif isinstance(event, events.ReasoningStart):
            self._open(event, events.reasoning_brackets(event.message_id))
        elif isinstance(event, events.TextEnd | events.ReasoningEnd):
            self._close()
        elif isinstance(event, events.CallStart):
            self._open_a_call(event)
        elif isinstance(event, events.CallArgs | events.CallEnd):
            self._go_on_with_call(event)
        elif isinstance(event, events.CallResult):
            self._pass_subagents_result(event)
        elif isinstance(event, events.ActivitySnapshot) and not self.outbox.full:
            self.outbox.put(*self._client.progress(event))
        elif isinstance(event, events.Custom):
            self._client.note_prediction()
            self.outbox.put(event)

    def sync(self, thread: Thread) -> None:
        if self.outbox.closed or self.outbox.full:
            return
        client = self._client
        self.outbox.put(*client.results(thread), *client.work(thread), *client.state(thread))
        # A resumed run's first snapshot already holds every real result.
        if self._client.resumed and not thread.foreground:
            self.outbox.put(*self._client.snapshots(thread, []))

    def restate(self, thread: Thread) -> None:
        """Show a run in progress to a client that has nothing."""
        self.outbox.put(*self._client.snapshots(thread, []), *self._client.state(thread, True))

    def end(self, thread: Thread, run: Run | None) -> None:
        if self.outbox.closed:
            return
        if run and run.code and run.error and self._reports_failure:
            self._show(thread)
            self._fail(thread, events.RunError(run.error, run.code))
            return
        interrupts = self._interrupts(thread)
        self._show(thread, interrupts)
        outcome = self._outcome(thread, run, interrupts)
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
        if thread:
            self._show(thread)
        else:
            self._close_all()
            self.outbox.put(*self._subagents.suspend(None), *self._client.without_predictions())
        self._fail(thread, events.RunError(str(error), error.code))

    def _show(self, thread: Thread, interrupts: Sequence[Json] = ()) -> None:
        self._close_all()
        self.outbox.put(*self._subagents.suspend(thread, interrupts), *self._client.results(thread))
        cards = []
        if self._request.dialect == "confirm_changes":
            cards = [
                dialects.write_confirm(self._describe(thread, call), approval_of(call).round)
                for call in thread.cards
            ]
        state = self._client.state(thread, whole=True)
        # A client without the history gets its cards in the snapshot, which keeps them in order.
        for card in cards if self._client.messages else ():
            if card.message_id not in self._client.messages:
                self._client.messages[card.message_id] = None
                self.outbox.put(*card.events())
        self.outbox.put(*state, *self._client.snapshots(thread, cards))

    def _interrupts(self, thread: Thread) -> list[Json]:
        asking = thread.cards if self._request.dialect == "interrupt" else []
        return [dialects.write_interrupt(self._describe(thread, call)) for call in asking]

    def _outcome(self, thread: Thread, run: Run | None, interrupts: list[Json]) -> Json | None:
        if interrupts:
            return {"type": "interrupt", "interrupts": interrupts}
        if thread.cards or not self._request.declares_version:
            return None
        if run and run.status == "stopped":
            return {"type": "cancelled"}
        waiting = (call for call in thread.foreground if call.status == "waiting")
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

    def _admits(self, event: events.Attributed) -> bool:
        if event.subagent_run_id is None:
            return True
        # Clients keep reasoning that a snapshot lacks, so a sub-agent's would stay in the chat.
        is_reasoning = isinstance(event, events.ReasoningStart)
        return not is_reasoning and self._subagents.admits(event.subagent_run_id)

    def _pass_subagents_result(self, result: events.CallResult) -> None:
        """The agent's own results are read off the thread instead."""
        is_new = result.message_id not in self._client.messages
        if result.subagent_run_id and is_new and not self.outbox.full:
            self._client.messages[result.message_id] = None
            self.outbox.put(result)

    def _open(
        self, start: events.TextStart | events.ReasoningStart, brackets: events.Brackets
    ) -> None:
        # Also ends a message that a dead worker left open.
        self._close()
        if start.message_id not in self._client.messages and not self.outbox.full:
            openers, self._closers = (
                [events.attributed(event, start.subagent_run_id) for event in side]
                for side in brackets
            )
            self._client.messages[start.message_id] = None
            self._open_message = start.message_id
            self.outbox.put(*openers)

    def _open_a_call(self, start: events.CallStart) -> None:
        self._close()
        call_id = start.tool_call_id
        if call_id in self._open_calls:
            # The log is being read from its start, and would repeat the pieces.
            self._go_on_with_call(events.CallEnd(call_id))
        if call_id in self._client.calls:
            return
        self._client.streamed_calls.add(call_id)
        # A reader that has stalled gets the call in the closing snapshot.
        if not self.outbox.full:
            self._client.calls.add(call_id)
            self._client.messages[start.parent_message_id] = None
            self._open_calls[call_id] = events.CallEnd(
                call_id, subagent_run_id=start.subagent_run_id
            )
            self.outbox.put(start)

    def _go_on_with_call(self, event: events.CallArgs | events.CallEnd) -> None:
        if (call_id := event.tool_call_id) not in self._open_calls:
            return
        # Even to a reader that has stalled, since a call's pieces are few.
        if isinstance(event, events.CallArgs):
            self.outbox.put_delta(event)
        else:
            self.outbox.put(self._open_calls.pop(call_id))

    def _close_all(self) -> None:
        self._close()
        self.outbox.put(*self._open_calls.values())
        self._open_calls = {}

    def _close(self) -> None:
        if self._closers:
            self.outbox.put(*self._closers)
        self._open_message, self._closers = None, []
