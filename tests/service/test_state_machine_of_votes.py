"""Who may approve, under any order of votes, edits, outdated cards, reassignments, escalations and
crashes. Two tenants use the same names and thread id, and two workers race for the last votes."""

import asyncio
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from agui_hitl import Agent, Approval, Limits, ToolContext, policy, tool
from agui_hitl.agui.outbox import frames
from agui_hitl.agui.request import read_request
from agui_hitl.errors import Conflict, Forbidden, InvalidInput, NotFound
from agui_hitl.operations.runs import Runs
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.worker import Worker
from agui_hitl.storage import Storage
from agui_hitl.testing import ScriptedModel
from tests.company.firm import LARGE, ROLES, person, reply, tiers
from tests.support.chat import DIALECTS, Chat, parse
from tests.support.machines import CRASH, DELAYS, HOUR, LEASE, TwoWorkers

HUGE = 10 * LARGE
"""From here on, a second rule asks for someone from legal."""
REQUESTERS = {"acme": "requester", "globex": "bookkeeper", None: "requester"}
"""In one tenant, the requester is in finance."""
TENANT = st.sampled_from(["acme", "acme", "globex", None])
NAME = st.sampled_from(["controller", "treasurer", "controller", *ROLES])
SAYS = st.sampled_from(["yes"] * 5 + ["always", "raise", "lower", "no"])
ANSWER = st.tuples(NAME, SAYS, st.booleans())
"""Who, what, and whether they look at the call first or answer what they last saw."""


@dataclass
class Amount:
    """What happened to one amount. No two proposals or edits share one."""

    yeses: set = field(default_factory=set)
    """The people of its own tenant who have tried to say yes to it."""
    counted: set = field(default_factory=set)
    """Those whose vote the service has confirmed."""
    was_edited_in: bool = False
    payments: int = 0


class Machine(TwoWorkers):
    def __init__(self):
        super().__init__()
        self.serial = itertools.count(2)
        self.amounts = defaultdict(Amount)
        self.added_roles = defaultdict(set)
        """By call, the roles that an operator has named, or that an escalation may have."""
        self.rejected, self.granted, self.last_seen = set(), set(), {}
        self.chats = {
            tenant: Chat(None, dialect, thread_id="thread")
            for tenant, dialect in zip(REQUESTERS, itertools.cycle(DIALECTS))
        }

    def worker(self):
        timers = {"remind_after": HOUR, "escalate_after": 2 * HOUR, "escalate_to": ["board"]}

        @tool(approval=Approval(when=False, remember=True, **timers))
        async def pay(amount: int, ctx: ToolContext) -> str:
            self.check_payment(amount, ctx)
            return "paid"

        async def by_amount(proposal):
            return tiers(proposal)

        async def legal(proposal):
            return (
                policy.ask(roles=["legal"]) if proposal.args["amount"] >= HUGE else policy.allow()
            )

        agent = Agent(ScriptedModel(reply, keep=0), tools=[pay], policy=[by_amount, legal])
        return Worker(Storage(self.store), WorkerConfig({"default": agent}, Limits(), LEASE))

    def pending(self, tenant):
        listing = self.api().list(status="pending", caller=person("operator", tenant))
        return self.loop.run(listing).items

    # What is allowed

    def check_payment(self, amount, ctx):
        tenant, call_id = ctx.caller.tenant, ctx.idempotency_key.partition("-")[2]
        known = self.amounts[tenant, amount]
        known.payments += 1
        roles = self.added_roles[call_id] | ({"finance"} if amount >= LARGE else set())
        signers = {name for name in known.yeses if roles.intersection(ROLES[name])}
        if amount >= HUGE:
            # Only someone who holds both roles counts twice.
            lawyers = {"counsel", "both", *(["director"] if "board" in roles else [])} & known.yeses
            others = [signers - {REQUESTERS[tenant]} - ({each} - {"both"}) for each in lawyers]
            is_met = any(len(each) >= 2 for each in others)
        elif amount >= LARGE:
            is_met = len(signers - {REQUESTERS[tenant]}) >= 2
        else:
            is_granted = tenant in self.granted and not known.was_edited_in
            is_met = bool(signers) or "requester" in known.yeses or is_granted
        if not is_met or known.payments > 1 or call_id in self.rejected:
            self.faults.append(f"{amount} was paid in {tenant}: {known}")

    def payload(self, tenant, shown, name, says):
        """Make an answer to what someone was shown, and note what it entitles the service to do."""
        if says == "no":
            return {"approved": False}
        amount, more = shown["amount"], {"remember": True} if says == "always" else {}
        if says in ("raise", "lower"):
            amount = next(self.serial) + (LARGE if says == "raise" else 0)
            more = {"editedArgs": {"amount": amount}}
            self.amounts[tenant, amount].was_edited_in = True
        self.amounts[tenant, amount].yeses.add(name)
        if (name, says) == ("requester", "always") and amount < LARGE:
            self.granted.add(tenant)
        return {"approved": True, **more}

    # Driving it

    async def send(self, tenant, body):
        request, caller = read_request(body, "auto", Limits()), person(REQUESTERS[tenant], tenant)
        follower, text = await Runs(self.workers[0]).start(request, caller, None, False), b""
        while (batch := await follower.stream.outbox.take()) is not None:
            text += frames(batch)
        follower.close()
        assert self.chats[tenant].take(body, parse(text.decode())).error is None

    async def decide(self, worker, approval, name, says, looks):
        key, tenant = (approval.id, name), approval.tenant
        shown = self.last_seen[key] = approval if looks else self.last_seen.get(key, approval)
        said = self.payload(tenant, shown.args, name, says)
        try:
            taken = await self.api(worker).decide(
                approval.id,
                approved=said["approved"],
                edited_args=said.get("editedArgs"),
                remember=said.get("remember", False),
                revision=shown.revision,
                caller=person(name, tenant),
            )
        except (Conflict, Forbidden, InvalidInput, NotFound):
            return
        if says == "no":
            self.rejected.add(approval.tool_call_id)
        elif taken.has_voted:
            self.amounts[tenant, taken.args["amount"]].counted.add(name)

    # Rules

    @rule(tenant=TENANT, is_large=st.booleans())
    def ask(self, tenant, is_large, large=LARGE):
        chat = self.chats[tenant]
        self.attempt(self.send(tenant, chat.body(messages=[])))
        if not chat.cards:
            amount = next(self.serial) + is_large * large
            self.attempt(self.send(tenant, chat.saying(str(amount))))
        for approval in self.pending(tenant):
            self.last_seen |= {(approval.id, name): approval for name in ROLES}

    @rule(tenant=TENANT, answer=ANSWER, worker=st.integers(0, 1), crash=CRASH)
    def answer(self, tenant, answer, worker, crash):
        for approval in self.pending(tenant):
            self.attempt(self.decide(worker, approval, *answer), crash=crash)

    @rule(tenant=TENANT, first=ANSWER, others=st.tuples(ANSWER, ANSWER), delays=DELAYS)
    def race_for_the_last_votes(self, tenant, first, others, delays):
        self.ask(tenant, True)
        for approval in self.pending(tenant):
            self.attempt(self.decide(0, approval, *first))
        for approval in self.pending(tenant):
            racing = [self.decide(i, approval, *each) for i, each in enumerate(others)]
            self.attempt(*racing, delays=delays)

    @rule(tenant=TENANT, delays=DELAYS)
    def two_from_finance_agree_at_once(self, tenant, delays):
        self.ask(tenant, True)
        for approval in self.pending(tenant):
            names = enumerate(["controller", "treasurer"])
            self.attempt(
                *(self.decide(i, approval, n, "yes", True) for i, n in names), delays=delays
            )
            if "finance" in approval.approver_roles and len(approval.rules) == 1:
                assert self.amounts[tenant, approval.args["amount"]].payments == 1

    @rule(tenant=TENANT, is_large=st.booleans())
    def grant_and_ask_again(self, tenant, is_large):
        """Left to chance, few examples would have a grant, or a director who is in time."""
        self.ask(tenant, False)
        self.answer(tenant, ("requester", "always", True), 0, None)
        self.ask(tenant, is_large)

    @rule(tenant=TENANT, is_large=st.booleans(), hours=st.sampled_from([1, 3]))
    def wait_and_ask_the_director(self, tenant, is_large, hours):
        self.ask(tenant, is_large)
        self.let_time_pass(hours)
        for name in ("director", "controller"):
            self.answer(tenant, (name, "yes", True), 1, None)

    @rule(tenant=TENANT, names=st.permutations(["director", "controller", "counsel", "both"]))
    def ask_two_rules_and_escalate(self, tenant, names):
        self.ask(tenant, True, HUGE)
        self.let_time_pass(3)
        for name in names:
            self.answer(tenant, (name, "yes", True), 0, None)

    @precondition(lambda self: any(chat.cards for chat in self.chats.values()))
    @rule(tenant=TENANT, says=SAYS, rival=ANSWER, delays=DELAYS)
    def answer_in_the_chat(self, tenant, says, rival, delays):
        """The card is as old as the chat's last request, and someone else answers meanwhile."""
        chat = self.chats[tenant]
        said = [self.payload(tenant, card["args"], REQUESTERS[tenant], says) for card in chat.cards]
        rivals = [self.decide(1, approval, *rival) for approval in self.pending(tenant)]
        if said:
            self.attempt(self.send(tenant, chat.answering(*said)), *rivals, delays=delays)

    @rule(tenant=TENANT, other=TENANT, name=NAME)
    def answer_from_another_tenant(self, tenant, other, name):
        for approval in self.pending(tenant) if other != tenant else ():
            deciding = self.api().decide(approval.id, approved=True, caller=person(name, other))
            [refusal] = self.loop.run(gathered(deciding))
            assert isinstance(refusal, NotFound)

    @rule(tenant=TENANT, role=st.sampled_from(["legal", "finance", "nobody"]))
    def reassign(self, tenant, role):
        for approval in self.pending(tenant):
            self.added_roles[approval.tool_call_id].add(role)
            self.amounts[tenant, approval.args["amount"]].counted.clear()
            operator = person("operator", tenant)
            self.attempt(self.api().reassign(approval.id, roles=[role], rule=0, caller=operator))

    @rule(hours=st.sampled_from([1, 3, 3, 30]))
    def let_time_pass(self, hours):
        for approval in (each for tenant in REQUESTERS for each in self.pending(tenant)):
            if self.now + hours * HOUR >= approval.requested_at.timestamp() + 2 * HOUR - 1:
                self.added_roles[approval.tool_call_id].add("board")
        self.sweep(hours * HOUR)

    # Invariants

    @invariant()
    def every_payment_was_allowed(self):
        assert self.faults == []

    @invariant()
    def no_vote_is_made_up_or_lost_and_no_met_call_waits(self):
        for tenant in REQUESTERS:
            for approval in self.pending(tenant):
                amount, rules = approval.args["amount"], approval.rules
                known, signed = (
                    self.amounts[tenant, amount],
                    {n for r in rules for n in r.signed_by},
                )
                assert approval.tenant == tenant
                assert known.counted <= signed <= known.yeses, approval
                quorums = [2, 1] if amount >= HUGE else [2] if amount >= LARGE else [1]
                assert [each.quorum for each in rules] == quorums
                assert any(each.missing for each in rules)


async def gathered(work):
    return await asyncio.gather(work, return_exceptions=True)


TestVotes = Machine.TestCase
TestVotes.settings = settings(
    max_examples=80, stateful_step_count=20, deadline=None, derandomize=True, database=None
)
