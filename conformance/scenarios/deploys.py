"""A rolling deploy: on the older worker, `apply_delta` lacks its optional parameter `unit`."""

from ..catalog import Source, scenario
from ..replies import reply
from ..scene import Scene
from ..verdicts import NotApplicable, require


@scenario(Source.SAFETY, workers=3)
async def parameter_added(s: Scene) -> None:
    """A card still works after a deploy that gives its tool an optional parameter."""
    newer, older = await _two_releases(s)
    s.tab.url = older
    await s.pause()
    s.tab.url = newer
    await s.tab.answer(True)
    s.expect_applied(5)


@scenario(Source.SAFETY, workers=3)
async def edit_on_older_worker(s: Scene) -> None:
    """An edit that reaches a worker with an older tool is kept or refused. The arguments that it
    replaced never run."""
    newer, older = await _two_releases(s)
    edited = {**s.gated(10).args, "unit": "points"}
    # The first call holds the second back, so the edit has to be stored.
    await s.ask(reply(s.gated(1), s.gated(1000)))
    for url in older, newer, newer:
        s.tab.url, cards = url, s.tab.cards
        for card in cards:
            if card.args.get("delta") in (10, 1000):
                s.tab.choose(card, True, editedArgs=edited)
            elif url == newer:
                s.tab.choose(card, True)
        if cards:
            await s.tab.attempt()
    require(1000 not in s.applied, f"after an edit from 1000 to 10, the tool ran with {s.applied}")


async def _two_releases(s: Scene) -> tuple[str, str]:
    """The URLs of a newer and an older worker, if a deploy can be tried on this target."""
    newer, twin, older = (worker.url for worker in s.workers)
    if "unit" in await s.parameters("apply_delta", older):
        raise NotApplicable("the target does not read CONFORMANCE_OLDER")
    await s.pause()
    s.tab.url = twin
    s.tab.choose(s.tab.card, True)
    await s.tab.attempt()
    if not s.applied:
        raise NotApplicable("a pause does not move between the target's workers")
    s.tools.executions.clear()
    s.tab = s.tab.on_new_thread()
    s.tab.url = newer
    return newer, older
