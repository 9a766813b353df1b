"""Finding the Apprise URLs of the people that a request waits for."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import Any

from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.callbacks import invoke
from agui_hitl.notify import wording
from agui_hitl.notify.apprise import sending

Urls = str | Collection[str] | None

Addresses = Mapping[Any, Urls] | Callable[[str, str | None], Urls | Awaitable[Urls]]
"""URLs by a name or by `(tenant, name)`, or a function of the name and the tenant."""

_Table = dict[tuple[str | None, str], list[str]]


class AddressBook:
    """The user's mappings and functions, behind one way to ask."""

    def __init__(self, roles: Addresses | None, users: Addresses | None) -> None:
        self._sources = {"roles": _checked("roles", roles), "users": _checked("users", users)}

    async def of_approvers(self, approval: ApprovalRecord) -> tuple[list[str], list[str]]:
        """Return the URLs of those whose yes is missing, and why any could not be looked up."""
        failures: list[str] = []

        async def find(kind: str, names: Iterable[str]) -> list[str]:
            lookups = (self._look_up(kind, name, approval.tenant, failures) for name in names)
            return [url for urls in await asyncio.gather(*lookups) for url in urls]

        signed = {user for rule in approval.rules for user in rule.signed_by}
        urls: list[str] = []
        for rule in wording.unmet_rules(approval):
            left_out = signed if rule.self_approval else signed | {approval.requested_by}
            of_users, of_roles, unwanted = await asyncio.gather(
                find("users", (user for user in rule.users if user not in left_out)),
                find("roles", rule.roles),
                # A role's list may have their own addresses in it.
                find("users", left_out if rule.roles else ()),
            )
            urls += [*of_users, *(url for url in of_roles if url not in unwanted)]
        return list(dict.fromkeys(urls)), failures

    async def _look_up(
        self, kind: str, name: str, tenant: str | None, failures: list[str]
    ) -> list[str]:
        source = self._sources[kind]
        if isinstance(source, dict):
            return source.get((tenant, name), [])
        try:
            found = await invoke(source, name, tenant)
        except Exception as error:
            # Its text, and even a line of its traceback, may hold a password.
            failures.append(f"the function for {kind} raised {type(error).__name__}")
            return []
        if (urls := _listed(found)) is None:
            failures.append(f"the function for {kind} must return a URL, a list of them, or None")
        return urls or []


def _checked(kind: str, given: Addresses | None) -> _Table | Callable[..., Any]:
    if callable(given):
        return given
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{kind} takes a mapping of names to URLs, or a function.")
    table: _Table = {}
    for key, value in (given or {}).items():
        tenant, name = key if isinstance(key, tuple) and len(key) == 2 else (None, key)
        if not (isinstance(tenant, str | None) and isinstance(name, str)):
            raise TypeError(f"A key of {kind} is a name, or (tenant, name).")
        urls = _listed(value)
        if urls is None or not all(map(sending.is_usable, urls)):
            raise ValueError(f"{kind}[{key!r}] must be a URL that Apprise can use, or a list.")
        table[tenant, name] = urls
    return table


def _listed(value: object) -> list[str] | None:
    """Read what stands for some URLs, or return None if it is something else."""
    if value is None or isinstance(value, str):
        return [value] if value else []
    if isinstance(value, Mapping) or not isinstance(value, Collection):
        return None
    return list(value) if all(isinstance(url, str) for url in value) else None
