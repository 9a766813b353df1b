import asyncio
import logging
import re

import pytest

from agui_hitl import Webhook
from agui_hitl.notify import delivery, subscribers
from tests.notify.parts import SECRET, Receiver, ask, payee_of, service_on
from tests.support.serving import eventually


async def test_each_event_arrives_signed_and_in_order(store_url, receiver):
    payee = "Zoë </script> \u2028 💸"
    async with service_on(store_url, webhook=receiver.webhook) as service:
        approval = await ask(service, payee)
        await service.approvals.decide(approval, approved=True, context="for the tool alone")
        await eventually(lambda: len(receiver.taken) == 3)
        trail = await service.audit.list()

    asked, decided, finished = receiver.taken
    types = [event["type"] for event in receiver.taken]
    assert types == ["approval_required", "approval_decision", "approval_outcome"]
    assert (asked["approval"]["id"], asked["approval"]["status"]) == (approval, "pending")
    assert decided["approval"]["decidedBy"] == "local"
    assert finished["approval"]["outcome"]["result"] == f"paid {payee}"
    assert len({event["id"] for event in receiver.taken}) == 3
    assert {event["id"] for event in receiver.taken} < {entry.id for entry in trail.items}
    assert "for the tool alone" not in str(receiver.taken)


async def test_a_refused_event_is_sent_again_unchanged_with_backoff(store_url, receiver, caplog):
    receiver.refuse(lambda event: len(receiver.attempts) <= 5)
    async with service_on(store_url, webhook=receiver.webhook) as service:
        await ask(service, "supplier")
        await eventually(lambda: receiver.taken)
    assert receiver.attempts == receiver.taken * 6
    delays = re.findall(r"in (\S+) s: status 500", caplog.text)
    assert delays == ["0.02", "0.04", "0.08", "0.16", "0.16"]


async def test_a_receiver_that_was_down_gets_all_that_it_missed(store_url, caplog):
    async with Receiver().listening() as receiver:
        port = int(re.search(r":(\d+)", receiver.url)[1])
    async with service_on(store_url, webhook=receiver.webhook) as service:
        await ask(service, "first")
        await ask(service, "second")
        await service.threads.delete("second")
        await eventually(lambda: "ClientConnectorError" in caplog.text)
        async with receiver.listening(port):
            await eventually(lambda: len(receiver.taken) == 4)
    assert sorted((payee_of(event), event["type"]) for event in receiver.taken) == [
        ("first", "approval_required"),
        ("second", "approval_decision"),
        ("second", "approval_outcome"),
        ("second", "approval_required"),
    ]


async def test_an_event_that_is_always_refused_holds_up_no_other(store_url, receiver):
    receiver.refuse(lambda event: payee_of(event) == "poison", status=400)
    async with service_on(store_url, webhook=receiver.webhook) as service:
        for payee in ("poison", "first", "second"):
            await ask(service, payee)
        await eventually(lambda: receiver.payees == ["first", "second"])


async def test_a_receiver_that_hangs_on_one_event_gets_the_next(sqlite_url, receiver, monkeypatch):
    monkeypatch.setattr(subscribers, "_POST_SECONDS", 0.5)
    accept = receiver.answer

    async def answer(event):
        if payee_of(event) == "poison":
            await asyncio.Event().wait()
        return await accept(event)

    receiver.answer = answer
    async with service_on(sqlite_url, webhook=receiver.webhook) as service:
        await ask(service, "poison")
        await ask(service, "next")
        await eventually(lambda: "next" in receiver.payees)


async def test_an_event_is_given_up_in_the_end(store_url, receiver, monkeypatch, caplog):
    monkeypatch.setattr(delivery, "_GIVE_UP_SECONDS", 0.1)
    receiver.refuse()
    async with service_on(store_url, webhook=receiver.webhook) as service:
        approval = await ask(service, "lost")
        await eventually(lambda: "Gave up" in caplog.text)
    [record] = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert approval in record.message
    assert f"after {len(receiver.attempts)} attempts: status 500" in record.message

    receiver.accept()
    async with service_on(store_url, webhook=receiver.webhook) as service:
        await ask(service, "later")
        await eventually(lambda: receiver.taken)
    assert receiver.payees == ["later"]


async def test_with_too_many_retries_new_events_wait(store_url, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "_MOST_RETRIES", 2)
    payees = ["a", "b", "c", "d"]
    receiver.refuse()
    async with service_on(store_url, webhook=receiver.webhook) as service:
        for payee in payees:
            await ask(service, payee)
        before = len(receiver.attempts)
        await eventually(lambda: len(receiver.attempts) > before + 6)
        assert set(map(payee_of, receiver.attempts)) == {"a", "b"}
        receiver.accept()
        await eventually(lambda: sorted(receiver.payees) == payees)


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_is_a_refusal(sqlite_url, receiver, status):
    receiver.refuse(status=status, headers={"location": "/elsewhere"})
    async with service_on(sqlite_url, webhook=receiver.webhook) as service:
        await ask(service, "supplier")
        await eventually(lambda: len(receiver.paths) >= 3)
    assert set(receiver.paths) == {"/hooks"}


async def test_the_log_holds_no_secret_and_no_content(sqlite_url, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.refuse(text="the receiver's words")
    async with service_on(sqlite_url, webhook=receiver.webhook) as service:
        async for _ in service.run("a private payee"):
            pass
        await eventually(lambda: "Will retry" in caplog.text)
    for private in (SECRET[6:], "url-token", "a private payee", "the receiver's words"):
        assert private not in caplog.text + repr(receiver.webhook)


@pytest.mark.parametrize(
    ("url", "secret", "named"),
    [
        ("receiver.example/hooks", SECRET, "url"),
        ("ftp://receiver.example", SECRET, "url"),
        ("https://receiver.example:port", SECRET, "url"),
        ("https://receiver.example", "", "secret"),
        ("https://receiver.example", "whsec_c2hvcnQ=", "secret"),
        ("https://receiver.example", "a pass phrase, which is long but not base64", "secret"),
    ],
)
def test_bad_settings_are_refused_at_once(url, secret, named):
    with pytest.raises(ValueError, match=f"A webhook's {named}"):
        Webhook(url, secret)


def test_a_bare_url_is_refused(sqlite_url):
    with pytest.raises(TypeError, match=r"Webhook\(url, secret\)"):
        service_on(sqlite_url, webhook="https://receiver.example")
