"""The payments example, as two worker processes on one pair of databases."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, closing

import pytest

from tests.support.chat import Chat
from tests.support.processes import ROOT
from tests.support.serving import eventually, http_client


class Worker:
    """The app under uvicorn. The test holds its socket, so a request waits for it to start."""

    def __init__(self, folder, listener, http, remind_seconds):
        self.http, self._listener, self._log = http, listener, folder / "workers.log"
        self._env = {"PAYMENTS_DATA": str(folder), "PAYMENTS_REMIND_SECONDS": str(remind_seconds)}

    def start(self):
        fd = self._listener.fileno()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "uvicorn", "app:app", "--fd", str(fd), "--no-access-log"],
                cwd=ROOT / "examples/payments",
                env=os.environ | self._env,
                pass_fds=[fd],
                stdout=log,
                stderr=log,
            )

    def kill(self):
        self._process.kill()
        self._process.wait()

    async def request(self, token, method, path, **body):
        return await self.http.request(method, path, json=body or None, headers=bearer(token))

    async def get(self, token, path):
        return (await self.request(token, "GET", path)).raise_for_status().json()

    async def say(self, token, text, thread_id=None):
        chat = Chat(self.http, "interrupt", thread_id=thread_id, headers=bearer(token))
        return chat, await chat.say(text)

    async def ask(self, token, text, thread_id=None):
        chat, _ = await self.say(token, text, thread_id)
        [card] = chat.cards
        return card

    async def sign(self, token, card, **more):
        path = f"/approvals/{card['id']}/decision"
        return await self.request(token, "POST", path, approved=True, **more)

    async def paid(self, token, card):
        async def has_ended():
            outcome = (await self.get(token, f"/approvals/{card['id']}")).get("outcome")
            return outcome and outcome["status"] not in ("ready", "running") and outcome

        outcome = await eventually(has_ended)
        assert outcome["status"] == "done", outcome
        return outcome["result"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def ledger(folder):
    query = "SELECT company, centre, payee, amount, signed_by FROM payments ORDER BY 1, 4"
    with closing(sqlite3.connect(folder / "books.db")) as database:
        return [(*row, json.loads(signers)) for *row, signers in database.execute(query)]


@pytest.fixture
async def start(tmp_path):
    async with AsyncExitStack() as stack:

        async def started(remind_seconds=3600):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            http = await stack.enter_async_context(http_client(url))
            worker = Worker(tmp_path, listener, http, remind_seconds)
            worker.start()
            stack.callback(worker.kill)
            return worker

        yield started
    log = (tmp_path / "workers.log").read_text()
    assert "Traceback" not in log, log


async def test_two_companies_with_the_same_ids_pay_across_workers_and_a_restart(start, tmp_path):
    one, two = await start(), await start()
    north = await one.ask("north-buyer", "Pay 50000 to the lab from research", "invoice")
    south = await two.ask("south-buyer", "Pay 20000 to the fair from sales", "invoice")

    assert (await two.sign("south-controller", north)).status_code == 404
    assert (await two.sign("north-buyer", north)).status_code == 403
    for worker in (one, two):
        [rule] = (await worker.sign("north-controller", north)).json()["rules"]
        assert (rule["signedBy"], rule["missing"]) == (["controller"], 1)
    assert (await one.sign("south-treasurer", south)).json()["status"] == "pending"

    for worker in (one, two):
        worker.kill()
        worker.start()
    for company, card in (("north", north), ("south", south)):
        waiting = await two.get(f"{company}-controller", "/approvals?status=pending")
        assert [each["id"] for each in waiting["items"]] == [card["id"]]
    assert ledger(tmp_path) == []

    for worker in (two, one):
        assert (await worker.sign("north-treasurer", north)).json()["status"] == "approved"
    assert await one.paid("north-buyer", north) == "Paid 50000 EUR to the lab."
    assert await one.get("south-buyer", "/ledger") == []

    await one.sign("south-controller", south)
    assert await two.paid("south-buyer", south) == "Paid 20000 USD to the fair."
    assert ledger(tmp_path) == [
        ("north", "research", "the lab", 50000, ["controller", "treasurer"]),
        ("south", "sales", "the fair", 20000, ["treasurer", "controller"]),
    ]
    assert [each["amount"] for each in await two.get("north-buyer", "/ledger")] == [50000]


async def test_the_books_choose_the_approvers_the_tools_and_the_instructions(start, tmp_path):
    worker = await start()
    small = await worker.ask("north-buyer", "Pay 400 to the printer from sales")
    for outsider in ("north-head-of-research", "north-controller", "south-head-of-sales"):
        assert (await worker.sign(outsider, small)).status_code == 404
    await worker.sign("north-head-of-sales", small)
    await worker.paid("north-buyer", small)

    own = await worker.ask("north-head-of-sales", "Pay 5 to the cafe from sales")
    assert own["preview"] == {"before": {"Spent, in EUR": 400}, "after": {"Spent, in EUR": 405}}
    raised = own["args"] | {"amount": 50000}
    edited = (await worker.sign("north-head-of-sales", own, editedArgs=raised)).json()
    assert (edited["status"], edited["rules"][0]["missing"]) == ("pending", 2)

    for token, text, expected in [
        ("north-buyer", "Pay 5 to the cafe from nowhere", "There is no such cost centre."),
        ("north-buyer", "Pay 0 to the cafe from sales", "the arguments are invalid"),
        ("north-buyer", "A report, please.", '"sales"'),
        ("south-buyer", "A report, please.", "I have no tool for reports."),
        ("north-buyer", "Hello.", "the books of north, in EUR."),
        ("south-buyer", "Hello.", "the books of south, in USD."),
    ]:
        _, run = await worker.say(token, text)
        assert expected in run.text
    assert ledger(tmp_path) == [("north", "sales", "the printer", 400, ["head-of-sales"])]

    for path in ("/ledger", "/approvals"):
        assert (await worker.request("west-buyer", "GET", path)).status_code == 401
        assert (await worker.http.get(path)).status_code == 401
    assert (await worker.http.get("/inbox", follow_redirects=True)).status_code == 200


async def test_a_payment_that_nobody_signs_goes_to_the_director(start, tmp_path):
    worker = await start(remind_seconds=0.2)
    card = await worker.ask("south-buyer", "Pay 400 to the printer from sales")
    log = tmp_path / "workers.log"
    await eventually(lambda: "approval_escalated" in log.read_text())
    notices = [line for line in log.read_text().splitlines() if line.startswith("approval_")]
    assert [line.split()[0] for line in notices] == [
        "approval_required",
        "approval_reminder",
        "approval_escalated",
    ]
    assert "for head-of-sales, director at south" in notices[-1]

    assert (await worker.sign("north-director", card)).status_code == 404
    await worker.sign("south-director", card)
    await worker.paid("south-buyer", card)
    assert ledger(tmp_path) == [("south", "sales", "the printer", 400, ["director"])]
