"""Answers that meet each other, on two worker processes."""

import asyncio

from tests.faults.reading import Reading
from tests.support.chat import DIALECTS, Chat
from tests.support.serving import eventually

YES, NO = {"approved": True}, {"approved": False}


async def test_twenty_identical_approvals_run_the_tool_once(start, store_url, ledger):
    workers = await start(store_url, store_url)
    for order in DIALECTS:
        chat = Chat(workers[0].http, dialect=order)
        await chat.say(f"pay {order}")
        body, tabs = chat.answering(YES), [chat.tab(workers[n % 2].http) for n in range(20)]
        ledger.hold(order)
        readings = [Reading(tab, body) for tab in tabs]
        for reading in readings:
            await reading.until("RUN_STARTED")
        ledger.release(order)

        for tab, reading in zip(tabs, readings, strict=True):
            run = await reading.run()
            assert run.error is None
            assert [result["content"] for result in tab.results] == [f"paid 5 for {order}"]
            assert tab.messages == tabs[0].messages
    assert [line["order"] for line in ledger.read("ran")] == DIALECTS


async def test_of_conflicting_answers_one_wins_and_all_learn_which(start, store_url, ledger):
    first, second = await start(store_url, store_url)
    for number in range(12):
        chat = Chat(first.http, DIALECTS[number % 2])
        await chat.say(f"pay {number}")
        [card], tabs = chat.cards, [chat.tab(first.http), chat.tab(second.http)]
        edit = YES | {"editedArgs": {"order": str(number), "amount": 7}}
        answers = [YES, NO, edit][number % 3 :] + [YES, NO, edit][: number % 3]
        by_api, *_ = await asyncio.gather(
            second.decide(card, **answers[0]),
            tabs[0].answer(answers[1]),
            tabs[1].answer(answers[2]),
        )

        await chat.connect()
        record = await first.get(f"/approvals/{card['id']}")
        winner = NO if record["status"] == "rejected" else edit if record["originalArgs"] else YES
        amounts = [line["amount"] for line in ledger.read("ran") if line["order"] == str(number)]
        assert amounts == ([] if winner is NO else [7] if winner is edit else [5])
        assert by_api.status_code == (200 if winner is answers[0] else 409)
        assert tabs[0].results == tabs[1].results == chat.results
        assert len(await first.audit(chat, "approval_decision")) == 1


async def test_many_decisions_while_a_tool_runs_do_not_cost_its_result(start, store_url, ledger):
    first, second = await start(store_url, store_url)
    orders = [str(number) for number in range(40)]
    chat = Chat(first.http)
    await chat.say(f"pay {' '.join(orders)}")
    ledger.hold("0")
    await first.decide(chat.cards[0], approved=True)
    await eventually(lambda: ledger.read("ran"))
    for card in chat.cards[1:]:
        assert (await second.decide(card, approved=True)).status_code == 200
    ledger.release("0")

    await eventually(lambda: len(ledger.read("returned")) == len(orders))
    await chat.connect()
    assert chat.statuses == ["done"] * len(orders)
    assert [line["order"] for line in ledger.read("ran")] == orders
