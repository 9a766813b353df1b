"""A plan whose steps the user switches off one by one."""

import json

import pytest

from agui_hitl import Approval, Caller, policy, tool
from agui_hitl.testing import call
from tests.support.chat import calls_in
from tests.support.serving import eventually

STEPS = ["Back up", "Migrate", "Restart"]


def switches(*statuses, steps=STEPS):
    return [{"description": d, "status": s} for d, s in zip(steps, statuses, strict=True)]


def yes(steps, **more):
    return {"accepted": True, "steps": steps, **more}


@pytest.fixture
def planned(chat_with):
    async def planned(steps=STEPS, approval=True, **options):
        ran = []

        @tool(approval=approval)
        def carry_out(steps: list[str | dict], host: str = "one") -> str:
            ran.append((steps, host))
            return "Over."

        chat = await chat_with(
            call("carry_out", steps=steps), "Done.", tools=[carry_out], **options
        )
        await chat.say("Plan.")
        chat.ran = ran
        return chat

    return planned


@pytest.mark.parametrize("dialect", ["confirm_changes"])
async def test_the_card_offers_each_step(planned):
    [card] = calls_in((await planned()).messages, "confirm_changes")
    assert json.loads(card["function"]["arguments"])["steps"] == switches(*["enabled"] * 3)


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        (switches("enabled", "enabled", "enabled"), STEPS),
        (switches("enabled", "disabled", "enabled"), ["Back up", "Restart"]),
        (switches("enabled", "unheard of", "enabled"), ["Back up", "Restart"]),
        ([{"description": "Back up", "enabled": False}, {"description": "Migrate"}], ["Migrate"]),
        ([{"description": "Back up", "enabled": "false"}, {"description": "Migrate"}], ["Migrate"]),
        ([{"description": step, "enabled": None} for step in STEPS], STEPS),
        (["Restart"], ["Restart"]),
    ],
)
async def test_the_tool_runs_with_the_kept_steps(planned, steps, kept):
    chat = await planned()
    await chat.answer(yes(steps))
    assert chat.ran == [(kept, "one")]
    [approval] = (await chat.service.approvals.list()).items
    assert (approval.original_args is None, approval.reason) == (kept == STEPS, None)


@pytest.mark.parametrize(
    "answer",
    [
        yes(switches(*["disabled"] * 3)),
        yes([]),
        yes([{"description": "Migrate", "enabled": 0}]),
        yes([{"description": "Run carry_out", "enabled": "false"}]),
        {"accepted": False, "steps": ["Migrate"]},
    ],
)
async def test_no_step_or_no_yes_is_a_rejection(planned, answer):
    chat = await planned()
    await chat.answer(answer)
    assert (chat.ran, chat.statuses) == ([], ["rejected"])


async def test_a_plan_that_cannot_be_edited_is_all_or_nothing(planned):
    chat = await planned(approval=Approval(decisions=["approve", "reject"]))
    await chat.answer(yes(switches("enabled", "disabled", "enabled")))
    assert (chat.ran, chat.statuses) == ([], ["rejected"])


PAYMENTS = [{"description": "Pay", "amount": amount, "status": "pending"} for amount in (1, 2)]


@pytest.mark.parametrize(
    ("plan", "answer"),
    [
        (STEPS, yes(["Restart", "Back up"])),
        (STEPS, yes(["Back up", "Drop the database"])),
        (STEPS, yes(["Migrate"], editedArgs={"steps": ["Restart"]})),
        (PAYMENTS, yes([{"description": "Pay"}])),
        (PAYMENTS, yes([{"description": "Pay", "amount": 9}])),
        (PAYMENTS, yes([{"description": "Pay", "price": 9}, {"description": "Pay"}])),
    ],
)
async def test_steps_that_are_not_clearly_the_plans_run_nothing(planned, plan, answer):
    chat = await planned(plan)
    await chat.answer(answer)
    assert chat.ran == []
    assert chat.cards[0]["problem"].startswith("steps: ")


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        (switches("disabled", "enabled", steps=["Pay", "Pay"]), PAYMENTS[1:]),
        (PAYMENTS[1:], PAYMENTS[1:]),
        (PAYMENTS, PAYMENTS),
    ],
)
async def test_steps_that_are_objects_keep_their_fields(planned, steps, kept):
    chat = await planned(PAYMENTS)
    await chat.answer(yes(steps))
    assert chat.ran == [(kept, "one")]


async def test_switches_combine_with_an_edit_of_another_argument(planned):
    chat = await planned()
    await chat.answer(yes(["Migrate"], editedArgs={"steps": STEPS, "host": "two"}))
    assert chat.ran == [(["Migrate"], "two")]


async def test_the_policy_judges_the_kept_steps(planned):
    def needs_backup(proposal):
        return policy.allow() if "Back up" in proposal.args["steps"] else policy.deny("Back up.")

    chat = await planned(policy=needs_backup)
    await chat.answer(yes(["Migrate"]))
    assert chat.ran == []
    assert "policy denies" in chat.cards[0]["problem"]


@pytest.mark.parametrize("said", [["Run carry_out"], [{"description": "Run carry_out"}]])
async def test_a_step_that_reads_like_the_card_does_not_stand_for_the_plan(planned, said):
    chat = await planned(["Run carry_out", "Drop the database"])
    assert chat.cards[0]["description"] == "Run carry_out"
    await chat.answer(yes(said))
    assert chat.ran == [(["Run carry_out"], "one")]


async def test_the_one_step_of_an_earlier_releases_card_is_the_whole_plan(planned):
    chat = await planned()
    await chat.answer(yes([{"description": "Run carry_out", "status": "enabled"}]))
    assert chat.ran == [(STEPS, "one")]


@pytest.mark.parametrize("edit", [{"host": "two"}, {"args": {"steps": STEPS, "host": "two"}}])
async def test_switches_do_not_hide_a_misspelt_edit(planned, edit):
    chat = await planned()
    await chat.answer(yes(["Migrate"], **edit))
    assert chat.ran == []
    assert "send them all as editedArgs" in chat.cards[0]["problem"]


async def test_switches_do_not_approve_what_someone_else_has_since_edited(planned):
    chat = await planned(approval=Approval(users=["local", "ada", "bob"], quorum=2))
    stale = chat.answering(yes(["Migrate"]))
    edit = {"approved": True, "edited_args": {"steps": STEPS, "host": "two"}}
    await chat.service.approvals.decide(chat.cards[0]["id"], **edit, caller=Caller("ada"))
    await chat.send(stale)
    assert (chat.ran, chat.cards[0]["args"]) == ([], edit["edited_args"])

    # Switching a step off is an edit too, so the earlier yes no longer counts.
    await chat.answer(yes(["Migrate"]))
    assert chat.ran == []
    await chat.service.approvals.decide(
        chat.cards[0]["id"], approved=True, revision=2, caller=Caller("bob")
    )
    await eventually(lambda: chat.ran)
    assert chat.ran == [(["Migrate"], "two")]


async def test_a_grant_that_comes_with_switches_runs_the_kept_steps(planned):
    chat = await planned(approval=Approval(remember=True))
    await chat.answer(yes(["Migrate"], remember=True))
    [approval] = (await chat.service.approvals.list()).items
    assert (chat.ran, approval.remember) == ([(["Migrate"], "one")], True)
