"""Parsing of PostgreSQL store URLs: libpq's own, with two more parameters.

An error never quotes a value from the URL, because any of them may be a misplaced password.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

from agui_hitl.core.errors import InvalidInput

_OWN_DEFAULTS = {"schema": "agui_hitl", "pool_size": "8"}
_LIBPQ_DEFAULTS = {
    "fallback_application_name": "agui-hitl",
    # Short, so that there is time to try the next host.
    "connect_timeout": "3",
    # Or else a firewall may silently forget the connections that only a burst needs.
    "keepalives_idle": "60",
    # A standby would give stale threads.
    "target_session_attrs": "primary",
}


@dataclass(frozen=True)
class PostgresUrl:
    """The settings that a PostgreSQL store URL holds."""

    schema: str
    pool_size: int
    """The most connections that one worker opens."""
    libpq: dict[str, Any] = field(repr=False)
    """The parameters of a connection, by libpq's names."""

    @property
    def location(self) -> str:
        """Names the store, without any password."""
        host, port, database = (self.libpq.get(name, "") for name in ("host", "port", "dbname"))
        return f"postgresql://{host}{port and ':'}{port}/{database}?schema={self.schema}"

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parse a URL, or raise InvalidInput to say what is wrong."""
        start, _, query = url.partition("?")
        authority, _, path = start.partition("://")[2].partition("/")
        if authority.count("@") > 1 or "@" in path or "@" in query:
            raise _bad("must percent-encode any @, / or ? in a password or parameter")
        own, others = _split_parameters(query)
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", own["schema"]):
            raise _bad(
                "needs a schema of at most 63 lower-case letters, digits and _, which starts "
                "with neither a digit nor pg_"
            )
        if not re.fullmatch(r"[1-9][0-9]{0,2}", own["pool_size"]):
            raise _bad("needs a pool_size from 1 to 999")
        libpq = _LIBPQ_DEFAULTS | _libpq_parameters(f"{start}?{'&'.join(others)}")
        return cls(own["schema"], int(own["pool_size"]), libpq | {"client_encoding": "UTF8"})


def _split_parameters(query: str) -> tuple[dict[str, str], list[str]]:
    """Return the values of the store's own parameters, and the pairs that are for libpq."""
    known = {"ssl", *(option.keyword.decode() for option in pq.Conninfo.parse(b""))}
    own, others = dict(_OWN_DEFAULTS), []
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise _bad("has a parameter without a value")
        if name in own:
            own[name] = unquote(value)
        elif name in known:
            others.append(pair)
        else:
            raise _bad(
                f"has the parameter {name!r}, but takes schema, pool_size and those of libpq, "
                "such as sslmode"
            )
    return own, others


def _libpq_parameters(url: str) -> dict[str, Any]:
    try:
        parameters = None if "\0" in url else conninfo_to_dict(url)
    except (ProgrammingError, UnicodeError):
        parameters = None
    if parameters is None:
        raise _bad(
            "cannot be parsed. Write postgresql://user:password@host:5432/database, and "
            "percent-encode any % or space, and any = in the value of a parameter"
        )
    for port in str(parameters.get("port", "")).split(","):
        if port and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
            raise _bad("needs a port from 1 to 65535")
    return parameters


def _bad(problem: str) -> InvalidInput:
    return InvalidInput(f"The PostgreSQL store URL {problem}.")
