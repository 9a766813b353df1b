"""How much a worker accepts, and how much a thread may therefore hold."""

from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from agui_hitl.core import jsontext
from agui_hitl.core.calls import Content, flattened, left_out, text_part
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import Error, TooLarge
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Duration, seconds, shorten

LIST_ITEMS = 1_000
"""The most items in a request's `tools`, `context` or `resume`, or in a list of one message."""

# What a call takes in a snapshot beyond what it takes in the store.
_BYTES_PER_CALL = 150
_VALUES_PER_CALL = 10
_NO_ROOM = "the thread has no room for it"
_RESULT_LEVELS = 4
"""How deep a request holds a result's content, or its structured form."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The sizes and rates past which a worker refuses a request.

    Clients post a thread's whole history with each run, so the limits on a request also bound
    what a model or a tool may add to a thread.

    Args:
        body_bytes: The size of a request's body.
        depth: The levels of nesting in a request's JSON.
        values: The members and items in a request's JSON.
        messages: The messages in a request.
        id_chars: The length of a thread, run, message or call id. It is at least 64.
        result_chars: The length at which a tool's result is cut.
        thread_bytes: The size of a thread's messages and state. A snapshot is one frame, and the
            JS client gives up on a frame of about 10 Mi characters.
        runs: The runs in progress on one worker.
        streams: The open event streams on one worker.
        requests_per_minute: The requests of one caller to one worker.
        busy_wait: How long a new message waits for the thread's current run, in seconds or as a
            `timedelta`.
        mcp_hold: How long an MCP call waits for its approval before it is answered as pending. Keep
            it below the clients' timeouts, of which the shortest known is 5 seconds.
        parallel_calls: The calls of one run that overlap. More of them wait until those have ended.
        background_calls: The calls that one thread has in the background. A further one pauses.
        subagent_depth: How many times a task may be handed down, from agent to sub-agent.
        subagent_turns: The model turns of all sub-agents together, for one user message, one
            report, or one task in the background.
    """

    body_bytes: int = 16 * 2**20
    depth: int = jsontext.DEFAULT_DEPTH
    values: int = jsontext.DEFAULT_VALUES
    messages: int = 20_000
    id_chars: int = 256
    result_chars: int = 200_000
    thread_bytes: int = 8 * 2**20
    runs: int = 2_000
    streams: int = 4_000
    requests_per_minute: int = 30_000
    busy_wait: Duration = 5.0
    mcp_hold: Duration = 3.0
    parallel_calls: int = 16
    background_calls: int = 50
    subagent_depth: int = 3
    subagent_turns: int = 100

    def __post_init__(self) -> None:
        for name in ("busy_wait", "mcp_hold"):
            object.__setattr__(self, name, seconds(getattr(self, name)))
        for name, value in asdict(self).items():
            if not value > 0:
                raise ValueError(f"Limits.{name} must be above zero, not {value!r}.")
        if not isinstance(self.parallel_calls, int):
            raise ValueError("Limits.parallel_calls must be a whole number.")
        if self.id_chars < 64:
            raise ValueError("Limits.id_chars must be at least 64: clients send our ids back.")


class Room:
    """How much more a thread can take, so that its client can always send all of it back.

    A thread takes new messages until it is full. Beyond that lies a reserve, which lets the last
    reply, its cards, their answers and their results in.
    """

    def __init__(self, thread: Thread, limits: Limits) -> None:
        self._limits = limits
        self._thread = thread
        self._most_bytes = min(limits.thread_bytes, limits.body_bytes * 3 // 4)
        self._reserve = _reserve(limits)
        turns = [entry for entry in thread.transcript if isinstance(entry, Turn)]
        self._calls = sum([len(turn.calls) for turn in turns])
        thoughts = sum([1 for turn in turns if turn.reasoning])
        reports = sum([call.progress is not None for turn in turns for call in turn.calls])
        self._messages = len(thread.transcript) + self._calls + thoughts + reports
        data = msgspec.json.encode([thread.transcript, thread.state, *thread.subturns.values()])
        self._free_bytes = self._most_bytes - len(data) - (self._calls + reports) * _BYTES_PER_CALL
        self._stored_bytes = len(data)
        self._has_too_many_values = self._passes_values(data, 0.9)

    @property
    def reply_bytes(self) -> int:
        """The most that the model's next turn may take."""
        return self._free_bytes + self._reserve // 2

    def check(self, with_reserve: bool = False) -> None:
        """Raise TooLarge if the thread is full, or if even its reserve is used up."""
        limits = self._limits
        if self._free_bytes + (self._reserve if with_reserve else 0) < 0:
            reached = f"would pass its limit of {self._most_bytes} bytes"
        elif not with_reserve and self._messages > limits.messages * 0.9:
            reached = f"is near its limit of {limits.messages} messages"
        elif self._has_too_many_values and not (with_reserve and self._values_fit(0.99)):
            reached = f"is near its limit of {limits.values} JSON values"
        else:
            return
        advice = "Send something smaller, start a new thread, or fork it at an earlier message."
        raise TooLarge(f"The thread {reached}. {advice}", code="thread_too_large")

    def takes_turn(self, turn: Turn) -> bool:
        """Whether the model's turn fits, with a result for each call and an answer to each card."""
        calls, cards = len(turn.calls), sum(1 for call in turn.calls if call.approval)
        messages = self._messages + 1 + bool(turn.reasoning) + calls + cards
        size = len(msgspec.json.encode(turn)) + calls * _BYTES_PER_CALL
        if messages > self._limits.messages or size > self.reply_bytes:
            return False
        return self._stored_bytes + size < self._limits.values * 1.8 or self._values_fit(0.95, turn)

    def takes_state(self, value: Any) -> bool:
        """Whether a tool's new state fits, with room left for the chat to go on."""
        growth = len(msgspec.json.encode(value)) - len(
            msgspec.json.encode(self._thread.state.value)
        )
        if growth > max(0, self._free_bytes):
            return False
        return not self._passes_values(msgspec.json.encode([self._thread.transcript, value]), 0.8)

    def takes_result(self, value: Any) -> bool:
        """Whether a tool's parts or data fit, with room left for the chat to go on."""
        data = msgspec.json.encode(value)
        if len(data) > self._free_bytes - _spare(self._most_bytes):
            return False
        try:
            jsontext.loads(data, "The result", self._limits.depth - _RESULT_LEVELS)
        except Error:
            return False
        held = msgspec.json.encode([self._thread.transcript, self._thread.state])
        return not self._passes_values(b"[%b,%b]" % (held, data), 0.8)

    def _values_fit(self, share: float, turn: Turn | None = None) -> bool:
        data = msgspec.json.encode([self._thread.transcript, self._thread.state, turn])
        return not self._passes_values(data, share, len(turn.calls) if turn else 0)

    def _passes_values(self, data: bytes, share: float, more_calls: int = 0) -> bool:
        most = int(self._limits.values * share) - (self._calls + more_calls) * _VALUES_PER_CALL
        return most <= 0 or jsontext.has_more_values(data, most)


def cards_fit(thread: Thread, limits: Limits) -> bool:
    """Whether a snapshot with the thread's open cards stays within the limits."""
    # A card repeats its request and holds the arguments twice, all escaped once more.
    extra = sum(
        4 * len(call.arguments.encode()) + 2 * len(msgspec.json.encode(call.approval))
        for call in thread.cards
    )
    spare = _reserve(limits) // 2
    return extra < spare or extra < Room(thread, limits).reply_bytes + spare


def fit_result(thread: Thread, result: str, limits: Limits) -> str:
    """Cut a tool's result to `result_chars`, and further if the thread has no room for it."""
    turn = thread.last_turn
    always_kept = min(1_000, _reserve(limits) // 4 // (len(turn.calls) + 1 if turn else 1))
    chars = min(len(result), limits.result_chars)
    if (size := len(msgspec.json.encode(result[:chars]))) > always_kept:
        most = max(always_kept, Room(thread, limits).reply_bytes - _reserve(limits) // 2)
        while chars and size > most:
            chars = chars * most // size
            size = len(msgspec.json.encode(result[:chars]))
    return shorten(result, chars)


def fit_content(thread: Thread, content: Content, limits: Limits) -> Content:
    """Cut a result's text as `fit_result` does, and put a note for each attachment without room."""
    if isinstance(content, str):
        return fit_result(thread, content, limits)
    room, parts = Room(thread, limits), _within(content, limits.result_chars)
    attachments = [at for at, part in enumerate(parts) if part["type"] != "text"]
    attachments.sort(key=lambda at: len(parts[at]["source"]["value"]))
    while not room.takes_result(parts):
        if not attachments:
            return fit_result(thread, flattened(content, _NO_ROOM), limits)
        # The largest goes first. Of very many, several go at once, since each try is slow.
        for _ in range(max(1, len(attachments) // 2 - 8)):
            at = attachments.pop()
            parts[at] = text_part(left_out(parts[at], _NO_ROOM))
    return parts


def structured_fits(thread: Thread, structured: Any, limits: Limits) -> bool:
    """Whether a result's data can be kept. It cannot be cut, and is often a copy of the text."""
    is_short = len(jsontext.dumps(structured)) <= limits.result_chars
    return is_short and Room(thread, limits).takes_result(structured)


def _within(parts: list[Json], chars: int) -> list[Json]:
    """Keep as many parts as a client may post back, and `chars` characters of their texts."""
    kept = []
    for part in parts[: LIST_ITEMS - 1]:
        if part["type"] == "text":
            text = part["text"]
            part, chars = part | {"text": shorten(text, chars)}, max(0, chars - len(text))
        kept.append(part)
    if more := len(parts) - len(kept):
        kept.append(text_part(f"[Cut here: {more} more parts.]"))
    return kept


def _spare(most_bytes: int) -> int:
    """What attachments leave free, since one can be the size of a long chat."""
    return most_bytes // 16


def _reserve(limits: Limits) -> int:
    return min(2**20, limits.body_bytes // 8)
