"""Small values that every layer shares."""

import functools
import hashlib
import re
import secrets
import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from pydantic_core import ValidationError

CONFIRM_TOOL = "confirm_changes"
"""The pseudo tool of one pause dialect. No real tool, and no call of the model, has this name."""

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""The names of tools that every provider accepts. Agents and toolsets are named alike."""

KEYED_THREAD = re.compile(r"keyed-call-[0-9a-f]{48}")
"""The ids of the threads that hold keyed calls. No chat may have one."""

Duration = float | timedelta
"""A length of time: a number of seconds, or a `timedelta`."""

_ALPHANUMERIC = string.ascii_letters + string.digits
_TENANT_CHARS = 256
_CLAIMS_BYTES = 16 * 1024


@dataclass(frozen=True)
class Caller:
    """The person or program that makes a request.

    Args:
        id: Names the caller in threads, approvals and the audit trail. `local` is reserved.
        roles: The caller's roles, which `Approval(roles=...)` refers to.
        tenant: The customer or organisation that the caller belongs to. Ids, roles and thread ids
            count only within it. The callers without one form a tenant of their own.
        claims: Further facts about the caller, as up to 16 KiB of JSON, for tools and policies.
            They are stored with the caller's threads, so a secret belongs in `deps` instead.
    """

    id: str
    roles: Collection[str] = ()
    tenant: str | None = None
    claims: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise ValueError(f"A caller's id must be a non-empty string, not {self.id!r}.")
        roles = [self.roles] if isinstance(self.roles, str) else self.roles
        object.__setattr__(self, "roles", tuple(sorted(roles)))
        object.__setattr__(self, "claims", _copied_claims(self.claims))
        if self.tenant is not None:
            _check_tenant(self.tenant)


def _check_tenant(tenant: object) -> None:
    is_text = isinstance(tenant, str) and tenant == well_formed(tenant)
    if not (is_text and 0 < len(str(tenant)) <= _TENANT_CHARS):
        raise ValueError(
            f"A caller's tenant is None, or a string of 1 to {_TENANT_CHARS} characters, "
            f"not {repr(tenant)[:80]}."
        )


def _copied_claims(claims: Mapping[str, Any]) -> dict[str, Any]:
    """Copy claims as the store would return them, so that every worker sees the same values."""
    if not isinstance(claims, Mapping):
        raise TypeError(f"A caller's claims are a mapping, not {type(claims).__name__}.")
    if not claims:
        return {}
    try:
        written = msgspec.json.encode(dict(claims))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"A caller's claims must be JSON: {error}") from None
    if len(written) > _CLAIMS_BYTES:
        raise ValueError(f"A caller's claims may take {_CLAIMS_BYTES} bytes, not {len(written)}.")
    return msgspec.json.decode(written, type=dict[str, Any])


class ThreadAddress(NamedTuple):
    """Names one thread in a store. Its id alone does not, since two tenants may choose the same."""

    tenant: str | None
    id: str

    def __repr__(self) -> str:
        return repr(self.id) if self.tenant is None else f"{self.id!r} of {self.tenant!r}"


class ToolSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool as the model sees it.

    Attributes:
        name: What the model calls it.
        description: What it does, in words.
        parameters: The JSON Schema of its arguments.
    """

    name: str
    description: str
    parameters: dict[str, Any]


class Usage(Struct, omit_defaults=True, rename="camel", forbid_unknown_fields=True):
    """The tokens that one reply of a model took. A count that was not reported is None, never 0.

    Attributes:
        model: The name of the model that replied.
        input_tokens: The tokens of the request.
        output_tokens: The tokens of the reply.
        total_tokens: Both together.
        reasoning_tokens: Those output tokens that were reasoning.
        cached_input_tokens: Those input tokens that the provider had cached.
    """

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_input_tokens: int | None = None


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def new_id() -> str:
    return secrets.token_hex(12)


def derived_id(source: str | bytes) -> str:
    """A short id that is the same each time for the same source."""
    return hashlib.sha256(source.encode() if isinstance(source, str) else source).hexdigest()[:24]


def new_call_id() -> str:
    """Make an id of nine letters or digits, the one shape that every provider accepts."""
    number = secrets.randbits(64)
    return "".join(_ALPHANUMERIC[number // 62**place % 62] for place in range(9))


def well_formed(text: str) -> str:
    """Make text fit to store: a plain `str`, without the lone surrogates that UTF-8 lacks."""
    if type(text) is str and text.isascii():
        return text
    return str.encode(text, "utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(value: object) -> str:
    """Turn any object of a user's into text, even one whose `__str__` raises."""
    try:
        return well_formed(value if isinstance(value, str) else str(value))
    except Exception:
        return f"<{type(value).__name__}>"


@functools.lru_cache(maxsize=4096)
def timestamp(at: float) -> str:
    """Write a time in ISO 8601. It is cached, because each snapshot has one for each decision."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut here: {len(text) - limit} more characters.]"


def explain(error: ValidationError, *root: str) -> str:
    """Put Pydantic's errors into one line that names each field and quotes no value."""
    if error.error_count() > 5_000:
        # Listing them would take more memory than the input did.
        return f"{error.error_count()} values are wrong or not allowed."
    return name_fields(error.errors(), *root)


def name_fields(problems: Sequence[Mapping[str, Any]], *root: str) -> str:
    return "; ".join(
        f"{'.'.join(map(str, (*root, *problem['loc']))) or 'value'}: {problem['msg']}"
        for problem in problems[:10]
    )
