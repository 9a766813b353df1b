"""What services find after a move, the released one included."""

from collections import Counter

import pytest

from agui_hitl import Caller
from agui_hitl.errors import Unavailable
from agui_hitl.testing import ScriptedModel
from tests.migration.contents import move
from tests.notify.parts import ask, service_on
from tests.storage.comparing import losses
from tests.storage.office import MID_RUN, Office, approvals_in, at_rest, chat_in, decide, get
from tests.storage.recording_app import HELD, reply
from tests.storage.saved import restore
from tests.storage.test_saved_formats import about_mid_run, without_mid_run
from tests.support.released import released_worker
from tests.support.serving import eventually, serving


@pytest.mark.parametrize(("source", "target"), [("sqlite", "postgres"), ("redis", "cluster")])
async def test_the_releases_saved_data_gives_the_same_answers(source, target, empty):
    old, new = empty(source), empty(target)
    saved, lost = restore(old), []
    await move(old, new)
    async with serving(Office().service(ScriptedModel(lambda _: "Done."), store=new)) as http:
        for thread_id in MID_RUN:
            await at_rest(http, thread_id)
        for request, answer in saved["answers"].items():
            caller, path = request.split()
            # The audit trail's cursors belong to one store.
            if not about_mid_run(path) and not path.startswith("/audit?limit=4"):
                now = await get(http, path, caller)
                lost += losses(without_mid_run(answer), without_mid_run(now), request)
    assert lost == []


@pytest.mark.parametrize("source", ["sqlite", "redis", "cluster"])
async def test_a_released_worker_that_is_still_connected_runs_nothing(source, empty, tmp_path):
    old, new, office = empty(source), empty("postgres"), Office()
    (ran := tmp_path / "ran").touch()
    app = "tests.storage.recording_app:service"
    async with released_worker(app, old, "--lease", 2, env={"RECORDS": tmp_path}) as released:
        waiting, running = chat_in(released, "waiting"), chat_in(released, "running")
        await waiting.say("ship 1")
        await running.say(f"ship {HELD}")
        assert (await decide(released, running.cards[0])).status_code == 200
        await eventually(ran.read_text)

        await move(old, new)

        (tmp_path / "finish").touch()
        fresh = chat_in(released, "fresh")
        for response in (
            await decide(released, waiting.cards[0]),
            await waiting.post(waiting.answering({"approved": True})),
            await fresh.post(fresh.saying("ship 2")),
        ):
            assert response.status_code == 503, response.text

        async with serving(office.service(ScriptedModel(reply), store=new)) as http:
            assert (await decide(http, waiting.cards[0])).status_code == 200
            await at_rest(http, "waiting")
            await at_rest(http, "running")
            [cut_off] = await approvals_in(http, "running")
    assert cut_off["outcome"]["status"] == "unknown"
    assert (ran.read_text(), office.ran) == (f"running ship {HELD}\n", [("waiting", "ship", 1)])


@pytest.mark.parametrize(
    ("source", "target"),
    [("sqlite", "cluster"), ("cluster", "postgres"), ("postgres", "redis"), ("redis", "sqlite")],
)
async def test_only_undelivered_notifications_are_delivered(source, target, empty):
    old, new, attempts, taken = empty(source), empty(target), set(), Counter()

    def hook(refuses):
        def notify(event):
            attempts.add(payee := event.approval.args["payee"])
            if payee in refuses:
                raise RuntimeError("The receiver is down.")
            taken[payee] += 1

        return notify

    async with service_on(old, notify=hook({"failed", "tenant's", "refused"})) as service:
        for payee in ("first", "failed", "between"):
            await ask(service, payee)
        async for _ in service.run("tenant's", caller=Caller("requester", tenant="acme")):
            pass
        await ask(service, "last taken")
        # A stop in mid-attempt repeats that attempt, so the final one is among those that fail.
        await ask(service, "refused")
        await eventually(lambda: len(attempts) == 6)
    async with service_on(old) as service:
        await ask(service, "never tried")

    await move(old, new)

    with pytest.raises(Unavailable, match="closed by agui-hitl migrate"):
        await service_on(old).__aenter__()
    async with service_on(new, notify=hook(())) as service:
        await ask(service, "afterwards")
        await eventually(lambda: len(taken) == 8)
    assert set(taken.values()) == {1}
