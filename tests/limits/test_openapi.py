"""Schemathesis against the served OpenAPI document: valid and invalid requests, seeded."""

import asyncio
import itertools
from collections import defaultdict

import pytest
import requests
import schemathesis
from hypothesis import given
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.faults.worker import Worker
from tests.limits.fuzzing import FACTOR, examples
from tests.support.chat import Chat

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
ENDLESS = "/approvals/stream"
RUN = {"threadId": "new", "runId": "first", "messages": []}
# The first body for each route that seldom takes a random one.
TAKEN = {
    "POST /": RUN,
    "POST /agent/{name}/run": RUN,
    "POST /agent/{name}/connect": RUN,
    "PUT /calls/{key}": {"tool": "pay", "args": {"order": "A"}},
    "POST /approvals/{id}/decision": {"approved": True},
    "POST /approvals/{id}/reassign": {"users": ["local"]},
}


async def real_ids(worker):
    """Made-up ids would get little but 404s."""
    ids = []
    for _ in range(3):
        chat = Chat(worker.http)
        await chat.say("pay A")
        ids.append({"threadId": chat.thread_id, "id": chat.cards[0]["id"], "name": "default"})
        ids[-1] |= {"revision": 0, "approved": True}
        keyed = {"tool": "pay", "args": {"order": "A"}}
        await worker.http.put(f"/calls/{chat.thread_id}", json=keyed)
        ids[-1] |= {"key": chat.thread_id, **keyed}
    return ids


def fuzz(operation, mode, ids, statuses):
    turns = itertools.cycle([*ids, {}])

    @examples(12)
    @given(operation.as_strategy(generation_mode=mode))
    def attempt(case):
        real = {"wait": 0} | next(turns)
        for fields in (case.path_parameters, case.query, case.body):
            if isinstance(fields, dict):
                fields.update({name: real[name] for name in fields if name in real})
        if not statuses and operation.label in TAKEN:
            case.body = TAKEN[operation.label]
        # Of the endless stream, only the status is read.
        if operation.path == ENDLESS:
            status = status_of(case)
            assert status in (200, 422)
        else:
            status = case.call_and_validate(checks=CHECKS, timeout=60).status_code
        statuses.add(status)

    attempt()


def status_of(case):
    with requests.request(**case.as_transport_kwargs(), stream=True, timeout=60) as response:
        return response.status_code


@pytest.mark.timeout(900 * FACTOR)
async def test_no_request_gets_a_500_or_an_undocumented_reply(redis_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options, statuses = ["--store", redis_url], defaultdict(set)
    async with Worker("tests.faults.app:service", *options, env={"LEDGER": tmp_path}) as worker:
        schema = schemathesis.openapi.from_url(f"{worker.url}/openapi.json")
        for result in schema.get_all_operations():
            operation, ids = result.ok(), await real_ids(worker)
            for mode in GenerationMode if operation.body else [GenerationMode.POSITIVE]:
                await asyncio.to_thread(fuzz, operation, mode, ids, statuses[operation.label])
        assert "Traceback" not in worker.log

    # Only a call that was lost in a crash takes an outcome.
    assert 409 in statuses.pop("POST /approvals/{id}/outcome")
    assert len(statuses) > 20
    assert [label for label, seen in statuses.items() if min(seen) >= 300] == []
