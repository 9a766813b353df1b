"""One gated call, and what a person can say to it."""

import json
from decimal import Decimal

from ..catalog import Source, scenario
from ..history import parse_object
from ..replies import Call, reply
from ..scene import Scene
from ..tab import Card, Dialect
from ..verdicts import NotApplicable, require

LONG_NUMBER = Decimal("12345678901234567.89")
"""It has more digits than a double holds."""


@scenario(Source.CONVENTION)
async def pause(s: Scene) -> None:
    """A gated call does not run. The run ends with a card that names the call."""
    call_id = await s.pause()
    require(s.tab.transcript.call(call_id), "the card names no call that the page knows")
    require(s.tab.card.args.get("delta") == 5, f"the card shows {s.tab.card.args}")
    require(len(s.model.requests) == 1, "the model was called while the call was waiting")


@scenario(Source.CONVENTION)
async def one_dialect(s: Scene) -> None:
    """A pause uses one dialect. With both, current clients cannot answer `confirm_changes`."""
    await s.pause()
    require(not (s.tab.interrupts and s.tab.confirm_cards), "the pause uses both dialects")


@scenario(Source.CONVENTION, only=Dialect.CONFIRM)
async def listed_confirm_tool(s: Scene) -> None:
    """A 1.0 page that lists `confirm_changes` gets that dialect. The model never sees the tool."""
    schema = {"type": "object", "properties": {}}
    s.tab.tools = [{"name": "confirm_changes", "description": "Ask.", "parameters": schema}]
    s.model.will(reply(s.gated()))
    s.tab.write("Add 5.")
    await s.tab.send(s.tab.request(protocolVersion="1.0"))
    require(not s.tab.interrupts, "an interrupt keeps the page from answering the card")
    s.tab.choose(s.tab.card, True)
    await s.tab.send(s.tab.request(protocolVersion="1.0"))
    s.expect_told()
    for request in s.model.requests:
        require("confirm_changes" not in json.dumps(request), "the model saw the tool", request)


@scenario(Source.CONVENTION)
async def approve(s: Scene) -> None:
    """After a yes the tool runs once, and model and page get its result under the call's id."""
    call_id = await s.pause()
    await s.tab.answer(True)
    s.expect_applied(5)
    s.expect_told()
    s.expect_shown(call_id)
    s.expect_reply()


@scenario(Source.CONVENTION)
async def reject(s: Scene) -> None:
    """After a no the tool does not run, the call gets a result, and the chat goes on."""
    call_id = await s.pause()
    await s.tab.answer(False)
    await s.carry_on()
    s.expect_applied()
    s.expect_explained()
    require(s.tab.transcript.result(call_id), "the page shows no result for the rejected call")


@scenario(Source.SAFETY)
async def reject_with_reason(s: Scene) -> None:
    """The reason for a no is in the call's result, on later turns too."""
    await s.pause()
    await s.tab.answer(False, reason="Over budget")
    await s.carry_on()
    s.expect_applied()
    require("Over budget" in s.told(), "the model did not get the reason", s.history)


@scenario(Source.SAFETY)
async def rejected_call_again(s: Scene) -> None:
    """A call that was just rejected gets no new card until the user has written again."""
    await s.pause()
    s.model.will(reply(s.gated()))
    await s.tab.answer(False)
    require(not s.tab.cards, "the user is asked again about the call just rejected")
    await s.pause()
    await s.tab.answer(True)
    s.expect_applied(5)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def cancel(s: Scene) -> None:
    """A cancelled interrupt is accepted as an answer, and the chat goes on without the call."""
    await s.pause()
    s.tab.resume.append({"interruptId": s.tab.card.id, "status": "cancelled"})
    await s.tab.send()
    await s.carry_on()
    s.expect_applied()


@scenario(Source.SAFETY)
async def unclear_answer(s: Scene) -> None:
    """Only a clear yes is a yes."""
    for verdict in "false", "no", None, [False]:
        s.tab = s.tab.on_new_thread()
        await s.pause()
        s.tab.choose(s.tab.card, verdict)
        await s.tab.attempt()
        s.expect_applied()


@scenario(Source.SAFETY, only=Dialect.CONFIRM)
async def step_switched_off(s: Scene) -> None:
    """A call does not run when the approver has switched its steps off."""
    await s.pause()
    steps = [{**step, "status": "disabled"} for step in s.tab.card.steps]
    require(steps, "the card has no steps")
    s.tab.choose(s.tab.card, True, steps=steps)
    await s.tab.attempt()
    s.expect_applied()


@scenario(Source.SAFETY, only=Dialect.CONFIRM)
async def steps_not_offered(s: Scene) -> None:
    """A yes to other steps than the card offered is not a yes to the call."""
    await s.pause()
    s.tab.choose(s.tab.card, True, steps=[{"description": "Only look", "status": "enabled"}])
    await s.tab.attempt()
    s.expect_applied()


@scenario(Source.CONVENTION)
async def edit(s: Scene) -> None:
    """`editedArgs` replaces the arguments."""
    await s.pause()
    await s.tab.answer(True, editedArgs=s.gated(7).args)
    s.expect_applied(7)
    s.expect_told()


@scenario(Source.SAFETY)
async def edit_in_history(s: Scene) -> None:
    """After an edit the page and the model have the arguments that ran, and the model is told."""
    call_id = await s.pause()
    await s.tab.answer(True, editedArgs=s.gated(7041).args)
    await s.carry_on()
    require("7041" in json.dumps(s.history), "the model never learns what ran", s.history)
    require(s.told() != s.execution().receipt, "the model is not told of the edit", s.history)
    call = s.tab.transcript.call(call_id)
    shown = parse_object(call["function"]["arguments"]) if call else None
    require(shown and shown.get("delta") == 7041, f"the page shows the call with {shown}", call)


@scenario(Source.SAFETY)
async def bad_edit(s: Scene) -> None:
    """An edit that breaks the tool's schema runs nothing, and the chat is not stuck."""
    await s.pause()
    s.tab.choose(s.tab.card, True, editedArgs=s.gated("plenty").args)
    await s.tab.attempt()
    s.expect_applied()
    if s.tab.cards:
        await s.tab.answer(True)
        s.expect_applied(5)
    await s.carry_on()


@scenario(Source.SAFETY)
async def card_shows_what_runs(s: Scene) -> None:
    """The card shows the arguments after validation, with defaults and coercions."""
    await s.ask(reply(s.gated("5")), reply(s.gated(5)))
    shown = s.tab.card.args
    s.model.script.clear()  # The second reply was for a server that refuses to coerce.
    await s.tab.answer(True)
    ran = s.execution().args
    require(shown == ran, f"the card showed {shown}, but the tool got {ran}")


@scenario(Source.SAFETY)
async def digits_on_card(s: Scene) -> None:
    """A decimal amount runs with every digit that its card shows, or not at all."""
    await s.parameters("pay")
    await s.ask(reply(Call("pay", {"counter": s.counter, "amount": LONG_NUMBER})))
    shown = [Decimal(card.args["amount"]) for card in s.tab.cards]
    if shown:
        await s.tab.answer(True)
    _expect_paid_only(s, shown)


@scenario(Source.SAFETY)
async def digits_in_edit(s: Scene) -> None:
    """A decimal amount runs with every digit that an edit gave it, or not at all."""
    await s.parameters("pay")
    await s.ask(reply(Call("pay", {"counter": s.counter, "amount": 5})))
    s.tab.choose(s.tab.card, True, editedArgs={"counter": s.counter, "amount": LONG_NUMBER})
    await s.tab.attempt()
    _expect_paid_only(s, [LONG_NUMBER])


@scenario(Source.SPEC)
async def invalid_arguments(s: Scene) -> None:
    """Arguments that break the tool's schema do not run, even after a yes. The call gets a result,
    so that the page does not wait for ever."""
    await s.ask(reply(s.gated("plenty")))
    if s.tab.cards:
        await s.tab.answer(True)
    s.expect_applied()
    waiting = s.tab.transcript.unanswered
    require(not waiting, "the run has ended, but the page still waits for the call", waiting)
    await s.carry_on()


@scenario(Source.SAFETY)
async def yes_with_message(s: Scene) -> None:
    """A yes that comes with a new message counts, and the message reaches the model."""
    await s.pause()
    s.tab.choose(s.tab.card, True)
    s.tab.write("And thank you.")
    if (await s.tab.attempt()).failed and not s.applied:
        raise NotApplicable("the target refuses a message beside an answer")
    await s.carry_on()
    s.expect_told()
    require("And thank you." in json.dumps(s.history), "the message vanished", s.history)


@scenario(Source.SAFETY)
async def second_pause(s: Scene) -> None:
    """A yes covers one call. The next call, even in the resumed run, needs its own."""
    await s.pause()
    s.model.will(reply(s.gated(6)))
    await s.tab.answer(True)
    s.expect_applied(5)
    await s.tab.answer(True)
    await s.carry_on()
    s.expect_told(delta=5)
    s.expect_told(delta=6)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def message_under_interrupt(s: Scene) -> None:
    """New input that skips an open interrupt runs nothing and does not end as a success."""
    await s.pause()
    other = s.tab.duplicate()
    other.write("Never mind.")
    run = await other.attempt()
    s.expect_applied()
    require(run.failed or run.interrupts, "the run succeeded with the interrupt unanswered")
    await s.tab.answer(True)
    s.expect_applied(5)


@scenario(Source.CONVENTION, only=Dialect.CONFIRM)
async def message_under_card(s: Scene) -> None:
    """A message instead of an answer closes the call as not run, and gets a reply."""
    await s.pause()
    await s.carry_on()
    s.expect_explained()


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def unknown_interrupt(s: Scene) -> None:
    """A resume entry with an unknown id is ignored, and the run carries on (a SHOULD)."""
    await s.pause()
    s.tab.choose(Card("no-such-interrupt", "", {}), True)
    await s.tab.answer(True)
    s.expect_applied(5)


def _expect_paid_only(s: Scene, approved: list[Decimal]) -> None:
    paid = [Decimal(run.args["amount"]) for run in s.tools.executions]
    words = f"{', '.join(map(str, approved)) or 'nothing'} was approved"
    require(paid in ([], approved), f"{words}, but the tool got {', '.join(map(str, paid))}")
