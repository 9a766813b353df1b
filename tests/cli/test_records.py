"""Searching and exporting the audit trail, and erasing a person."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from agui_hitl.cli import main
from tests.cli.driving import KEYS, Shop


def test_the_filters_and_csv(office):
    approval_id, thread_id = office.pause('pay {"amount": 9}')
    office.cli("approvals", "reject", approval_id, "--reason", "=1+1", token="approver-key")
    office.idle(thread_id)
    filters = ["--thread", thread_id, "--since", "2020-01-01", "--until", "2999-01-01T00:00+02:00"]
    filters += ["--tool", "pay", "--actor", "approver", "--type", "approval_decision"]
    [entry] = office.cli("audit", *filters, "--format", "jsonl").lines
    written = CliRunner().invoke(main, ["audit", *filters, "--format", "csv"], env=office.env())
    query = f"threadId={thread_id}&type=approval_decision&format=csv"
    assert written.stdout_bytes == office.http("GET", f"/audit/export?{query}").content
    [row] = csv.DictReader(io.StringIO(written.stdout_bytes.decode("utf-8-sig")))
    assert (row["id"].lstrip("'"), row["reason"]) == (entry["id"], "'=1+1")

    assert "no such entry" in office.cli("audit", "--actor", "nobody").err
    refused = office.cli("audit", "--since", "yesterday", "--format", "csv", code=1)
    assert (refused.out, "since" in refused.err) == ("", True)
    office.cli("audit", "--json", "--format", "csv", code=2)


@pytest.fixture
def own_office(tmp_path):
    with Shop(
        tmp_path, env={"AGUI_HITL_API_KEYS": json.dumps(KEYS)}, token="requester-key"
    ) as shop:
        yield shop


def test_an_operator_erases_a_person(own_office):
    office = own_office
    _, thread_id = office.pause('pay {"amount": 9}')
    assert "--yes" in office.cli("erase", "requester", token="approver-key", code=2).err
    assert "operator" in office.cli("erase", "requester", "--yes", code=1).err
    assert office.cli("erase", "requester", "-y", "--json", token="approver-key").json["threads"]
    assert office.http("GET", f"/threads/{thread_id}").status_code == 404
    assert "Nothing" in office.cli("erase", "requester", "-y", token="approver-key").err
