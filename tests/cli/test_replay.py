import json

import pytest

from tests.cli.formats import CONVERSATION, SAMPLES, outline
from tests.cli.histories import FORMS, MESSAGES
from tests.support.chat import user


@pytest.mark.parametrize("form", ["export", "openai lines", "stream"])
def test_a_broken_history_runs_on_a_new_thread(either, tmp_path, form):
    file = tmp_path / "saved"
    file.write_text(FORMS[form], encoding="utf-16")
    events = either.cli("replay", file, "--say", "history", "--json").lines
    thread_id = events[0]["threadId"]
    assert thread_id != "saved"
    assert either.thread(thread_id)["messages"][-1]["content"].startswith("4 entries")
    assert either.ran(thread_id) == []


@pytest.mark.parametrize("form", FORMS)
def test_import_reads_every_form(shop, form):
    thread = shop.cli("threads", "import", "-", "--as", form, "--json", input=FORMS[form]).json
    assert [each["role"] for each in thread["messages"]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert thread["messages"][0]["content"] == MESSAGES[0]["content"]


def test_a_saved_approval_counts_nowhere(either):
    before = either.ran()
    approval_id, thread_id = either.pause()
    request = {
        "threadId": thread_id,
        "messages": either.thread(thread_id)["messages"],
        "resume": [{"interruptId": approval_id, "status": "resolved", "payload": True}],
    }
    assert "was not run here" in either.cli("replay", "-", input=json.dumps(request)).out
    assert either.thread(thread_id)["status"] == "paused"
    assert either.ran() == before


def test_a_real_capture_replays(shop):
    capture = shop.http("POST", "/", {"Accept": "*/*"}, json=shop.body("Hello")).text
    shown = shop.cli("replay", "-", "--say", "Again", input=capture).out
    assert shown.splitlines() == [
        "user       Hello",
        "assistant  Echo: Hello",
        "user       Again",
        "assistant  Echo: Again",
    ]
    assert "--say" in shop.cli("replay", "-", input=capture).err


def test_state_context_and_agent_are_used(shop):
    context = [{"description": "Page", "value": "checkout"}]
    request = json.dumps({"messages": [user("history")], "state": {"a": 1}, "context": context})
    events = shop.cli("replay", "-", "--agent", "slow", "--json", input=request).lines
    thread = shop.thread(events[0]["threadId"])
    assert (thread["agent"], thread["state"]) == ("slow", {"a": 1})
    assert "checkout" in thread["messages"][-1]["content"]


def test_a_pause_and_a_failure_have_their_own_exit_codes(shop):
    paused = shop.cli("replay", "-", "--say", 'refund {"amount": 5}', input="[]", code=4)
    assert "Refund 5 on A-1" in paused.out
    assert f"agui-hitl chat {shop.url} --thread" in paused.err
    assert "provider is down" in shop.cli("replay", "-", "--say", "fail", input="[]", code=1).err
    assert "no messages" in shop.cli("replay", "-", input="[]", code=2).err


@pytest.mark.parametrize("form", SAMPLES)
def test_other_formats_are_imported_and_replayed(shop, form):
    saved = json.dumps(SAMPLES[form])
    imported = shop.cli("threads", "import", "-", "--as", form, "--json", input=saved).json
    assert outline(imported["messages"]) == CONVERSATION
    events = shop.cli("replay", "-", "--say", "Again", "--json", input=saved).lines
    assert outline(shop.thread(events[0]["threadId"])["messages"])[:-2] == CONVERSATION


@pytest.mark.parametrize("command", [["replay"], ["threads", "import"]])
def test_text_that_is_left_out_is_named(shop, command):
    saved = json.dumps([user("Go") | {"note": "Aside."}, MESSAGES[2] | {"content": "Stray."}])
    remarks = shop.cli(*command, "-", input=saved).err
    assert "Left out messages[0].note: 'Aside.'" in remarks
    assert "Left out messages[1].content: 'Stray.'" in remarks
