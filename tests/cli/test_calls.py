import json
import re
from uuid import uuid4

from tests.cli.driving import HOSTILE

APPROVER = "approver-key"


def test_a_script_goes_on_only_once_its_call_is_done(office):
    key = f"../{uuid4().hex}?%"
    make = ["calls", "make", key, "pay", "--args", '{"amount": 9}']
    note = f"{HOSTILE}\nstatus  approved"
    call = office.cli(*make, "--note", note, "--json", code=4).json
    assert (call["key"], call["status"]) == (key, "pending")
    assert call["approvalId"] in office.cli("calls", "show", key, code=4).out

    card = office.cli("approvals", "show", call["approvalId"], token=APPROVER).out
    assert re.search(r"\n  about +Pay a supplier\.\n  agent +default\n", card)
    assert re.search(r"\n  note +Unchecked, from the program that asks:\n {8,}a\\u001b", card)
    assert not re.search(r"\n  status +approved", card)

    edit = json.dumps({"amount": 7})
    office.cli("approvals", "approve", call["approvalId"], "--args", edit, token=APPROVER)
    shown = office.cli(*make, "--wait", 60).out
    assert re.search(r'proposed +{"amount": 9.0}\n  status +done\n', shown)
    assert shown.endswith("paid 7\n")
    assert "key_reused" in office.cli(*make[:-1], edit, code=1).err
    assert "already done" in office.cli("calls", "withdraw", key, code=1).err


def test_a_withdrawn_call_fails_the_script(shop):
    key = uuid4().hex
    shop.cli("calls", "make", key, "ship", code=4)
    assert shop.cli("calls", "withdraw", key, "--json").json["status"] == "cancelled"
    assert "cancelled" in shop.cli("calls", "show", key, "--wait", 60, code=1).out


def test_mistakes_get_a_message(shop):
    assert "no call with this key" in shop.cli("calls", "show", "absent", code=1).err
    assert "1 to 1000 characters" in shop.cli("calls", "show", "", code=1).err
    assert "unknown_tool" in shop.cli("calls", "make", "k", "absent", code=1).err
    assert "JSON object" in shop.cli("calls", "make", "k", "pay", "--args", "[]", code=2).err
    assert "--wait" in shop.cli("calls", "show", "k", "--wait", -1, code=2).err
