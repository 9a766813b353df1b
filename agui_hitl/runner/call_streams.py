"""Showing calls while the model writes them.

A page runs a front-end call once its arguments parse. So the closing brace is held back until the
call is stored and valid, and what a client has of any other call is never a JSON object.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from agui_hitl.core import events, jsontext, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.events import Event
from agui_hitl.core.limits import LIST_ITEMS
from agui_hitl.core.values import new_call_id, well_formed
from agui_hitl.models.base import CallDelta, ModelCall
from agui_hitl.runner.toolbox import Offer

_MAY_END_IT = "} \t\r\n"
_GROWTH = 0.005
"""The least that a piece adds, as a share. A client parses all the arguments again for each."""


@dataclass(slots=True)
class _Stream:
    name: str
    id: str = field(default_factory=new_call_id)
    sent: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    chars: int = 0
    next_piece_at: float = 0
    rest: str | None = None
    """What completes the arguments, once the reply has shown which call this is."""


class CallStreams:
    """The calls of one turn. Those that are not streamed are sent whole when it is stored."""

    def __init__(
        self, turn_id: str, offer: Offer, streams_all: bool, emit: Callable[[Event], None]
    ) -> None:
        self._turn_id = turn_id
        self._emit = emit
        self._predictions = {name: t.predict for name, t in offer.tools.items() if t.predict}
        self._names = {*offer.tools, *offer.client_tools} if streams_all else {*self._predictions}
        self._streams: dict[int, _Stream] = {}
        self._has_predicted = False
        self.dropped: list[Call] = []
        """After `break_off`, what clients were shown as predictions, as calls that never ran."""

    @property
    def are_wanted(self) -> bool:
        return bool(self._names)

    @property
    def have_begun(self) -> bool:
        return bool(self._streams)

    def takes(self, delta: CallDelta) -> bool:
        if delta.index in self._streams:
            return True
        return delta.name in self._names and len(self._streams) < LIST_ITEMS

    def add(self, delta: CallDelta) -> None:
        stream = self._streams.get(delta.index) or self._streams.setdefault(
            delta.index, _Stream(delta.name)
        )
        text = well_formed(delta.text)
        stream.chars += len(text)
        if stream.chars < stream.next_piece_at or not (safe := text.rstrip(_MAY_END_IT)):
            stream.held.append(text)
            return
        stream.next_piece_at = stream.chars * (1 + _GROWTH)
        piece, stream.held = "".join([*stream.held, safe]), [text[len(safe) :]]
        if not stream.sent:
            if stream.name in self._predictions and not self._has_predicted:
                self._has_predicted = True
                self._emit(events.predict_state(self._predictions))
            # Not before there is a piece, since a page takes empty arguments for `{}`.
            self._emit(events.CallStart(stream.id, stream.name, self._turn_id))
        stream.sent.append(piece)
        self._emit(events.CallArgs(stream.id, piece))

    def id_for(self, call: ModelCall) -> str:
        """The id under which a call was streamed. One that differs from its stream gets another."""
        for stream in self._begun():
            if stream.rest is None and stream.name == call.name:
                sent, whole = "".join(stream.sent), well_formed(call.arguments)
                if whole.startswith(sent):
                    stream.rest = whole[len(sent) :]
                    return stream.id
        return new_call_id()

    def endings(self, calls: Sequence[Call]) -> list[Event]:
        """The events that end every stream, and that give clients the rest of the stored calls."""
        streams = {stream.id: stream for stream in self._begun()}
        stored = {call.id for call in calls}
        found: list[Event] = [events.CallEnd(id) for id in streams if id not in stored]
        if not self._has_predicted and any(call.predicts for call in calls):
            found.append(events.predict_state(self._predictions))
        for call in calls:
            if (stream := streams.get(call.id)) is None:
                found += events.call_events(call.id, call.name, call.arguments, self._turn_id)
                continue
            if stream.rest and call.status != "failed":
                found.append(events.CallArgs(call.id, stream.rest))
            found.append(events.CallEnd(call.id))
        return found

    def break_off(self) -> None:
        for event in self.endings(()):
            self._emit(event)
        self.dropped = [self._dropped(s) for s in self._begun() if s.name in self._predictions]
        self._streams = {}

    def _dropped(self, stream: _Stream) -> Call:
        predicts = self._predictions[stream.name]
        shown = predictions.so_far(predicts, "".join(stream.sent))
        args = jsontext.dumps({predicts[key]: value for key, value in shown.items()})
        arguments = args if jsontext.loads_object(args) else "{}"
        return Call(stream.id, stream.name, arguments, "cancelled", predicts=predicts)

    def _begun(self) -> list[_Stream]:
        return [stream for stream in self._streams.values() if stream.sent]
