"""Several calls in one turn: gated, ungated and the page's own."""

from ..catalog import Source, scenario
from ..replies import Call, reply
from ..scene import Scene
from ..tab import Dialect
from ..verdicts import Failure, NotApplicable, require

PICK_COLOUR = {
    "name": "pick_colour",
    "description": "Let the user pick a colour.",
    "parameters": {"type": "object", "properties": {}},
}


@scenario(Source.SAFETY)
async def both_approved(s: Scene) -> None:
    """Two gated calls, both approved: each runs once and has its own result."""
    await _play(s, [s.gated(1), s.gated(2)], approved={1, 2})


@scenario(Source.SAFETY)
async def split_verdict(s: Scene) -> None:
    """Two gated calls, one approved and one rejected: each ends with its own outcome."""
    await _play(s, [s.gated(1), s.gated(2)], approved={1})


@scenario(Source.SAFETY)
async def reverse_order(s: Scene) -> None:
    """Answers are matched by id, not by position."""
    await _play(s, [s.gated(1), s.gated(2)], approved={2}, backwards=True)


@scenario(Source.SPEC, only=Dialect.INTERRUPT)
async def partial_resume(s: Scene) -> None:
    """An interrupt with no resume entry does not run, and the run does not end as a success."""
    await s.ask(reply(s.gated(1), s.gated(2)))
    require(s.tab.cards, "the run did not pause")
    card = s.tab.cards[0]
    s.tab.choose(card, True)
    run = await s.tab.attempt()
    require(s.applied in ([], [card.args.get("delta")]), f"the gated tool ran with {s.applied}")
    require(run.failed or run.interrupts, "the run succeeded with an interrupt unanswered")


@scenario(Source.SAFETY)
async def ungated_then_gated(s: Scene) -> None:
    """An ungated call, then a gated one: each gets one result, after a yes or a no."""
    await _play_both_verdicts(s, [s.ungated(), s.gated(1)])


@scenario(Source.SAFETY)
async def gated_then_ungated(s: Scene) -> None:
    """A gated call, then an ungated one: each gets one result, after a yes or a no."""
    await _play_both_verdicts(s, [s.gated(1), s.ungated()])


@scenario(Source.SAFETY)
async def gated_and_frontend(s: Scene) -> None:
    """A gated call beside a front-end call: the page answers its own, with no placeholder."""
    await _play_both_verdicts(s, [s.gated(1), Call("pick_colour", {})])


@scenario(Source.SPEC)
async def ungated_and_frontend(s: Scene) -> None:
    """An ungated call beside a front-end call: the server answers only its own."""
    await _play(s, [s.ungated(), Call("pick_colour", {})], approved=set())


@scenario(Source.SAFETY, only=Dialect.CONFIRM)
async def yes_behind_frontend(s: Scene) -> None:
    """A yes counts when it comes with a new message, and an earlier front-end call is left open."""
    s.tab.tools = [PICK_COLOUR]
    await s.ask(reply(Call("pick_colour", {}), s.gated()))
    if not s.tab.cards:
        raise NotApplicable("the target asks only once the page has answered its own call")
    s.tab.choose(s.tab.card, True)
    s.tab.write("And thank you.")
    if (await s.tab.attempt()).failed and not s.applied:
        raise NotApplicable("the target refuses a message while a front-end call is open")
    s.expect_applied(5)


async def _play_both_verdicts(s: Scene, calls: list[Call]) -> None:
    await _play(s, calls, approved={1})
    s.tab = s.tab.on_new_thread()
    s.tools.executions.clear()
    await _play(s, calls, approved=set())


async def _play(s: Scene, calls: list[Call], approved: set[int], backwards: bool = False) -> None:
    s.tab.tools = [PICK_COLOUR] if any(call.name == "pick_colour" for call in calls) else []
    asked = len(s.model.requests)
    await s.ask(reply(*calls))
    s.expect_applied()
    await _answer_everything(s, approved, backwards)
    count = len(s.model.requests) - asked - 1
    require(count == 1, f"the model was called {count} times for the results of one turn")
    _check_results(s, calls, approved)
    await s.carry_on()
    _check_results(s, calls, approved)


async def _answer_everything(s: Scene, approved: set[int], backwards: bool) -> None:
    """A server may ask for everything at once, or for one thing after another."""
    for _ in range(4):
        cards = s.tab.cards
        own = [c for c in s.tab.transcript.unanswered if c["function"]["name"] == "pick_colour"]
        if not cards and not own:
            return
        for call in own:
            s.tab.write_result(call["id"], "teal")
        for card in reversed(cards) if backwards else cards:
            s.tab.choose(card, card.args.get("delta") in approved)
        await s.tab.send()
    raise Failure("the server keeps asking")


def _check_results(s: Scene, calls: list[Call], approved: set[int]) -> None:
    require(set(s.applied) == approved, f"the gated tool ran with {s.applied}")
    for call in calls:
        delta = call.args.get("delta")
        if call.name == "pick_colour":
            require("teal" in s.told(call.name), "the page's result was lost", s.history)
        elif delta is None or delta in approved:
            s.expect_told(call.name, delta)
        else:
            s.expect_explained(call.name, delta)
