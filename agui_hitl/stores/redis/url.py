"""Parsing of Redis store URLs.

An error never quotes a value from the URL, because any of them may be a misplaced password.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from agui_hitl.core.errors import InvalidInput

SCHEMES = (
    "redis",
    "rediss",
    "redis+cluster",
    "rediss+cluster",
    "redis+sentinel",
    "rediss+sentinel",
)
_TLS_PARAMETERS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_check_hostname")
_ADDRESS = re.compile(r"(\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(:(?P<port>[0-9]{1,5}))?")


class Address(NamedTuple):
    """The host and port of a server."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class RedisUrl:
    """The settings that a Redis store URL holds."""

    mode: str
    """Either "cluster" or "sentinel", or empty for one server."""
    addresses: tuple[Address, ...]
    master: str
    """The name under which Sentinel knows the master."""
    db: int
    prefix: str
    replicas: int
    """How many replicas `Store.replicate` waits for."""
    tls: dict[str, Any] | None
    """Arguments for redis-py's SSLConnection, or None without TLS."""
    username: str | None
    password: str | None = field(repr=False)
    sentinel_password: str | None = field(repr=False)


def parse_url(url: str) -> RedisUrl:
    """Parse a URL whose scheme is one of `SCHEMES`, or raise InvalidInput to say what is wrong."""
    scheme, _, rest = url.partition("://")
    transport, _, mode = scheme.partition("+")
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    if "@" in path or "@" in query or "#" in url:
        raise _bad("must percent-encode any @, /, ? or # in a password or parameter")
    credentials, _, hosts = authority.rpartition("@")
    username, _, password = credentials.partition(":")

    addresses = tuple(_address(host, mode) for host in hosts.split(","))
    if len(addresses) > 1 and not mode:
        raise _bad("names several hosts, which needs redis+cluster:// or redis+sentinel://")
    master = ""
    if mode == "sentinel":
        master, _, path = path.partition("/")
        if not master:
            raise _bad("needs the master's name: redis+sentinel://host:port/name")
    db = _number(path or "0", "database")
    if db and mode == "cluster":
        raise _bad("names a database, but a cluster has only database 0: use ?prefix=")

    parameters = _parameters(query, mode, tls=transport == "rediss")
    prefix = parameters.get("prefix", "agui-hitl")
    if not re.fullmatch(r"[A-Za-z0-9_.:-]+", prefix):
        raise _bad("needs a prefix made of letters, digits and _ . : -")
    return RedisUrl(
        mode=mode,
        addresses=addresses,
        master=unquote(master),
        db=db,
        prefix=prefix,
        replicas=_number(parameters.get("replicas", "0"), "replicas"),
        tls=_tls(parameters) if transport == "rediss" else None,
        username=unquote(username) or None,
        password=unquote(password) or None,
        sentinel_password=parameters.get("sentinel_password"),
    )


def _address(text: str, mode: str) -> Address:
    match = _ADDRESS.fullmatch(text)
    if match:
        port = int(match["port"] or (26379 if mode == "sentinel" else 6379))
        if 0 < port < 65536:
            return Address(match["ipv6"] or match["name"], port)
    raise _bad("needs each address as host or host:port, with a port from 1 to 65535")


def _parameters(query: str, mode: str, *, tls: bool) -> dict[str, str]:
    known = ["prefix", "replicas"]
    if mode == "sentinel":
        known.append("sentinel_password")
    if tls:
        known.extend(_TLS_PARAMETERS)
    parameters = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise _bad("has a parameter without a value")
        if name not in known:
            raise _bad(f"has the parameter {name!r}, but its scheme takes {', '.join(known)}")
        parameters[name] = unquote(value)
    return parameters


def _tls(parameters: dict[str, str]) -> dict[str, Any]:
    check_hostname = parameters.get("ssl_check_hostname", "true")
    if check_hostname not in ("true", "false"):
        raise _bad("needs true or false for ssl_check_hostname")
    files = {name: parameters.get(name) for name in _TLS_PARAMETERS}
    return {**files, "ssl_check_hostname": check_hostname == "true"}


def _number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise _bad(f"needs a whole number for its {name}")
    return int(text)


def _bad(problem: str) -> InvalidInput:
    return InvalidInput(f"The Redis store URL {problem}.")
