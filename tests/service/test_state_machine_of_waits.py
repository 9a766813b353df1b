"""Approvals in the background and sub-agents, under any order of messages, decisions, stops,
regenerates, copies, stale tabs, crashes, changes of policy, and deploys that lack an agent or tool.

A message, like a task, is a plan in JSON: a list of turns, each a list of steps. So the models have
no memory, and a regenerate proposes the same calls again.
"""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from itertools import takewhile

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from agui_hitl import Agent, Approval, Limits, ToolContext, ask_user, policy, tool
from agui_hitl.core import steps
from agui_hitl.core.parts import Run
from agui_hitl.core.values import ThreadAddress
from agui_hitl.errors import Conflict, Forbidden, InvalidInput, ModelError, NotFound, Unavailable
from agui_hitl.operations.runs import Runs
from agui_hitl.runner.jobs import Sweep
from agui_hitl.testing import ScriptedModel, call
from agui_hitl.types import Turn
from tests.support.chat import DIALECTS
from tests.support.tab import Tab
from tests.support.two_tabs import AGENT, FINANCE, IDS, LEASE, REQUESTER, TAB, TwoTabs

EFFECTS = ("pay", "wire", "note")
"""The first pauses the chat, the second waits in the background, and the third needs no yes."""
SUBAGENT = {"default": "billing", "other": "billing", "billing": "ledger"}


def plans(steps):
    return st.lists(st.lists(steps, min_size=1, max_size=3), min_size=1, max_size=2)


def or_task(steps):
    return steps | st.tuples(st.just("task"), plans(steps))


SERIAL = st.integers(0, 3)
"""They are few, so that calls repeat each other."""
KINDS = ["wire"] * 6 + ["pay"] * 3 + ["note"] * 2 + ["ask_user", "fail"]
PLAN = plans(or_task(or_task(st.tuples(st.sampled_from(KINDS), SERIAL))))
DEPTH = st.integers(0, 2)
SAYS = st.sampled_from(["yes"] * 4 + ["always", "edit", "no", "withdraw"])
DECISION = st.tuples(st.integers(0, 3), SAYS)
"""Which of the pending approvals, and what is said to it."""
CRASH = st.none() | st.tuples(st.integers(0, 9), st.booleans())
MEANWHILE = st.just({}) | st.dictionaries(
    st.integers(0, 4), st.sampled_from(["stop", "stop", "outage"]) | DECISION, max_size=2
)
"""What happens during a run, by the number of the model's turn or the tool that it falls into."""
POLICIES = st.sampled_from(["open", "open", "frozen", "finance"])
RELEASES = st.sampled_from(
    ["usual", "usual", "idempotent", "without wire", "without billing", "without ledger"]
)


def handed_down(plan, depth):
    return handed_down([[("task", plan)]], depth - 1) if depth else plan


def is_notice(entry):
    return not isinstance(entry, Turn) and "notice from the system" in entry.text


def id_of_call(ctx):
    return ctx.idempotency_key.partition("-")[2]


async def send_the_request_again(thread, now):
    steps.join(thread)
    return False


class Machine(TwoTabs):
    limits = Limits(background_calls=4, subagent_turns=12)

    def __init__(self):
        super().__init__()
        self.tabs = [Tab(None, dialect, thread_id="first") for dialect in DIALECTS]
        self.policy, self.release = "open", "usual"
        self.is_rolled_back = False
        """The worker that takes over is of the usual release."""
        self.has_lacked = self.has_stopped = self.comes_back = False
        self.meanwhile, self.moment = {}, 0
        self.thread_ids = ["first"]
        self.ran = {}
        """The amount of each call that has taken effect."""
        self.yeses = set()
        """Each call and amount that someone has said yes to, and who."""
        self.grants = set()
        """Each thread, agent and tool for which someone has asked for a grant, and who."""
        self.stopped = set()
        """The calls of the chat whose run was stopped while they waited for their dependencies."""
        self.told = set()
        """The calls in the background whose end the model has been asked to speak of."""
        self.restart()

    # The service

    def agent(self, name):
        if name == "default":
            self.built = {}
        if name not in self.built:
            tools = [ask_user, *(self.effect(name, each) for each in EFFECTS if self.has(each))]
            if name in SUBAGENT and self.has(SUBAGENT[name]):
                tools.append(self.agent(SUBAGENT[name]).as_tool())

            async def reply(request):
                return await self.reply(name, request)

            self.built[name] = Agent(
                ScriptedModel(reply, keep=0),
                name=name,
                tools=tools,
                policy=[self.judge] if name == "default" else [],
                stream_arguments=name in ("other", "ledger"),
            )
        return self.built[name]

    def has(self, name):
        return self.release != f"without {name}"

    async def judge(self, proposal):
        if self.policy == "frozen" and proposal.tool in EFFECTS:
            return policy.deny("Frozen.")
        if self.policy == "finance" and proposal.tool in ("pay", "wire"):
            return policy.ask(roles=["finance"])
        return policy.allow()

    def effect(self, agent, name):
        async def function(serial: int, amount: int, root: str, ctx: ToolContext) -> str:
            self.check_effect(agent, name, amount, root, ctx)
            await self.let_others_in()
            return f"{name} {amount}"

        rules = name != "note" and Approval(remember=True, background=name == "wire")
        is_idempotent = self.release == "idempotent"
        return tool(name=name, approval=rules, idempotent=is_idempotent, parallel=True)(function)

    async def reply(self, agent, request):
        self.check_history(request)
        if await self.let_others_in() == "outage":
            return ModelError("Down.")
        history = request.history
        self.note_what_is_told(history)
        if agent in ("billing", "ledger") and isinstance(history[-1], Turn):
            own = {None, *(each.id for each in history[-1].calls)}
            if any(each.joined not in own for each in history[-1].calls):
                self.faults.append(f"{agent} goes on without the result of a call that it joined.")
        turns = len(list(takewhile(lambda entry: isinstance(entry, Turn), reversed(history))))
        asked = history[-1 - turns] if turns < len(history) else None
        if asked is None or is_notice(asked) or asked.text == "Hi.":
            return "Done."
        said = json.loads(asked.text)
        root, plan = said if agent in ("billing", "ledger") else (agent, said)
        if turns >= len(plan):
            return f"{agent}: Done."
        return ["Working.", *(self.step(agent, root, *each) for each in plan[turns])]

    def step(self, agent, root, kind, detail):
        """`root` names the agent that the user spoke to, whose policy binds the call."""
        if kind == "task":
            return call(SUBAGENT.get(agent, "nobody"), task=json.dumps([root, detail]))
        if kind == "ask_user":
            return call(kind, question="Which?")
        if kind == "fail":
            return ModelError("Down.") if agent != root else call("nothing")
        return call(kind, serial=detail, amount=1, root=root)

    async def let_others_in(self):
        event, self.moment = self.meanwhile.pop(self.moment, None), self.moment + 1
        # Those others are not the worker that is about to crash.
        plan, self.store.plan = self.store.plan, None
        if event == "stop":
            await self.stop()
        elif isinstance(event, tuple):
            await self.decide(*event)
        self.store.plan = plan
        return event

    async def stop(self):
        for thread_id in self.thread_ids:
            await Runs(self.worker).stop(thread_id, REQUESTER)
        for _ in range(10):
            await asyncio.sleep(0)

    async def stop_while_building(self, caller):
        """As the factory of dependencies, this stops the run of a call that is about to start."""
        rejoined = []
        for thread_id in self.thread_ids:
            thread = await self.worker.storage.load(ThreadAddress(None, thread_id))
            calls = {each.id: each for each in thread.calls()} if thread else {}
            for each in calls.values():
                if each.status == "running" and not self.has_stopped:
                    self.has_stopped = True
                    await self.stop()
                    if self.comes_back:
                        rejoined.append(thread.address)
                    elif not any(calls[id].background for id in (each.id, *above(each, calls))):
                        self.stopped.add(each.id)
        yield
        for address in rejoined:
            await self.worker.enter(address, send_the_request_again)

    # What is allowed

    def check_effect(self, agent, name, amount, root, ctx):
        call_id, rules = id_of_call(ctx), self.policy if root == "default" else "open"
        what = f"{agent}'s {name} of {amount} for {root}"
        if rules == "frozen":
            self.faults.append(f"{what} ran although the policy of {root} denies it.")
        if call_id in self.stopped:
            self.faults.append(f"{what} started after its run was stopped.")
        if call_id in self.ran and (self.release, self.ran[call_id]) != ("idempotent", amount):
            self.faults.append(f"{what} ran twice.")
        self.ran[call_id] = amount
        people = [FINANCE] if rules == "finance" else [FINANCE, REQUESTER]
        has_yes = any((call_id, amount, each.id) in self.yeses for each in people)
        has_grant = any((ctx.thread_id, agent, name, each.id) in self.grants for each in people)
        if name != "note" and not (has_yes or (has_grant and amount == 1)):
            self.faults.append(f"{what} ran without the yes that it needs.")

    def note_what_is_told(self, history):
        turns = [entry for entry in history if isinstance(entry, Turn)]
        if is_notice(history[-1]):
            calls = [each for turn in turns for each in turn.calls if each.background]
            named = [each for each in calls if f"{each.name} ({each.status})" in history[-1].text]
            if not named or any(each.is_open for each in named):
                self.faults.append(f"The history does not bear out {history[-1].text!r}.")
        else:
            named = turns[-1].calls if turns else []
        self.told |= {each.id for each in named if not each.is_open}

    def payload(self, approval, says, caller):
        """Make an answer, and note what it entitles the service to do."""
        if says in ("no", "withdraw"):
            return {"approved": False}
        if approval.kind == "question":
            return {"answer": "This."}
        args = approval.args | ({"amount": 2} if says == "edit" else {})
        self.yeses.add((approval.tool_call_id, args["amount"], caller.id))
        if says == "always":
            self.grants.add((approval.thread_id, approval.agent, approval.tool_name, caller.id))
        more = {"edit": {"editedArgs": args}, "always": {"remember": True}}
        return {"approved": True} | more.get(says, {})

    # Driving it

    async def decide(self, which, says):
        threads = [await self.record(thread_id) for thread_id in self.thread_ids]
        pending = [each for thread in threads if thread for each in thread.approvals]
        if not pending:
            return
        approval = pending[which % len(pending)]
        with suppress(Conflict, Forbidden, InvalidInput, Unavailable):
            if says == "withdraw":
                await self.api.cancel(approval.id, caller=REQUESTER)
                return
            caller = FINANCE if approval.approver_roles else REQUESTER
            said = self.payload(approval, says, caller)
            edited = said.pop("editedArgs", None)
            await self.api.decide(approval.id, **said, edited_args=edited, caller=caller)

    async def record(self, thread_id):
        with suppress(NotFound):
            return await self.threads.get(thread_id)

    def during(self, meanwhile):
        self.meanwhile, self.moment = dict(meanwhile), 0

    async def due(self):
        return await self.worker.storage.due(self.now, 100)

    async def recover(self, after=LEASE + 1):
        """Unlike a pause, a wait for an absent agent or tool may come many times in a row."""
        if self.is_rolled_back:
            self.release = "usual"
        self.now += after
        self.restart()
        for _ in range(100):
            if not await self.due():
                return self.store.stalled.clear()
            sweep = Sweep(self.worker)
            await sweep.step()
            await self.settle()
            assert sweep.failing_threads == 0
            self.now += LEASE + 1
        raise AssertionError("A thread stays due for ever.")

    def go_to(self, chat):
        chat.thread_id = f"copy {len(self.thread_ids)}"
        self.thread_ids.append(chat.thread_id)

    # Rules. What they draw must not depend on the service, whose ids and timing are random.

    @initialize(ids=IDS, release=st.sampled_from(["usual", "idempotent"]))
    def start(self, ids, release):
        self.ids = ids
        self.deploy(release, False)

    @rule(release=RELEASES, is_rolled_back=st.booleans())
    def deploy(self, release, is_rolled_back):
        self.release, self.is_rolled_back = release, is_rolled_back
        self.has_lacked |= release.startswith("without")
        self.restart()

    @rule(rules=POLICIES)
    def change_the_policy(self, rules):
        self.policy = rules

    @rule(tab=TAB, plan=PLAN, agent=AGENT, crash=CRASH, meanwhile=MEANWHILE)
    def say(self, tab, plan, agent="default", crash=None, meanwhile=()):
        self.during(meanwhile)
        self.send(self.tabs[tab], self.tabs[tab].saying(json.dumps(plan)), crash, agent)

    @rule(tab=TAB, says=st.lists(SAYS, min_size=1, max_size=3), crash=CRASH, meanwhile=MEANWHILE)
    def answer(self, tab, says, crash, meanwhile):
        chat = self.tabs[tab] if self.tabs[tab].cards else self.tabs[1 - tab]
        self.during(meanwhile)
        with suppress(NotFound):
            shown = [self.loop.run(self.api.get(card["id"])) for card in chat.cards]
            payloads = [self.payload(*pair, REQUESTER) for pair in zip(shown, says, strict=False)]
            if payloads:
                skipped = [...] * (len(shown) - len(payloads))
                self.send(chat, chat.answering(*payloads, *skipped), crash)

    @rule(decision=DECISION, crash=CRASH, meanwhile=MEANWHILE)
    def decide_by_the_api(self, decision, crash=None, meanwhile=()):
        self.during(meanwhile)
        self.attempt(self.decide(*decision), crash)

    @rule(
        tab=TAB,
        kind=st.sampled_from(["wire", "wire", "pay"]),
        depth=DEPTH,
        says=SAYS,
        crash=st.tuples(st.integers(0, 5), st.booleans()),
    )
    def crash_between_a_decision_and_the_last_word(self, tab, kind, depth, says, crash):
        """Left to chance, few crashes would fall between a child's end and its parent's waking."""
        self.say(tab, handed_down([[(kind, len(self.sent) + 10)]], depth))
        self.decide_by_the_api((-1, says), crash)

    @rule(tab=TAB, depth=DEPTH, agent=AGENT, rules=POLICIES, release=RELEASES, back=st.booleans())
    def approve_after_much_has_changed(self, tab, depth, agent, rules, release, back):
        self.policy = "open"
        self.say(tab, handed_down([[("wire", len(self.sent) + 10)], [("note", 0)]], depth))
        self.say(tab, [], agent)
        self.change_the_policy(rules)
        self.deploy(release, back)
        self.decide_by_the_api((-1, "yes"))

    @rule(tab=TAB, depth=DEPTH, plan=PLAN, says=SAYS, stops=st.booleans())
    def decide_during_a_later_run(self, tab, depth, plan, says, stops):
        self.say(tab, handed_down([[("wire", len(self.sent) + 10)]], depth))
        self.say(tab, plan, meanwhile={0: (0, says), 1: "stop" if stops else None})

    @rule(tab=TAB, depth=DEPTH, at=st.integers(0, 2), how=st.sampled_from(["stop", "outage"]))
    def decide_after_a_run_broke_off(self, tab, depth, at, how):
        self.say(tab, handed_down([[("wire", len(self.sent) + 10)]], depth))
        self.say(tab, [[("note", 0)], [("note", 1)]], meanwhile={at: how})
        self.decide_by_the_api((-1, "no"))

    @rule(tab=TAB, kind=st.sampled_from(EFFECTS), depth=DEPTH, comes_back=st.booleans())
    def stop_between_the_mark_and_the_start(self, tab, kind, depth, comes_back):
        self.sweep(None, {}, 0)
        self.deps, self.has_stopped, self.comes_back = self.stop_while_building, False, comes_back
        self.restart()
        self.say(tab, handed_down([[(kind, len(self.sent) + 10)]], depth))
        self.decide_by_the_api((-1, "yes"))
        self.deps = None
        self.restart()
        calls = self.stored(self.tabs[tab].thread_id).calls()
        assert not any("cannot be reached" in (each.result or "") for each in calls)

    @rule(tab=TAB, depth=DEPTH)
    def ask_again_for_what_waits(self, tab, depth):
        wire = ("wire", len(self.sent) + 10)
        self.say(tab, handed_down([[wire]], depth))
        thread = self.stored(self.tabs[tab].thread_id)
        if not thread.cards:
            before = self.asking_for(wire[1])
            self.say(tab, handed_down([[("note", 0), wire]], depth))
            assert not before or self.asking_for(wire[1]) == before

    def asking_for(self, serial):
        return [each.id for each in self.approvals("pending") if each.args.get("serial") == serial]

    @rule(crash=CRASH, meanwhile=MEANWHILE, days=st.sampled_from([0, 0, 2]))
    def sweep(self, crash, meanwhile, days):
        self.now += days * 24 * 3600
        self.during(meanwhile)
        self.attempt(Sweep(self.worker).step(), crash)

    @rule()
    def revoke_a_grant(self):
        for grant in [approval for approval in self.approvals() if approval.remember][:1]:
            with suppress(NotFound):
                self.attempt(self.api.revoke(grant.id, caller=REQUESTER), None)

    @rule(tab=TAB, back=st.integers(1, 3), crash=CRASH)
    def regenerate(self, tab, back, crash):
        chat = self.tabs[tab]
        asked = [i for i, message in enumerate(chat.messages) if message.get("role") == "user"]
        if asked:
            self.send(chat, chat.body(messages=chat.messages[: asked[-back:][0] + 1]), crash)

    @rule(tab=TAB, which=st.integers(0, 60), new_run=st.booleans(), crash=CRASH)
    def send_an_old_request_again(self, tab, which, new_run, crash):
        if self.sent:
            body = self.sent[which % len(self.sent)]
            fields = {"runId": str(len(self.sent))} if new_run else {}
            self.send(self.tabs[tab].tab(), body | fields, crash)

    @rule(tab=TAB)
    def reload(self, tab):
        self.send(self.tabs[tab], self.tabs[tab].body(messages=[]))

    @rule(tab=TAB, forks=st.booleans())
    def copy_the_thread(self, tab, forks):
        chat = self.tabs[tab]
        original = chat.thread_id
        if not forks:
            self.go_to(chat)
            self.send(chat, chat.body())
        elif self.stored(original):
            self.go_to(chat)
            fork = self.threads.fork(original, new_thread_id=chat.thread_id, caller=REQUESTER)
            self.attempt(fork, None)
            assert not self.stored(chat.thread_id).open_calls

    @rule(tab=TAB, how=st.sampled_from(["clear", "delete"]), crash=CRASH)
    def empty_the_thread(self, tab, how, crash):
        async def empty():
            with suppress(Conflict, NotFound):
                await getattr(self.threads, how)(self.tabs[tab].thread_id, caller=REQUESTER)

        self.attempt(empty(), crash)

    # Invariants

    @invariant()
    def all_is_well(self):
        assert self.faults == []
        due = {address.id for address in self.loop.run(self.due())}
        threads = list(filter(None, map(self.stored, self.thread_ids)))
        for thread in threads:
            self.check_outcomes(thread)
            self.check_that_only_a_client_takes_up_stopped_work(thread)
            if thread.id not in due:
                check_that_all_waits_for_a_person(thread)
                # A turn that failed or was stopped is not tried again until the user speaks.
                if thread.last_run and thread.last_run.status == "finished":
                    self.check_that_all_was_told(thread)
        waiting = [
            each for thread in threads for each in thread.calls() if each.status == "waiting"
        ]
        listed = self.approvals("pending")
        assert {each.tool_call_id for each in listed} == {each.id for each in waiting}

    def check_outcomes(self, thread):
        calls = {each.id: each for each in thread.calls() if each.schema_hash}
        for each in calls.values():
            if each.name in EFFECTS and each.status != "unknown":
                assert (each.status == "done") == (each.id in self.ran), each
            assert not (each.joined and each.name == "note"), each
            below = [other for other in calls.values() if each.id in above(other, calls)]
            if "It had run no tool" in each.told:
                assert not any(other.id in self.ran for other in below), each
            if each.name in ("billing", "ledger") and each.status == "done":
                assert each.result == f"{each.name}: Done.", each
            is_in_background = any(calls[id].background for id in (each.id, *above(each, calls)))
            if each.decision and is_in_background and not self.has_lacked:
                assert "was stopped first" not in each.told, each
        waiting = [each for each in calls.values() if each.status == "waiting"]
        wires = Counter((c.approval.agent, c.arguments) for c in waiting if c.name == "wire")
        assert set(wires.values()) <= {1}
        reports = Counter(id for turn in thread.turns() if not turn.cut for id in turn.reports)
        assert set(reports.values()) <= {1}

    def check_that_only_a_client_takes_up_stopped_work(self, thread):
        by_clients, run, is_stopped = {body["runId"] for body in self.sent}, None, False
        for part in thread.parts:
            if isinstance(part, Run):
                is_stopped |= run is not None and run.status in ("stopped", "failed")
                run, is_stopped = part, is_stopped and part.id not in by_clients
            elif isinstance(part, Turn) and not (part.under or part.cut):
                assert part.reports or not is_stopped, part
                is_stopped = False

    def check_that_all_was_told(self, thread):
        for turn in thread.turns():
            for each in () if turn.cut else turn.calls:
                assert each.id in self.told or each.is_open or not each.background, each

    def check_that_the_thread_goes_on(self):
        self.during({})
        self.all_is_well()
        self.deploy("usual", False)
        super().check_that_the_thread_goes_on()
        # With every wait ended, nothing at all may be left.
        for _ in range(100):
            if not self.approvals("pending"):
                break
            self.decide_by_the_api((0, "withdraw"))
        self.all_is_well()
        for tab in self.tabs:
            thread = self.stored(tab.thread_id)
            assert not any(each.is_open for each in thread.calls())
            self.check_that_all_was_told(thread)


def above(call, calls):
    return [call.under, *above(calls[call.under], calls)] if call.under else []


def check_that_all_waits_for_a_person(thread):
    """Read off the stored turns alone, and not from the lists by which the service finds them."""
    assert not thread.is_running
    calls = {each.id: each for each in thread.calls()}
    waiting = [each for each in calls.values() if each.status == "waiting"]
    waited_for = {id for each in waiting for id in above(each, calls)}
    paused = {id for c in waiting if not c.approval.background for id in (c.id, *above(c, calls))}
    for turn in thread.turns():
        is_held_up = False
        for each in (each for each in turn.calls if each.is_open):
            assert not turn.cut, each
            assert each.under is None or calls[each.under].status == "delegated", each
            if each.status == "waiting" or each.id in waited_for:
                is_held_up |= not each.background and (not each.under or each.id in paused)
            else:
                assert (each.status, is_held_up, each.background) == ("ready", True, False), each
    if thread.last_run and thread.last_run.status == "finished" and thread.transcript:
        last = thread.transcript[-1]
        # A run that the background wakes does not take up a reply that was broken off.
        later = takewhile(lambda part: part is not last, reversed(thread.parts))
        runs = thread.runs[-1 - sum(isinstance(part, Run) for part in later) :]
        if not any(run.status in ("stopped", "failed") for run in runs[:-1]):
            assert not (isinstance(last, Turn) and last.calls), "The agent has yet to reply."


TestWaits = Machine.TestCase
TestWaits.settings = settings(
    max_examples=100, stateful_step_count=16, deadline=None, derandomize=True, database=None
)
