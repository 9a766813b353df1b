"""A browser tab: it holds a transcript, shows cards and answers them in one dialect."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import StrEnum
from uuid import uuid4

from . import jsontext
from .endpoint import Endpoint, Exchange
from .history import parse_object
from .transcript import Transcript
from .verdicts import Json, NotApplicable, require


class Dialect(StrEnum):
    CONFIRM = "confirm_changes"
    INTERRUPT = "interrupt"


@dataclass(frozen=True)
class Card:
    """A request for approval, with the arguments that the approver is shown."""

    id: str
    call_id: str
    args: Json
    steps: list[Json] = field(default_factory=list)
    schema: Json = field(default_factory=dict)

    def takes(self, key: str) -> bool:
        closed = self.schema.get("additionalProperties") is False
        return not closed or key in self.schema.get("properties", ())


def new_id() -> str:
    return str(uuid4())


@dataclass
class Tab:
    endpoint: Endpoint
    url: str
    dialect: Dialect
    counter: str
    thread_id: str = field(default_factory=new_id)
    tools: list[Json] = field(default_factory=list)
    transcript: Transcript = field(default_factory=Transcript)
    interrupts: list[Json] = field(default_factory=list)
    resume: list[Json] = field(default_factory=list)
    takes_snapshots: bool = True

    def duplicate(self) -> "Tab":
        return replace(self, transcript=deepcopy(self.transcript), resume=list(self.resume))

    def reloaded(self) -> "Tab":
        return replace(self, transcript=Transcript(), interrupts=[], resume=[])

    def on_new_thread(self) -> "Tab":
        return replace(self.reloaded(), thread_id=new_id())

    @property
    def cards(self) -> list[Card]:
        return self.interrupt_cards if self.dialect is Dialect.INTERRUPT else self.confirm_cards

    @property
    def interrupt_cards(self) -> list[Card]:
        cards = []
        for interrupt in self.interrupts:
            call = self.transcript.call(interrupt.get("toolCallId"))
            args = call and parse_object(call["function"]["arguments"])
            call_id, schema = interrupt.get("toolCallId", ""), interrupt.get("responseSchema")
            cards.append(Card(interrupt["id"], call_id, args or {}, schema=schema or {}))
        return cards

    @property
    def confirm_cards(self) -> list[Card]:
        cards = []
        for call in self.transcript.unanswered:
            if call["function"]["name"] == Dialect.CONFIRM:
                shown = parse_object(call["function"]["arguments"]) or {}
                call_id, args = shown.get("function_call_id", ""), shown.get("function_arguments")
                cards.append(Card(call["id"], call_id, args or {}, shown.get("steps", [])))
        return cards

    @property
    def card(self) -> Card:
        cards = self.cards
        require(len(cards) == 1, f"expected one open approval, found {len(cards)}")
        return cards[0]

    def write(self, text: str, *parts: Json) -> None:
        text = f"{text} ({self.counter})"
        content = [{"type": "text", "text": text}, *parts] if parts else text
        self.transcript.add({"id": new_id(), "role": "user", "content": content})

    def write_result(self, call_id: str, content: str) -> None:
        message = {"id": new_id(), "role": "tool", "toolCallId": call_id, "content": content}
        self.transcript.add(message)

    def choose(self, card: Card, verdict: object, **extra: object) -> None:
        """Click on a card. The next request carries the answer."""
        for key in extra:
            if not card.takes(key):
                raise NotApplicable(f"the interrupt's responseSchema does not allow {key}")
        if self.dialect is Dialect.INTERRUPT:
            payload = {"approved": verdict, **extra}
            self.resume.append({"interruptId": card.id, "status": "resolved", "payload": payload})
        else:
            answer = {"accepted": verdict, "steps": card.steps, **extra}
            self.write_result(card.id, jsontext.dumps(answer))

    def request(self, **overrides: object) -> Json:
        body: Json = {"threadId": self.thread_id, "runId": new_id()}
        body |= {"messages": deepcopy(self.transcript.messages), "tools": self.tools}
        body |= {"context": [], "state": {}, "forwardedProps": {}}
        if self.dialect is Dialect.INTERRUPT:
            body["protocolVersion"] = "1.0"
        if self.resume:
            body["resume"] = self.resume
        return body | overrides

    async def attempt(self, request: Json | None = None) -> Exchange:
        """Post a run that the target is free to refuse."""
        request = request or self.request()
        self.resume = []
        exchange = await self.endpoint.post(self.url, request)
        for event in exchange.events:
            if self.takes_snapshots or event["type"] != "MESSAGES_SNAPSHOT":
                self.transcript.apply(event)
        if exchange.all("RUN_FINISHED"):
            self.interrupts = exchange.interrupts
        return exchange

    async def send(self, request: Json | None = None) -> Exchange:
        """Post a run that must end well."""
        exchange = await self.attempt(request)
        require(not exchange.failed, "the run failed", exchange.ending)
        return exchange

    async def say(self, text: str, *parts: Json) -> Exchange:
        self.write(text, *parts)
        return await self.send()

    async def answer(self, verdict: bool, **extra: object) -> Exchange:
        self.choose(self.card, verdict, **extra)
        return await self.send()
