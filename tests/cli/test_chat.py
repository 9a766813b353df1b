import json
import re
from uuid import uuid4

import pytest

from tests.cli.driving import HOSTILE, Terminal

REFUND = 'refund {"amount": 5}'


def thread_of(text):
    return re.search(r"--thread (\w+)", text)[1]


def test_only_a_clear_yes_approves(either):
    with Terminal("chat", either.url, env=either.env()) as chat:
        chat.answer("> ", REFUND)
        card = chat.answer("[a]lways: ", "")
        assert "Refund 5 on A-1" in card
        chat.answer("[a]lways: ", "yes please")
        chat.answer("[a]lways: ", "y")
        chat.expect("assistant  Told: refunded 5 on A-1\n> ")
        chat.type("\x04")
        assert chat.wait() == 0
    assert either.ran(thread_of(chat.screen)) == [5]
    assert chat.screen.count("result     refunded") == chat.screen.count("call       refund") == 1


def test_a_yes_typed_before_the_card_does_not_count(shop):
    with Terminal("chat", shop.url) as chat:
        chat.answer("> ", f"{REFUND}\ny")
        chat.answer("[a]lways: ", "n")
        chat.answer("Reason (optional): ", "Not today.")
        assert "Not today." in chat.expect("\n> ")
        chat.type("\x04")
        chat.wait()
    assert shop.ran(thread_of(chat.screen)) == []


def test_a_bad_edit_is_asked_again_with_the_reason(either):
    lines = [REFUND, "e", '{"amount": "all"}', "e", '{"amount": 2}']
    chat = either.cli("chat", input="\n".join(lines) + "\n")
    assert re.search(r"refused +.*amount", chat.out)
    assert either.ran(thread_of(chat.err)) == [2]


def test_several_cards_a_question_and_a_grant(either):
    question = 'ask_user {"question": "Which?", "choices": ["Red", "Blue"]}'
    lines = [f'{REFUND}; {question}; refund {{"amount": 6}}', "n", "", "2", "a", REFUND]
    chat = either.cli("chat", input="\n".join(lines) + "\n")
    assert re.search("result .*Blue", chat.out)
    assert either.ran(thread_of(chat.err)) == [6, 5]


def test_the_chat_goes_on_beside_a_background_approval_and_brings_the_news(either):
    with Terminal("chat", either.url, env=either.env()) as chat:
        chat.answer("> ", "lend")
        shown = chat.answer("looks for news.\n> ", "Well?")
        chat.expect("Echo: Well?\n> ")
        either.cli("approvals", "approve", re.search(r"approvals approve (\S+)", shown)[1])
        chat.type("\n")
        assert "result     lent" in chat.expect("There is news.\n> ")
        chat.type("\x04")
        assert chat.wait() == 0


def test_a_question_from_the_background_names_the_command_that_answers_it(shop):
    task = json.dumps({"task": 'ask_user {"question": "Where?"}'})
    with Terminal("chat", shop.url, env=shop.env()) as chat:
        chat.answer("> ", f"scout {task}")
        shown = chat.expect("looks for news.\n> ")
        shop.cli("approvals", "approve", re.search(r"approvals approve (\S+)", shown)[1])
        chat.type("\n")
        shown = chat.expect("looks for news.\n> ")
        shop.cli(
            "approvals", "answer", re.search(r"approvals answer (\S+) TEXT", shown)[1], "Here."
        )
        chat.type("\n")
        assert "Told: Here." in chat.expect("There is news.\n")
        # A chat that joins the run midway prints the sub-agent's work after the snapshot.
        chat.expect("> ")


def test_a_sub_agent_speaks_and_asks_under_its_own_name(shop):
    chat = shop.cli("chat", input=f"clerk {json.dumps({'task': REFUND})}\ny\n")
    assert re.search(r"agent +clerk \(a sub-agent\)", chat.out)
    assert "clerk      Told: refunded 5" in chat.out
    assert shop.ran(thread_of(chat.err)) == [5]


def test_a_script_that_misses_a_card_approves_nothing(shop):
    chat = shop.cli("chat", input=f"{REFUND}\nShall I?\nyes\n", code=1)
    assert shop.ran(thread_of(chat.err)) == []


def test_a_waiting_thread_is_left_and_picked_up(either):
    thread_id = thread_of(either.cli("chat", input=f"Hello\n{REFUND}\n", code=4).err)
    chat = either.cli("chat", "--thread", thread_id, input="y\n")
    assert chat.out.startswith("user       Hello\nassistant  Echo: Hello\n")
    assert either.ran(thread_id) == [5]
    assert "no such thread" in either.cli("chat", "--thread", uuid4().hex, code=1).err


def test_it_waits_for_someone_who_may_approve(office):
    with Terminal("chat", office.url, env=office.env()) as chat:
        chat.answer("> ", 'pay {"amount": 8}')
        chat.expect("Waiting for the role finance: agui-hitl approvals approve ")
        office.cli("approvals", "approve", chat.expect("\n").strip(), token="approver-key")
        chat.expect("Approved by approver.")
        chat.expect("Told: paid 8")


def test_ctrl_c_stops_a_reply_and_an_error_does_not_end_the_chat(shop):
    with Terminal("chat", shop.url, "--agent", "slow") as chat:
        chat.answer("> ", "ramble")
        chat.expect("word word")
        chat.interrupt()
        chat.answer("\n> ", "fail")
        assert "The provider is down." in chat.answer("\n> ", "Hello")
        chat.expect("Echo: Hello\n> ")
        chat.type("\x04")
        assert chat.wait() == 0
    runs = shop.thread(thread_of(chat.screen))["runs"]
    assert [run["status"] for run in runs] == ["stopped", "failed", "finished"]


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (HOSTILE.replace("\r", ""), "a\\u001b[2J"),
        ("a\u2028b", "a\\u2028b"),
        ("é 注 👩‍🔧", "é 注 👩‍🔧"),
    ],
)
def test_a_reply_is_text(shop, said, shown):
    assert f"Echo: {shown}" in shop.cli("chat", input=f"{said}\n").out
