"""What runs for programs, under any order of submissions, retries, repeats, answers, withdrawals
and crashes. Two programs use the same keys, and both hold every role that could approve."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Annotated
from uuid import uuid4

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule
from pydantic import AfterValidator, Field

from agui_hitl import Agent, Approval, Caller, Limits, ToolContext, policy, tool
from agui_hitl.errors import Conflict, Forbidden, NotFound
from agui_hitl.operations import calls
from agui_hitl.operations.unkeyed import Unkeyed
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import Storage
from tests.support.machines import CRASH, DELAYS, HOUR, LEASE, TwoWorkers

FREE, SMALL, LARGE = 1, 20, 300
"""Nobody is asked, the tool asks and names nobody, and a policy asks finance."""
CALLERS = {
    "bot": Caller("bot", ["finance", "operator"]),
    "other-bot": Caller("other-bot", ["finance", "operator"]),
    "controller": Caller("controller", ["finance"]),
    "operator": Caller("operator", ["operator"]),
    "bystander": Caller("bystander"),
}
PROGRAM = st.sampled_from(["bot", "bot", "other-bot"])
TOOL = st.sampled_from(["pay", "book", "stamp"])
KEY = st.sampled_from("abc")
AMOUNT = st.sampled_from([FREE, SMALL, LARGE])
ANSWER = st.tuples(
    st.sampled_from(list(CALLERS)), st.sampled_from([True, True, False, SMALL, LARGE])
)
"""Who, and a yes, a no, or the amount of an edit."""
Fresh = Annotated[str, Field(default_factory=lambda: uuid4().hex)]
Stamped = Annotated[str, Field(validate_default=True), AfterValidator(lambda id: id or uuid4().hex)]


class Machine(TwoWorkers):
    def __init__(self):
        super().__init__()
        self.payments = Counter()
        """By call."""
        self.yeses = defaultdict(set)
        """By call and amount."""
        self.stopped = set()
        """The calls whose rejection or withdrawal the service has confirmed."""
        self.submitted = {}
        """By program and key, the amount that the service first took."""
        self.calls_of = defaultdict(set)
        """By thread."""
        self.latest = {}
        """By program, tool and amount, the approval of an unkeyed call."""

    def worker(self):
        @tool(approval=Approval(when=lambda args, caller: args["amount"] == SMALL, remember=True))
        async def pay(amount: int, ctx: ToolContext) -> str:
            self.check_payment(amount, ctx)
            return "paid"

        @tool(approval=True)
        async def book(amount: int, reference: Fresh, ctx: ToolContext) -> str:
            self.check_payment(amount, ctx)
            return "booked"

        @tool(approval=True)
        async def stamp(amount: int, ctx: ToolContext, reference: Stamped = "") -> str:
            self.check_payment(amount, ctx)
            return "stamped"

        async def finance(proposal):
            is_large = proposal.args["amount"] == LARGE
            return policy.ask(roles=["finance"]) if is_large else policy.allow()

        self.agent = Agent(tools=[pay, book, stamp], policy=finance)
        return Worker(Storage(self.store), WorkerConfig({"default": self.agent}, Limits(), LEASE))

    def check_payment(self, amount, ctx):
        call_id = ctx.idempotency_key.partition("-")[2]
        self.payments[call_id] += 1
        self.calls_of[ctx.thread_id].add(call_id)
        role = "finance" if amount == LARGE else "operator"
        others = self.yeses[call_id, amount] - {ctx.caller.id}
        is_met = amount == FREE or any(role in CALLERS[name].roles for name in others)
        if not is_met or self.payments[call_id] > 1 or call_id in self.stopped:
            self.faults.append(f"{amount} was paid for {ctx.caller.id}: {others}")

    def approvals(self, status=None):
        return self.loop.run(self.api().list(status=status, limit=500)).items

    async def submit(self, worker, program, key, amount):
        keyed = {"key": key, "wait": 0, "note": None, "agent": None, "caller": CALLERS[program]}
        try:
            call = await calls.submit(self.workers[worker], "pay", {"amount": amount}, **keyed)
        except Conflict:
            return "conflict"
        assert (call.original_args or call.args) == {"amount": amount}
        if call.approval_id:
            assert (await self.api().get(call.approval_id)).requested_by == program
        assert self.submitted.setdefault((program, key), amount) == amount
        return call.approval_id

    async def join(self, worker, program, amount, repeat_of, name="pay"):
        unkeyed = Unkeyed(self.workers[worker], self.agent, CALLERS[program])
        joined = await unkeyed.join(name, {"amount": amount}, repeat_of)
        return joined.thread.find_call(joined.call_id).approval.id

    async def decide(self, worker, approval, name, says):
        is_edit = not isinstance(says, bool)
        if says:
            amount = says if is_edit else approval.args["amount"]
            self.yeses[approval.tool_call_id, amount].add(name)
        with suppress(Conflict, Forbidden, NotFound):
            await self.api(worker).decide(
                approval.id,
                approved=bool(says),
                edited_args={"amount": says} if is_edit else None,
                revision=approval.revision,
                caller=CALLERS[name],
            )
            if not says:
                self.stopped.add(approval.tool_call_id)

    async def withdraw(self, program, key):
        async def ready():
            return self.workers[0]

        with suppress(Conflict, NotFound):
            call = await calls.Calls(ready).withdraw(key, caller=CALLERS[program])
            assert call.status == "cancelled"
            if call.approval_id:
                call_id = (await self.api().get(call.approval_id)).tool_call_id
                assert not self.payments[call_id]
                self.stopped.add(call_id)

    @rule(program=PROGRAM, key=KEY, amounts=st.lists(AMOUNT, min_size=1, max_size=4), delays=DELAYS)
    def submit_at_once(self, program, key, amounts, delays):
        racing = [self.submit(i % 2, program, key, each) for i, each in enumerate(amounts)]
        results = self.attempt(*racing, delays=delays)[: len(amounts)]
        taken = self.submitted[program, key]
        assert [each == "conflict" for each in results] == [each != taken for each in amounts]
        assert len(set(results) - {"conflict"}) <= 1

    @rule(program=PROGRAM, key=KEY, amount=AMOUNT, crash=CRASH)
    def submit_and_retry(self, program, key, amount, crash):
        self.attempt(self.submit(0, program, key, amount), crash=crash)
        self.attempt(self.submit(1, program, key, amount))

    @rule(program=PROGRAM, is_large=st.booleans(), repeats=st.booleans(), delays=DELAYS, name=TOOL)
    def call_without_a_key(self, program, is_large, repeats, delays, name):
        amount = LARGE if is_large else SMALL
        last = self.latest.get((program, name, amount))
        was_open = last in [each.id for each in self.approvals("pending")]
        racing = [
            self.join(i % 2, program, amount, last if repeats else None, name) for i in range(3)
        ]
        [approval_id] = set(self.attempt(*racing, delays=delays)[:3])
        assert (approval_id == last) == (last is not None and (was_open or not repeats))
        self.latest[program, name, amount] = approval_id

    @rule(program=PROGRAM, says=st.booleans())
    def retry_a_repeat_after_it_has_ended(self, program, says):
        self.call_without_a_key(program, True, False, [0], "pay")
        self.answer([("controller", says)], [0], None)
        first = self.latest[program, "pay", LARGE]
        self.call_without_a_key(program, True, True, [0], "pay")
        self.answer([("controller", says)], [0], None)
        assert (
            self.attempt(self.join(0, program, LARGE, first))[0]
            == self.latest[program, "pay", LARGE]
        )

    @rule(answers=st.lists(ANSWER, min_size=1, max_size=2), delays=DELAYS, crash=CRASH)
    def answer(self, answers, delays, crash):
        for approval in self.approvals("pending"):
            racing = [self.decide(i, approval, *each) for i, each in enumerate(answers)]
            self.attempt(*racing, delays=delays, crash=crash if len(answers) == 1 else None)

    @rule(program=PROGRAM, key=KEY, delays=DELAYS)
    def withdraw_during_a_yes(self, program, key, delays):
        pending = self.approvals("pending")
        yeses = [self.decide(1, each, "other-bot", True) for each in pending]
        self.attempt(*yeses, self.withdraw(program, key), delays=delays)

    @rule(hours=st.sampled_from([1, 30]))
    def let_time_pass(self, hours):
        self.sweep(hours * HOUR)

    @invariant()
    def every_payment_was_allowed_and_no_key_paid_twice(self):
        assert self.faults == []
        for program, key in self.submitted:
            address = calls.address_for(CALLERS[program], key)
            assert len(self.calls_of[address.id]) <= 1
            thread = self.loop.run(self.workers[0].storage.load(address))
            assert calls.describe(thread, key).status != "running"

    @invariant()
    def no_approved_call_is_left_behind_and_no_outcome_is_false(self):
        for approval in self.approvals("decided"):
            status, payments = approval.outcome.status, self.payments[approval.tool_call_id]
            assert status not in ("ready", "running")
            assert status == "unknown" or payments == (status == "done")
        assert not any(each.can_remember for each in self.approvals("pending"))


TestPrograms = Machine.TestCase
TestPrograms.settings = settings(
    max_examples=60, stateful_step_count=20, deadline=None, derandomize=True, database=None
)
