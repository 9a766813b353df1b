"""Each verb on SQLite and on Redis."""

import json
from uuid import uuid4

import pytest

from tests.cli.driving import HOSTILE, Terminal


def test_list_and_show(either):
    finished = either.say(f"Hello {HOSTILE}")["threadId"]
    approval_id, paused = either.pause()
    newest = either.cli("threads", "list", "--limit", 2, "--json").json
    assert [each["threadId"] for each in newest] == [paused, finished]
    assert "Hello a\\u001b" in either.cli("threads", "list").out
    table = either.cli("threads", "list", "--status", "paused", "--agent", "default").out
    assert paused in table
    assert finished not in table

    shown = either.cli("threads", "show", paused, "--ids").out
    assert 'call       refund {"amount":5' in shown
    assert approval_id in shown
    assert f"# {either.thread(paused)['messages'][0]['id']}\nuser" in shown
    assert either.cli("threads", "show", paused, "--json").json == either.thread(paused)


def test_a_name_and_the_archive_go_with_an_export(either, tmp_path):
    def listed(*options):
        return either.cli("threads", "list", "--limit", 1, *options).out

    thread_id, copy = either.say("One")["threadId"], uuid4().hex
    either.cli("threads", "rename", thread_id, f"Named {HOSTILE}")
    either.cli("threads", "archive", thread_id)
    either.cli("threads", "export", thread_id, "-o", tmp_path / "saved.json")
    either.cli("threads", "import", tmp_path / "saved.json", "--as", copy)
    assert (copy in listed(), copy in listed("--all")) == (False, True)
    either.cli("threads", "unarchive", copy)
    assert "Named a\\u001b" in listed()


def test_events(either):
    first = either.say("One")
    thread_id = first["threadId"]
    either.say("Two", thread_id)
    log = either.cli("threads", "events", thread_id, "--json").lines
    assert [each["seq"] for each in log] == list(range(1, len(log) + 1))
    assert either.cli("threads", "events", thread_id, "--json", "--after", 2).lines == log[2:]
    of_run = either.cli("threads", "events", thread_id, "--run", first["runId"]).out
    assert "One" in of_run
    assert "Two" not in of_run

    with Terminal("threads", "events", thread_id, "-f", env=either.env(), columns=200) as live:
        live.expect("Two")
        either.say("Three", thread_id)
        live.expect("Three")
        either.cli("threads", "delete", thread_id, "--yes")
        assert live.wait() == 1


def test_fork_carries_no_approval(either):
    thread_id = either.say("One")["threadId"]
    either.pause(thread_id=thread_id)
    messages = either.thread(thread_id)["messages"]
    early = either.cli("threads", "fork", thread_id, "--at", messages[1]["id"]).out.strip()
    assert either.thread(early)["messages"] == messages[:2]
    name = uuid4().hex
    whole = either.cli("threads", "fork", thread_id, "--as", name, "--json").json
    assert (whole["threadId"], whole["approvals"]) == (name, [])
    assert "no message" in either.cli("threads", "fork", thread_id, "--at", "absent", code=1).err


@pytest.mark.parametrize("verb", ["clear", "delete"])
def test_clear_and_delete_end_open_approvals(either, verb):
    approval_id, thread_id = either.pause()
    assert "--yes" in either.cli("threads", verb, thread_id, code=2).err
    assert either.thread(thread_id)["status"] == "paused"
    either.cli("threads", verb, thread_id, "--yes")
    left = either.thread(thread_id)
    assert left["messages"] == [] if verb == "clear" else left["code"] == "not_found"
    either.cli("approvals", "approve", approval_id, code=1)
    assert either.ran(thread_id) == []


@pytest.mark.parametrize(("answer", "code"), [("", 1), ("y", 0)])
def test_a_terminal_is_asked_before_a_delete(shop, answer, code):
    thread_id = shop.say("Hello")["threadId"]
    with Terminal("threads", "delete", thread_id, env=shop.env()) as terminal:
        terminal.answer("[y/N]:", answer)
        assert terminal.wait() == code
    assert ("messages" in shop.thread(thread_id)) == bool(code)


@pytest.mark.parametrize("backwards", [False, True])
def test_a_thread_moves_between_the_stores_and_goes_on(shop, office, tmp_path, backwards):
    source, target = (office, shop) if backwards else (shop, office)
    approval_id, thread_id = source.pause()
    source.cli("approvals", "approve", approval_id, "--context", "7")
    source.idle(thread_id)
    file = tmp_path / "thread.json"
    source.cli("threads", "export", thread_id, "-o", file)
    assert source.cli("threads", "export", thread_id).json == json.loads(file.read_text())

    assert target.cli("threads", "import", file).out == f"{thread_id}\n"
    assert target.thread(thread_id)["state"] == {"context": 7}
    assert target.say("history", thread_id)["messages"][-1]["content"].startswith("4 entries")
    assert target.ran(thread_id) == []
    assert "(thread_exists)" in target.cli("threads", "import", file, code=1).err


@pytest.mark.parametrize("thread_id", ["a/b c?d#é%20", "..", HOSTILE])
def test_any_id_can_be_named(either, thread_id):
    messages = json.dumps([{"role": "user", "content": "Hello"}])
    either.cli("threads", "import", "-", "--as", thread_id, input=messages)
    assert either.cli("threads", "show", thread_id, "--json").json["threadId"] == thread_id
    assert "user       Hello" in either.cli("threads", "show", thread_id).out
    either.cli("threads", "delete", thread_id, "--yes")
    assert "no such thread" in either.cli("threads", "show", thread_id, code=1).err


def test_a_failed_export_leaves_the_file_alone(shop, tmp_path):
    file = tmp_path / "kept.json"
    file.write_text("kept")
    shop.cli("threads", "export", "absent", "-o", file, code=1)
    assert file.read_text() == "kept"
    thread_id = shop.say("Hello")["threadId"]
    assert "Cannot write" in shop.cli("threads", "export", thread_id, "-o", tmp_path, code=2).err
