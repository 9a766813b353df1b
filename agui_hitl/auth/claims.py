"""How the claims of a verified token become a `Caller`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput, Unauthenticated
from agui_hitl.core.values import Caller, well_formed
from agui_hitl.operations.schemas import NAME_CHARS

_MOST_ROLES = 1_000
"""Each list that a caller reads is looked up once for each of their roles."""
_SCOPE_CLAIMS = ("scope", "scp")
"""The claims that are lists with spaces between. In any other, a space is part of a role's name."""


@dataclass(frozen=True)
class ClaimMapping:
    """Names the claim that holds each part of a caller, by its name or a dotted path."""

    id: str
    roles: str
    tenant: str | None
    copied: Sequence[str]

    def __post_init__(self) -> None:
        if isinstance(self.copied, str):
            raise TypeError("claims takes a list of names, not one string.")
        if not self.id or self.tenant == "":
            raise ValueError("id_claim and tenant_claim must each name a claim.")
        object.__setattr__(self, "copied", tuple(self.copied))

    def caller(self, claims: dict[str, Any]) -> Caller:
        found = {name: _claim(claims, name) for name in self.copied}
        copied = {name: value for name, value in found.items() if value is not None}
        caller_id, roles = _text_claim(claims, self.id), self._roles(claims)
        try:
            caller = Caller(caller_id, roles, self._tenant(claims), copied)
            if copied:  # They are stored, and read again on a deeper stack than this one.
                jsontext.plain(caller.claims, "A claim")
        except (ValueError, InvalidInput) as error:
            raise Unauthenticated(f"The token cannot be used. {error}") from None
        _check_names(self.id, [caller_id])
        _check_names(self.roles, roles)
        return caller

    def missing(self, claims: dict[str, Any]) -> list[str]:
        """The claims that it would read, and does not find."""
        wanted = (self.id, self.roles, self.tenant, *self.copied)
        return [path for path in wanted if path and _claim(claims, path) is None]

    def _tenant(self, claims: dict[str, Any]) -> str | None:
        if self.tenant is None:
            return None
        found = _claim(claims, self.tenant)
        return str(found) if type(found) is int else _text_claim(claims, self.tenant)

    def _roles(self, claims: dict[str, Any]) -> list[str]:
        found = _claim(claims, self.roles)
        if isinstance(found, str) and self.roles in _SCOPE_CLAIMS:
            return [scope for scope in found.split(" ") if scope]
        roles = [] if found is None else found if isinstance(found, list) else [found]
        if not all(isinstance(role, str) for role in roles):
            raise Unauthenticated(f"The token's {self.roles} claim is not a list of text.")
        return roles


def _check_names(path: str, names: Sequence[str]) -> None:
    if len(names) > _MOST_ROLES:
        problem = f"has more than {_MOST_ROLES} items"
    elif any(len(name) > NAME_CHARS for name in names):
        problem = f"has a name of more than {NAME_CHARS} characters"
    elif any(name != well_formed(name) for name in names):
        # It cannot be stored as it is, and mending it could make two people one.
        problem = "holds something that is not UTF-8"
    else:
        return
    raise Unauthenticated(f"The token's {path} claim {problem}.")


def _text_claim(claims: dict[str, Any], path: str) -> str:
    found = _claim(claims, path)
    if found is None:
        raise Unauthenticated(f"The token has no {path} claim.")
    if not isinstance(found, str):
        raise Unauthenticated(f"The token's {path} claim is not text.")
    if not found:
        raise Unauthenticated(f"The token's {path} claim is empty.")
    return found


def _claim(claims: object, path: str) -> Any:
    """Follow a dotted path, or return None. A name may hold dots too, as a URL or a client id."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    for dot in (index for index, character in enumerate(path) if character == "."):
        found = _claim(claims.get(path[:dot]), path[dot + 1 :])
        if found is not None:
            return found
    return None
