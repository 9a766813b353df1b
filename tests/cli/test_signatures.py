"""Calls that take several people, their edits, and what operators can do about them."""

import json
import re
import shlex
import time

import jwt
import pytest

from agui_hitl.client.approvals import BlockingApprovals
from tests.cli.driving import HOSTILE, Shop, Terminal, run

APPROVER, CLERK = "approver-key", "clerk-key"
WIRE = 'wire {"amount": 5}'


def edit(office, approval_id, amount, *more, token=CLERK):
    args = json.dumps({"amount": amount})
    return office.cli("approvals", "approve", approval_id, "--args", args, *more, token=token)


def waiting_id(office):
    return office.cli("approvals", "list", "--limit", 1, "--json", token=CLERK).json[0]["id"]


def test_approve_list_and_show_say_who_has_signed_and_who_is_missing(office):
    approval_id, thread_id = office.pause(WIRE)
    first = office.cli("approvals", "approve", approval_id, token=CLERK)
    assert "It still waits for 1 from the role finance." in first.err
    assert re.search(r"rule 0 +1 of 2 from the role finance\n +signed: clerk\n", first.out)
    assert "have signed" in first.out
    assert "have signed" not in office.cli("approvals", "show", approval_id).out
    listed = office.cli("approvals", "list", "--thread", thread_id).out.splitlines()
    heading, row = (re.split(r"  +", line) for line in listed)
    cells = dict(zip(heading, row, strict=True))
    assert [cells["STATUS"], cells["SIGNED"]] == ["pending, 1 of 2", "clerk"]
    assert cells["MISSING"] == "1 from the role finance"
    assert office.ran(thread_id) == []

    second = office.cli("approvals", "approve", approval_id, token=APPROVER)
    assert second.err == ""
    assert "signed: clerk, approver" in second.out
    office.idle(thread_id)
    assert office.ran(thread_id) == [5]


def test_an_edited_call_is_approved_only_by_its_revision(office):
    approval_id, thread_id = office.pause(WIRE)
    assert "by clerk (revision 1)" in edit(office, approval_id, 900).out
    more = ["--reason", "It's fine.", "--context", '{"n": 1.10}', "--url", office.url]
    for revision in ([], ["--revision", 0], ["--revision", 2]):
        words = ["approvals", "approve", approval_id, *revision, *more]
        refused = office.cli(*words, token=APPROVER, code=1)
        assert "clerk has edited this call" in refused.err
        assert '"amount": 900' in refused.err
    assert office.thread(thread_id)["status"] == "paused"

    program, *command = shlex.split(refused.err.splitlines()[-1])
    assert program == "agui-hitl"
    assert {"It's fine.", '{"n":1.10}', office.url} < set(command)
    office.cli(*command, token=APPROVER)
    office.idle(thread_id)
    assert office.ran(thread_id) == [900]


def test_an_edit_between_the_look_and_the_yes_is_not_approved(office, monkeypatch):
    approval_id, thread_id = office.pause(WIRE)
    decide = BlockingApprovals.decide

    def overtaken(*arguments, **answer):
        signed, path = {"Authorization": f"Bearer {CLERK}"}, f"/approvals/{approval_id}/decision"
        office.http("POST", path, signed, json={"approved": True, "editedArgs": {"amount": 7}})
        return decide(*arguments, **answer)

    monkeypatch.setattr(BlockingApprovals, "decide", overtaken)
    refused = office.cli("approvals", "approve", approval_id, token=APPROVER, code=1).err
    assert '"amount": 7' in refused
    assert refused.endswith(f"approvals approve {approval_id} --revision 1\n")
    assert office.thread(thread_id)["status"] == "paused"


def test_an_operator_reassigns_one_rule_and_cancels(office):
    approval_id, thread_id = office.pause('wire {"amount": 2000}')
    reassign = ["approvals", "reassign", approval_id]
    assert "--role or --user" in office.cli(*reassign, token=APPROVER, code=2).err
    assert "which" in office.cli(*reassign, "--user", "x", token=APPROVER, code=1).err
    assert "operator" in office.cli(*reassign, "--user", "x", token=CLERK, code=1).err
    named = ["--rule", 1, "--user", HOSTILE, "--role", "board", "--reason", "Away."]
    shown = office.cli(*reassign, *named, token=APPROVER).out
    assert re.search(r"rule 1 +0 of 1 from the role board or a\\u001b", shown)
    waits = office.cli("approvals", "approve", approval_id, token=CLERK).err
    assert "1 from the role finance, and 1 from the role board or a\\u001b" in waits
    assert "\\u202eb" in office.cli("approvals", "list", "--thread", thread_id).out

    assert "requester" in office.cli("approvals", "cancel", approval_id, token=CLERK, code=1).err
    office.cli("approvals", "cancel", approval_id, "--reason", "Stuck.", token=APPROVER)
    assert "Stuck." in office.idle(thread_id)["messages"][-1]["content"]
    assert office.ran(thread_id) == []
    trail = office.cli("audit", "--thread", thread_id).out
    assert re.search(r"reassignment +approver .*reason=Away\.", trail)
    assert re.search(r"vote +clerk ", trail)


def test_the_audit_names_the_service_for_a_decision_by_code(office):
    approval_id, thread_id = office.pause(WIRE)
    office.say("settle " + json.dumps({"approval_id": approval_id}))
    assert re.search(r"decision +\(service\) ", office.cli("audit", "--thread", thread_id).out)


def test_watch_tells_of_each_change(office):
    with Terminal("approvals", "watch", env=office.env()) as watch:
        watch.expect("Watching")
        approval_id, _ = office.pause(WIRE)
        watch.expect("Waits for 2 from the role finance.")
        office.cli("approvals", "approve", approval_id, token=APPROVER)
        watch.expect("pending, 1 of 2")
        watch.expect("Signed by approver. Waits for 1 from the role finance.")
        edit(office, approval_id, 6)
        watch.expect("Edited by clerk (revision 1). Signed by clerk. Waits for 1 from")
        users = ["--user", "clerk", "--user", "requester"]
        office.cli("approvals", "reassign", approval_id, *users, token=APPROVER)
        watch.expect("Reassigned. Signed by clerk. Waits for 1 from requester.")
        office.cli("approvals", "approve", approval_id, "--revision", 1)
        watch.expect("Signed by clerk, requester.")

        office.pause("buy")
        watch.expect("Reminder. Waits for the role buyers")
        watch.expect("Escalated. Waits for the role buyers or the role board.")


def test_the_chat_waits_after_a_yes_and_asks_again_after_an_edit(office):
    with Terminal("chat", office.url, env=office.env(CLERK)) as chat:
        chat.answer("> ", WIRE)
        assert "0 of 2" in chat.answer("[e]dit: ", "y")
        chat.expect("Signed by clerk. Waiting for 1 from the role finance: agui-hitl approvals")
        edit(office, waiting_id(office), 8, token=APPROVER)
        card = chat.answer("[e]dit: ", "y")
        assert '"amount": 8' in card
        assert "by approver (revision 1)" in card
        chat.expect("Told: wired 8\n> ")
    assert chat.screen.count("Approve?") == 2


def test_the_chat_does_not_give_its_yes_to_an_edit_made_meanwhile(office):
    with Terminal("chat", office.url, env=office.env(CLERK)) as chat:
        chat.answer("> ", WIRE)
        chat.expect("[e]dit: ")
        edit(office, waiting_id(office), 999, token=APPROVER)
        chat.type("y\n")
        card = chat.answer("[e]dit: ", "e")
        assert '"amount": 999' in card
        assert "Someone has edited this call" in card
        chat.answer("as JSON: ", '{"amount": 9}')
        chat.expect("Signed by clerk. Waiting for 1 from the role finance: agui-hitl ")
        office.cli(*chat.expect("\n").split(), token=APPROVER)
        chat.expect("Approved by clerk, approver.")
        chat.expect("Told: wired 9\n> ")


def test_the_chat_asks_about_a_later_call_while_an_earlier_one_waits(office):
    with Terminal("chat", office.url, env=office.env()) as chat:
        chat.answer("> ", f'{WIRE}; pay {{"amount": 3}}; hire')
        chat.expect("Waiting for 2 from the role finance")
        listed = office.cli("approvals", "list", "--limit", 3, "--json").json
        later = next(each["id"] for each in listed if each["toolName"] == "hire")
        office.cli("approvals", "reassign", later, "--user", "requester", token=APPROVER)
        assert re.search(r"tool +hire", chat.expect("Approve?"))


def test_an_api_key_fills_the_tenant_and_the_claims(tmp_path):
    keys = {
        "north-key": {"id": "requester", "tenant": "north", "claims": {"plan": "gold"}},
        "south-key": {"id": "requester", "tenant": "south"},
    }
    with Shop(tmp_path, env={"AGUI_HITL_API_KEYS": json.dumps(keys)}, token="north-key") as shop:
        assert 'Told: ["north", {"plan": "gold"}]' in shop.cli("chat", input="whoami\n").out
        approval_id, _ = shop.pause()
        assert re.search(r"tenant +north", shop.cli("approvals", "show", approval_id).out)
        assert shop.cli("approvals", "list", "--json", token="south-key").json == []


def test_a_jwt_fills_the_tenant_and_the_claims(tmp_path):
    secret = "s" * 32
    claims = {"sub": "requester", "iss": "me", "aud": "shop", "exp": time.time() + 3600}
    token = jwt.encode(claims | {"org": "north", "plan": "gold", "seat": 4, "mail": "x"}, secret)
    options = ["--jwt-issuer", "me", "--jwt-audience", "shop", "--jwt-tenant-claim", "org"]
    env = {"AGUI_HITL_JWT_SECRET": secret, "AGUI_HITL_JWT_CLAIM": "plan seat"}
    with Shop(tmp_path, *options, env=env, token=token) as shop:
        assert '["north", {"plan": "gold", "seat": 4}]' in shop.cli("chat", input="whoami\n").out
        assert "no org claim" in shop.cli("audit", token=jwt.encode(claims, secret), code=1).err


@pytest.mark.parametrize(
    ("options", "holder", "cause"),
    [
        (["--jwt-tenant-claim", "org"], {}, "need AGUI_HITL_JWT_SECRET"),
        (["--jwt-claim", "plan"], {}, "need AGUI_HITL_JWT_SECRET"),
        ([], {"tenant": ""}, "tenant"),
        ([], {"claims": ["plan"]}, "claims"),
    ],
)
def test_a_bad_tenant_or_claim_stops_the_start(options, holder, cause):
    env = {"AGUI_HITL_API_KEYS": json.dumps({"hunter2": {"id": "me", **holder}})}
    error = run("serve", "tests.cli.shop", *options, env=env, code=1).err
    assert cause in error
    assert "hunter2" not in error
