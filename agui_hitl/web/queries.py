"""Refusing a misspelt query parameter. Ignoring it would turn a filtered list into a whole one."""

from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from fastapi.dependencies.models import Dependant
from fastapi.security import APIKeyQuery

from agui_hitl.core.errors import InvalidInput

# CopilotKit adds this to its requests for threads.
_UNRELATED = ("agentId",)
_ENDINGS = ("", "s", "es", "id", "ids", "name", "in", "eq")
_OTHER_NAMES = {
    "status": "state approvalstatus approvalstate threadstatus decision outcome pending",
    "threadId": "conversation chat",
    "agent": "assistant",
    "includeArchived": "archived showarchived witharchived",
    "since": "from start starttime startdate createdafter",
    "until": "to end endtime enddate before createdbefore",
    "toolName": "tool",
    "q": "query search searchterm searchtext text term keyword contains",
    "requestedBy": "requester requestor owner createdby askedby",
    "canDecide": "mine forme waitingforme assignedtome decidable",
    "sort": "sortby sortorder order orderby ordering",
    "actor": "by decidedby",
    "type": "event eventtype kind",
    "cursor": "nextcursor after startingafter pagetoken nexttoken offset skip page",
    "limit": "max maxresults maxitems count size pagesize perpage top take first",
}
"""What other APIs call each parameter."""
_FILTERS = ("status", "threadId", "agent", "runId", "tool", "toolCallId", "approvalId", "type")
"""What a caller may expect any list to be narrowed by."""


def check(given: Mapping[str, str], route: Dependant) -> None:
    """Raise InvalidInput for a near miss of the route's own parameters. Others are not ours."""
    own = [field.alias for field in route.query_params]
    missing = [name for name in own if name not in given]
    declared = {*_declared(route), *_UNRELATED, *(field.alias for field in route.path_params)}
    lacked = [name for name in _FILTERS if name not in declared] if own else []
    for name in given:
        if name in declared:
            continue
        if meant := _meant(name, missing):
            raise InvalidInput(f"{name}: there is no such query parameter. Use {meant}.")
        if _meant(name, lacked):
            raise InvalidInput(f"{name}: this route has no such filter. It takes {', '.join(own)}.")


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    if isinstance(dependant.call, APIKeyQuery):
        yield dependant.call.model.name
    for dependency in dependant.dependencies:
        yield from _declared(dependency)


def _meant(name: str, choices: Collection[str]) -> str | None:
    if len(name) > 32:
        return None
    plain = "".join(filter(str.isalnum, name.lower())).removeprefix("filter")
    for choice in choices:
        right = choice.lower()
        stems = (right.removesuffix("id"), *_OTHER_NAMES.get(choice, "").split())
        if any(plain == stem + ending for stem in stems for ending in _ENDINGS):
            return choice
        if sorted(plain) == sorted(right):
            return choice
        if abs(len(plain) - len(right)) <= 1 and SequenceMatcher(None, plain, right).ratio() >= 0.8:
            return choice
    return None
