import json
import socket
from uuid import uuid4

import pytest

from tests.cli.driving import HOSTILE, Shop, Terminal, run, until


def test_list_and_show(shop):
    approval_id, thread_id = shop.pause()
    heading, row = shop.cli("approvals", "list", "--thread", thread_id).out.splitlines()
    assert heading.split() == ["ID", "STATUS", "AGE", "BY", "CALL"]
    assert row.startswith(f"{approval_id}  pending")
    assert row[heading.index("CALL") :].startswith('refund {"amount": 5.0')

    shown = shop.cli("approvals", "show", approval_id).out
    assert shown.startswith("Refund 5 on A-1\n")
    assert "+refunded 5" in shown
    record = shop.http("GET", f"/approvals/{approval_id}").json()
    assert shop.cli("approvals", "show", approval_id, "--json").json == record
    assert shop.cli("approvals", "list", "--thread", thread_id, "--json").json == [record]


def test_approve_with_an_edit_and_context(either):
    approval_id, thread_id = either.pause()
    edit = ["--args", '{"amount": 3}', "--context", '{"ticket": 7}']
    assert "approved" in either.cli("approvals", "approve", approval_id, *edit).out
    assert either.idle(thread_id)["state"] == {"context": {"ticket": 7}}
    assert either.ran(thread_id) == [3]
    assert "refunded 3" in either.cli("approvals", "approve", approval_id, *edit).out
    assert "already approved" in either.cli("approvals", "reject", approval_id, code=1).err

    listing = ["approvals", "list", "--thread", thread_id]
    assert either.cli(*listing, "--json").json == []
    assert "approved, done" in either.cli(*listing, "--status", "all").out


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [('{"amount": "all"}', 1, "amount"), ("{", 2, "not valid JSON"), ("null", 2, "JSON object")],
)
def test_a_bad_edit_approves_nothing(shop, args, code, cause):
    approval_id, thread_id = shop.pause()
    assert cause in shop.cli("approvals", "approve", approval_id, "--args", args, code=code).err
    assert shop.thread(thread_id)["status"] == "paused"


def test_reject(shop):
    approval_id, thread_id = shop.pause()
    shop.cli("approvals", "reject", approval_id, "--reason", "Too much.")
    assert "Too much." in shop.idle(thread_id)["messages"][-1]["content"]
    assert shop.ran(thread_id) == []


def test_answer(shop):
    approval_id, thread_id = shop.pause('ask_user {"question": "Which?", "choices": ["A", "B"]}')
    assert "Which?\n  1" in shop.cli("approvals", "show", approval_id).out
    assert shop.cli("approvals", "answer", approval_id, "B", "--json").json["status"] == "answered"
    assert "B" in shop.idle(thread_id)["messages"][-1]["content"]


def test_remember_and_revoke(shop):
    approval_id, thread_id = shop.pause()
    assert "grant" in shop.cli("approvals", "approve", approval_id, "--remember").out
    shop.idle(thread_id)
    assert shop.say('refund {"amount": 6}', thread_id)["outcome"] == "finished"
    grants = ["approvals", "list", "--status", "granted", "--thread", thread_id]
    assert approval_id in shop.cli(*grants).out
    with Terminal("approvals", "watch", "--thread", thread_id, env=shop.env()) as watch:
        watch.expect("Watching")
        assert "grant" not in shop.cli("approvals", "revoke", approval_id).out
        watch.expect("Its grant was revoked.")
    assert shop.cli(*grants).err == "There are no granted approvals.\n"
    assert shop.say('refund {"amount": 7}', thread_id)["outcome"] == "paused"


def test_watch_survives_a_crash_and_the_lost_call_is_resolved(tmp_path):
    with (
        Shop(tmp_path, "--lease", 2) as shop,
        Terminal("approvals", "watch", env=shop.env()) as watch,
    ):
        watch.expect("Watching")
        approval_id, thread_id = shop.pause("ship")
        watch.expect(f"{approval_id}  pending")
        shop.cli("approvals", "approve", approval_id)
        until(shop.ran)
        shop.kill()
        watch.expect("Reconnecting")
        shop.start()
        watch.expect("unknown")
        shop.idle(thread_id)

        assert approval_id in shop.cli("approvals", "list", "--status", "unknown").out
        resolved = shop.cli("approvals", "resolve", approval_id, "done", "It left.", "--json").json
        assert (resolved["outcome"]["status"], resolved["outcome"]["result"]) == (
            "done",
            "It left.",
        )
        watch.interrupt()
        assert watch.wait() == 130
        assert watch.screen.count("pending") == 1


def test_watch_as_json_resumes_after_an_event(shop):
    with Terminal("approvals", "watch", "--json", env=shop.env()) as watch:
        watch.expect("ends it.\n")
        shop.pause()
        first = json.loads(watch.expect("\n"))
    assert first["type"] == "approval_required"
    shop.pause()
    missed, thread_id = shop.pause()
    again = ["approvals", "watch", "--json", "--after", first["id"], "--thread", thread_id]
    with Terminal(*again, env=shop.env()) as watch:
        watch.expect("ends it.\n")
        assert json.loads(watch.expect("\n"))["approval"]["id"] == missed


def test_the_token_decides_who_may_approve_and_the_audit_names_both(office):
    approval_id, thread_id = office.pause('pay {"amount": 9}')
    assert "someone else" in office.cli("approvals", "approve", approval_id, code=1).err
    assert "AGUI_HITL_TOKEN" in office.cli("approvals", "list", token="wrong", code=1).err
    office.cli("approvals", "approve", approval_id, token="approver-key")
    office.idle(thread_id)

    entries = office.cli("audit", "--thread", thread_id, "--json").lines
    exported = office.http("GET", f"/audit/export?threadId={thread_id}").text
    assert entries == [json.loads(line) for line in exported.splitlines()]
    rows = [row.split()[2:5] for row in office.cli("audit", "--thread", thread_id).out.splitlines()]
    assert ["proposal", "requester", "pay"] in rows
    assert ["approval_decision", "approver", "pay"] in rows


def test_lists_go_on_past_a_page(shop):
    _, thread_id = shop.pause("; ".join(['refund {"amount": 1}'] * 105))
    entries = shop.cli("audit", "--thread", thread_id, "--json").lines
    assert len({entry["id"] for entry in entries}) == len(entries) >= 210
    listing = ["approvals", "list", "--thread", thread_id, "--json"]
    some = shop.cli(*listing)
    assert len(some.json) == 50
    assert some.err == "Showing 50 of 105. --limit 0 lists all.\n"
    assert len(shop.cli(*listing, "--limit", 0).json) == 105


def test_a_list_is_searched_filtered_and_sorted(office):
    word = uuid4().hex
    mine, _ = office.pause(f'refund {{"amount": 1, "order": "Zürich {word}"}}')
    theirs, _ = office.pause(f'wire {{"amount": 1, "memo": "{word}"}}')
    listing = ["approvals", "list", "--search", word.upper()]

    def found(*options, token=None):
        return [each["id"] for each in office.cli(*listing, *options, "--json", token=token).json]

    assert found() == found("--agent", "default", "--requested-by", "requester") == [theirs, mine]
    assert found("--search", f"{word} zÜRICH") == found("--mine") == [mine]
    assert found("--tool", "wire") == found("--mine", token="approver-key") == [theirs]
    assert found("--agent", "slow") == []
    assert office.cli(*listing, "--requested-by", "clerk").err == "No pending approvals match.\n"
    assert office.cli(*listing, "--sort", "expiresAt").out.split()[3] == "EXPIRES"
    for approval_id in (theirs, mine):
        office.cli("approvals", "cancel", approval_id)
    assert found("--sort", "decidedAt") == [mine, theirs]


def test_text_is_spelt_out_and_never_obeyed(shop):
    order = HOSTILE + "\nstatus approved"
    approval_id, thread_id = shop.pause(
        "refund " + json.dumps({"amount": 1, "order": order}).replace(";", "\\u003b")
    )
    shop.cli("approvals", "approve", approval_id, "--reason", HOSTILE)
    shop.idle(thread_id)
    for command in (
        ["approvals", "show", approval_id],
        ["approvals", "list", "--status", "all", "--thread", thread_id],
        ["audit", "--thread", thread_id],
        ["threads", "show", thread_id],
        ["threads", "events", thread_id],
    ):
        for more in ([], ["--json"]):
            shown = shop.cli(*command, *more).out
            assert "\\u202eb" in shown
            assert "\nstatus" not in shown


def test_a_table_fits_the_terminal_and_keeps_its_ids_whole(shop):
    approval_id, thread_id = shop.pause("refund " + json.dumps({"amount": 1, "order": "注" * 200}))
    with Terminal("approvals", "list", "--thread", thread_id, env=shop.env(), columns=120) as table:
        assert table.wait() == 0
    row = table.screen.splitlines()[1]
    assert row.startswith(approval_id)
    assert row.endswith("注...")
    assert len(row) + row.count("注") in (119, 120)


@pytest.mark.parametrize(
    "verb", ["approvals list", "approvals watch", "audit", "threads list", "chat"]
)
def test_a_service_that_is_away_has_its_own_exit_code(verb):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        error = run(*verb.split(), env={"AGUI_HITL_URL": url}, code=3).err
    assert "Cannot reach http://127.0.0.1:" in error
    assert "hunter2" not in error


def test_mistakes_get_a_message(shop):
    assert "no such approval" in shop.cli("approvals", "show", "absent", code=1).err
    assert "cannot be empty" in shop.cli("approvals", "show", "", code=2).err
    assert "prefix" in shop.cli("audit", "--url", f"{shop.url}/wrong", code=1).err
    assert "must look like" in shop.cli("audit", "--url", "ftp://127.0.0.1", code=2).err
    assert "must look like" in shop.cli("audit", "--url", "127.0.0.1:port", code=2).err
    assert "AGUI_HITL_TOKEN" in shop.cli("audit", token="pass\nword", code=2).err
