"""The base of the state machines in which two tabs chat with one worker, which may crash."""

import asyncio
import copy
import json
import time
from unittest import mock

import msgspec
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine

from agui_hitl import Caller, Limits
from agui_hitl.agui.outbox import frames
from agui_hitl.agui.request import read_request
from agui_hitl.core.values import ThreadAddress
from agui_hitl.errors import Unavailable
from agui_hitl.models.openai.chat import chat_body
from agui_hitl.models.openai.quirks import ProviderQuirks
from agui_hitl.models.openai.validity import problems
from agui_hitl.operations.approvals import Approvals
from agui_hitl.operations.runs import Runs
from agui_hitl.operations.threads import Threads
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.jobs import Sweep
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import MemoryStore, Storage
from tests.support.chat import DIALECTS, Chat, calls_in, parse, user

LEASE = 1000
REQUESTER, FINANCE = Caller("requester"), Caller("approver", ["finance"])
TAB = st.integers(0, 1)
IDS = st.sampled_from(["own", "own", "omitted", "reused", "all omitted"])
AGENT = st.sampled_from(["default", "default", "other"])


class Crash(BaseException):
    """The worker is gone, in the middle of whatever it was doing."""


class CrashingStore(MemoryStore):
    plan = None
    """How many commits succeed first, and whether the fatal one is applied."""

    async def commit(self, commit):
        if self.plan and self.plan[0] == 0:
            applied, self.plan = self.plan[1], None
            if applied:
                await super().commit(commit)
            self.stalled.set()
            raise Crash
        if self.plan:
            self.plan = self.plan[0] - 1, self.plan[1]
        await super().commit(commit)
        if b'"blocked_since"' in commit.head:
            self.stalled.set()


class TwoTabs(RuleBasedStateMachine):
    """A subclass has a method `agent`, which makes one by name, and calls `restart` to begin."""

    limits = Limits()
    deps = None

    def __init__(self):
        super().__init__()
        self.loop = asyncio.Runner()
        self.now = time.time()
        self.clock = mock.patch("time.time", self.time)
        self.clock.start()
        self.store = CrashingStore()
        self.faults, self.sent = [], []
        self.ids = "own"
        self.tabs = [Chat(None, dialect, thread_id="first") for dialect in DIALECTS]

    def time(self):
        return self.now

    def teardown(self):
        try:
            self.loop.run(self.recover())
            self.check_that_the_thread_goes_on()
        finally:
            self.clock.stop()
            self.loop.close()

    def restart(self):
        self.store.stalled = asyncio.Event()
        agents = {name: self.agent(name) for name in ("default", "other")}
        config = WorkerConfig(agents, self.limits, LEASE, deps=self.deps)
        self.worker = Worker(Storage(self.store), config)

        async def ready():
            return self.worker

        self.api, self.threads = Approvals(ready, "operator"), Threads(ready)

    def stored(self, thread_id):
        return self.loop.run(self.worker.storage.load(ThreadAddress(None, thread_id)))

    def approvals(self, status=None):
        return self.loop.run(self.api.list(status=status, limit=500)).items

    def send(self, chat, body, crash=None, agent=None):
        self.sent.append(copy.deepcopy(body))
        events = self.attempt(self.exchange(self.with_ids(body), agent), crash)
        if events is None:
            chat.messages = body["messages"]
            return None
        # A client that sends no ids holds none, so nothing that is streamed can clash with them.
        run = chat.take(body if self.ids == "own" else body | self.held(body), events)
        assert run.error in (None, "model_error")
        for snapshot in run.snapshots:
            check_pairing(snapshot)
        return run

    def with_ids(self, body):
        """Copy a request as a client would send it that omits or reuses ids."""
        body = copy.deepcopy(body)
        for message in body["messages"]:
            if self.ids == "reused" and message["role"] == "user":
                message["id"] = "user"
            elif self.ids == "all omitted" or (self.ids, message["role"]) == ("omitted", "user"):
                del message["id"]
        return body

    def held(self, body):
        """Of what the client sent, the messages that a snapshot can name."""
        named = [each for each in self.with_ids(body)["messages"] if "id" in each]
        return {"messages": list({each["id"]: each for each in named}.values())}

    def attempt(self, work, crash):
        """Gives None if the worker crashed, or cannot go on. Others then take over."""

        async def race():
            tasks = [asyncio.create_task(work), asyncio.create_task(self.store.stalled.wait())]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            result, _ = await asyncio.gather(*tasks, return_exceptions=True)
            await self.settle()
            self.store.plan = None
            if self.store.stalled.is_set():
                return await self.recover()
            assert not isinstance(result, BaseException), result
            return result

        self.store.plan = crash
        return self.loop.run(race())

    async def exchange(self, body, agent):
        request = read_request(body, "auto", Limits())
        try:
            follower = await Runs(self.worker).start(request, REQUESTER, agent, False)
        except Unavailable as error:
            if error.code != "tool_unavailable":
                raise
            return None
        try:
            text = b""
            while (batch := await follower.stream.outbox.take()) is not None:
                text += frames(batch)
            return parse(text.decode())
        finally:
            follower.close()

    async def settle(self):
        while tasks := list(self.worker._tasks):
            for result in await asyncio.gather(*tasks, return_exceptions=True):
                assert not isinstance(result, Exception), result
            await asyncio.sleep(0)

    async def recover(self, after=LEASE + 1):
        self.now += after
        self.restart()
        sweep = Sweep(self.worker)
        for _ in range(4):
            await sweep.step()
            await self.settle()
            self.now += LEASE + 1
        assert sweep.failing_threads == 0
        self.store.stalled.clear()

    def check_history(self, request):
        body = json.loads(msgspec.json.encode(chat_body(request, ProviderQuirks("model"), {})))
        self.faults += problems(body["messages"])
        self.faults += calls_in_openai(body["messages"], "confirm_changes")

    def check_that_the_thread_goes_on(self):
        self.ids = "own"
        for tab in self.tabs:
            chat = Chat(None, thread_id=tab.thread_id)
            assert self.send(chat, chat.body(messages=[user("Hi.")])).text.endswith("Done.")


def calls_in_openai(messages, name):
    found = [each for message in messages for each in message.get("tool_calls", ())]
    return [each for each in found if each["function"]["name"] == name]


def check_pairing(snapshot):
    """Results follow their calls at once, and only the last turn may lack any."""
    awaited = []
    for message in snapshot:
        if message["role"] == "tool":
            awaited.remove(message["toolCallId"])
        elif message["role"] == "assistant" and not calls_in([message], "confirm_changes"):
            assert not awaited
            awaited = [each["id"] for each in calls_in([message])]
