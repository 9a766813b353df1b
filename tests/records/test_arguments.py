"""Long arguments are stored once and read as before. Sensitive ones are not stored at all."""

import json
import logging

import pytest

from agui_hitl import Approval, Toolset, policy, tool
from agui_hitl.errors import InvalidInput
from tests.company.firm import person
from tests.records.bank import ask, bank, decide, entries, journal_of
from tests.support.serving import eventually

FIRST, SECOND, THIRD = (f"{'.' * 200} the {word} text" for word in ("first", "second", "third"))
IBAN, OTHER_IBAN, BARRED = "DE02120300000000202051", "FR1420041010050500013M02606", "XX99000"


async def story(service, first, second, third):
    """Gives what the trail and the events say of the arguments, in order."""
    start = await service.approvals.position()
    await ask(service, "look", memo=first)
    approval = await ask(service, "wire", memo=first)
    await decide(service, approval, "controller", edited_args={"memo": second})
    await decide(service, approval, "treasurer", edited_args={"memo": third})
    await decide(service, approval, "controller")
    await decide(service, await ask(service, "sign", memo=first), edited_args={"memo": second})

    async def told():
        events, found = service.approvals.watch(after=start), []
        for _ in range(10):
            event = await anext(events)
            found.append((event.type, event.approval.args, event.approval.original_args))
        lines = [e for e in await entries(service, limit=3) if "args" in e.detail]
        executions = await entries(service, type="execution")
        return found, [
            (e.type, e.detail["args"], e.detail.get("originalArgs")) for e in lines + executions
        ]

    before = await told()
    await service.threads.delete("thread")
    assert await told() == before
    return json.dumps(before)


async def test_long_arguments_are_stored_once_and_read_as_short_ones_do(store_url):
    async with bank("memory://") as service:
        short = await story(service, "first", "second", "third")
    async with bank(store_url) as service:
        long = await story(service, FIRST, SECOND, THIRD)
        stored = await journal_of(service)
    for text in (FIRST, SECOND, THIRD):
        long = long.replace(text, text.split()[2])
    assert long == short
    # Once for each call that had them.
    assert [stored.count(text) for text in (FIRST, SECOND, THIRD)] == [3, 2, 1]


async def test_a_notification_has_the_whole_arguments(store_url):
    events = []
    async with bank(store_url, notify=events.append) as service:
        await decide(service, await ask(service, "sign", memo=FIRST))
        await eventually(lambda: len(events) == 3)
    assert [event.approval.args for event in events] == [{"memo": FIRST}] * 3


def transfer_tool(description):
    @tool(
        sensitive=["account"],
        approval=Approval(
            roles=["finance"], description=description, preview=lambda p: str(p.args)
        ),
    )
    def transfer(account: dict[str, str], memo: str) -> str:
        if memo.endswith("fails"):
            raise LookupError(f"No account {account['iban']}")
        return f"Sent to {account}."

    return transfer


def quoting(proposal):
    iban = proposal.args["account"]["iban"]
    return policy.deny(f"{iban} is barred.") if iban == BARRED else policy.ask(f"{iban} is new.")


@pytest.mark.parametrize("memo", ["rent", FIRST, "it fails"])
@pytest.mark.parametrize(
    ("description", "discreet"),
    [("To {account[iban]:>40}", "To [hidden]"), (lambda args: str(args), "Run transfer")],
)
async def test_only_those_who_see_the_approval_see_a_sensitive_value(
    memo, description, discreet, caplog
):
    caplog.set_level(logging.DEBUG, "agui_hitl")
    events, approver = [], person("controller")
    transfer = transfer_tool(description)
    async with bank("memory://", transfer, policy=quoting, notify=events.append) as service:
        start = await service.approvals.position()
        await ask(service, "transfer", IBAN=IBAN, memo="is refused")
        approval = await ask(service, "transfer", account={"iban": IBAN}, memo=memo)
        streamed = await anext(service.approvals.watch(after=start, caller=approver))
        for seen in (streamed.approval, await service.approvals.get(approval.id, caller=approver)):
            assert (seen.args["account"], seen.sensitive) == ({"iban": IBAN}, ["account"])
            assert IBAN in seen.description
        with pytest.raises(InvalidInput, match=BARRED):
            await decide(service, approval, edited_args={"account": {"iban": BARRED}, "memo": ""})
        edited = {"account": {"iban": OTHER_IBAN}, "memo": memo}
        await decide(service, approval, edited_args=edited, reason=f"Not {IBAN}.")
        digest = (await service.approvals.get(approval.id)).digest
        await eventually(lambda: len(events) == 3)
        await service.threads.delete("thread")
        kept = await service.approvals.get(approval.id, caller=approver)
        trail, stored = await entries(service), await journal_of(service)
    everything = f"{stored} {events} {trail} {kept} {caplog.text}"
    assert not any(secret in everything for secret in (IBAN, OTHER_IBAN, BARRED, digest))
    shown = {"account": "[hidden]", "memo": memo}
    assert (events[0].approval.args, events[0].approval.description) == (shown, discreet)
    assert [each.detail["args"] for each in trail if each.type == "execution"] == [shown]


async def test_escaped_quotes_and_calls_to_a_toolset_that_is_down_are_hidden():
    @tool(sensitive=["name"])
    def greet(name: str) -> str:
        return json.dumps({"greeted": name})

    class Down(Toolset):
        async def list_tools(self, context):
            raise ConnectionError

    async with bank("memory://", greet, Down()) as service:
        await ask(service, "greet", name="Müllerstraße")
        await ask(service, "transfer", account=IBAN)
        stored = await journal_of(service)
    assert ("llerstra" in stored, IBAN in stored, "greeted" in stored) == (False, False, True)


@pytest.mark.parametrize("names", [["iban"], "account"])
def test_a_misspelt_name_would_hide_nothing_and_is_refused(names):
    def transfer(account: str) -> None: ...

    with pytest.raises((TypeError, ValueError), match="transfer: sensitive"):
        tool(sensitive=names)(transfer)
