"""What a scenario plays with, and the checks that many scenarios share."""

import asyncio
from collections.abc import Sequence

import aiohttp

from .backend import Counter, Execution
from .endpoint import Endpoint, Exchange
from .history import parse_object, text_of
from .replies import Call, Reply, reply
from .tab import Dialect, Tab
from .verdicts import Failure, Json, NotApplicable, require
from .workers import Worker


class Scene:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        dialect: Dialect,
        counter: Counter,
        workers: Sequence[Worker] = (),
    ) -> None:
        self.counter, self.model, self.tools = counter.name, counter.model, counter.tools
        self.dialect, self.workers = dialect, workers
        self.endpoint = Endpoint(session, self.model)
        self.tab = Tab(self.endpoint, url, dialect, counter.name)

    def gated(self, delta: object = 5) -> Call:
        return Call("apply_delta", {"counter": self.counter, "delta": delta})

    def ungated(self) -> Call:
        return Call("get_value", {"counter": self.counter})

    async def parameters(self, tool: str, url: str | None = None) -> Json:
        """An optional tool's parameters, as the target offers them to the model."""
        tab = self.tab.on_new_thread()
        tab.url = url or tab.url
        await tab.say("Hello.")
        for offered in self.model.requests[-1].get("tools") or ():
            if offered["function"]["name"] == tool:
                return dict(offered["function"]["parameters"]["properties"])
        raise NotApplicable(f"the target has no tool {tool}")

    async def ask(self, *replies: Reply) -> Exchange:
        """The user writes, and the model answers with `replies`."""
        self.model.will(*replies)
        return await self.tab.say("Please change the value.")

    async def pause(self) -> str:
        """Bring up one card, and return the id of its call."""
        before = self.applied
        await self.ask(reply(self.gated()))
        self.expect_applied(*before)
        return self.tab.card.call_id

    async def approve_in_background(self) -> tuple[Json, asyncio.Task[Exchange]]:
        """Approve, and return the request and its task while the tool is still at work."""
        self.tools.release.clear()
        self.tab.choose(self.tab.card, True)
        request = self.tab.request()
        run = asyncio.create_task(self.tab.attempt(request))
        started = asyncio.create_task(self.tools.started.wait())
        try:
            await asyncio.wait([run, started], return_when=asyncio.FIRST_COMPLETED)
        finally:
            started.cancel()
        if not self.tools.started.is_set():
            raise Failure("the approved tool did not run", (await run).ending)
        return request, run

    async def carry_on(self) -> None:
        """One more message must get a reply, and must run nothing."""
        require(not self.tab.interrupts, "an interrupt is still open, so the chat is locked")
        before, asked = self.applied, len(self.model.requests)
        await self.tab.say("What is the value now?")
        require(len(self.model.requests) > asked, "the next message did not reach the model")
        self.expect_reply()
        self.expect_applied(*before)

    @property
    def applied(self) -> list[object]:
        """The delta of each execution of the gated tool, in order."""
        return [run.args["delta"] for run in self.tools.executions if run.tool == "apply_delta"]

    @property
    def history(self) -> list[Json]:
        """What the model was sent last."""
        require(self.model.requests, "the model was never called")
        return list(self.model.requests[-1]["messages"])

    def execution(self, tool: str = "apply_delta", delta: int | None = None) -> Execution:
        found = [run for run in self.tools.executions if run.tool == tool and _has(run.args, delta)]
        require(len(found) == 1, f"{tool} ran {len(found)} times instead of once")
        return found[0]

    def told(self, tool: str = "apply_delta", delta: int | None = None) -> str:
        """The result that the model last saw for its first call of `tool`."""
        history = self.history
        for position, message in enumerate(history):
            for call in message.get("tool_calls") or ():
                function = call["function"]
                if function["name"] == tool and _has(parse_object(function["arguments"]), delta):
                    later = history[position:]
                    return next(text_of(m) for m in later if m.get("tool_call_id") == call["id"])
        raise Failure(f"the model's history lacks the {tool} call and its result", history)

    def expect_applied(self, *deltas: object) -> None:
        seen = self.applied
        require(seen == list(deltas), f"the gated tool ran with {seen}, not with {list(deltas)}")

    def expect_told(self, tool: str = "apply_delta", delta: int | None = None) -> None:
        """The tool ran once, and the model saw its real result."""
        receipt, told = self.execution(tool, delta).receipt, self.told(tool, delta)
        require(receipt in told, f"the model saw {told!r} as the result of {tool}", self.history)

    def expect_shown(self, call_id: str, tab: Tab | None = None, delta: int | None = None) -> None:
        """The gated tool ran once, and the page shows its real result under `call_id`."""
        receipt = self.execution(delta=delta).receipt
        shown = (tab or self.tab).transcript.result(call_id)
        require(receipt in (shown or ""), f"the page shows {shown!r} as the call's result")

    def expect_explained(self, tool: str = "apply_delta", delta: int | None = None) -> None:
        """The model was given words for a call that has no real result."""
        told = self.told(tool, delta)
        answer = {"accepted", "approved"} & set(parse_object(told) or ())
        explained = told.strip() and not answer and "receipt-" not in told
        require(explained, f"the model saw {told!r} for a call with no result", self.history)

    def expect_reply(self) -> None:
        words = self.model.last_words
        shown = self.tab.transcript.text("assistant").count(words) if words else 0
        require(shown == 1, f"the page shows the model's reply {shown} times")


def _has(args: Json | None, delta: int | None) -> bool:
    return delta is None or (args or {}).get("delta") == delta
