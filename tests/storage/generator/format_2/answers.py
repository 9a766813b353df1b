"""What the writer of the data answers about it, for later code to answer too."""

from typing import get_args
from urllib.parse import quote

from agui_hitl.approvals.schemas import ApprovalFilter, ApprovalSort
from tests.storage.agency import IBAN
from tests.storage.office import get

_BRIEF = ("id", "threadId", "canDecide", "hasVoted", "canCancel", "canReassign")
_SEARCHES = (
    *(f"status={status}" for status in get_args(ApprovalFilter)),
    *(f"q={words}" for words in ("wire", "des", "nightly+job", "pack+bill", IBAN)),
    *("toolName=refund", "agent=clerk", "requestedBy=guest", "canDecide=true"),
)


async def read_answers(http):
    """By caller and path. Where items are repeated from another answer, only `_BRIEF` is kept."""
    answers = {}

    async def read(caller, path, brief=False):
        answer = answers[f"{caller} {path}"] = await get(http, path, caller)
        if brief:
            answer["items"] = [{k: i[k] for k in _BRIEF if k in i} for i in answer["items"]]
        return answer

    for tenant in ("", "acme/"):
        owner = f"{tenant}requester"
        for thread in (await read(owner, "/threads?includeArchived=true"))["items"]:
            await read(owner, f"/threads/{thread['threadId']}")
            await read(owner, f"/threads/{thread['threadId']}/events?limit=200")
        await read(f"{tenant}operator", "/approvals")
        await read(f"{tenant}operator", "/audit?limit=500")
        for caller in ("requester", "accountant", "reviewer"):
            await read(tenant + caller, "/approvals", brief=True)
            await read(tenant + caller, "/audit?limit=500", brief=True)
    for key in ("waiting", "withdrawn", "done"):
        await read("guest", f"/calls/{key}")
    await read("requester", "/threads", brief=True)
    await read("requester", "/threads/plan/export")
    await read("accountant", "/approvals?status=approved")
    await read("accountant", "/audit?toolName=wire&actor=accountant", brief=True)
    for search in _SEARCHES:
        await read("operator", f"/approvals?{search}", brief=True)
    for search in ("q=wire", "canDecide=true"):
        await read("reviewer", f"/approvals?{search}", brief=True)
    paged = [f"/approvals?sort={sort}&limit=3" for sort in get_args(ApprovalSort)]
    for path in (*paged, "/threads?limit=3", "/audit?limit=3"):
        page = await read("requester", path, brief=True)
        await read("requester", f"{path}&cursor={quote(page['next'])}", brief=True)
    return answers
