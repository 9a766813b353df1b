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
    "unix",
)
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_PARAMETERS = (*_TLS_FILES, "ssl_check_hostname", "ssl_cert_reqs")
_ADDRESS = re.compile(r"(\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(:(?P<port>[0-9]{1,5}))?")


class Address(NamedTuple):
    """The host and port of a server, or the path of its Unix socket and the port 0."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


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
    password_file: str | None
    """A file to read the password from, for each new connection."""
    sentinel_password: str | None = field(repr=False)

    @property
    def location(self) -> str:
        """Names the store, without any password."""
        path = "/".join(filter(None, [self.master, str(self.db)]))
        return f"redis://{','.join(map(str, self.addresses))}/{path}?prefix={self.prefix}"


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

    parameters = _parameters(query, transport, mode)
    if password and "password_file" in parameters:
        raise _bad("takes a password or password_file, not both")

    if transport == "unix":
        addresses: tuple[Address, ...] = (_socket(hosts, path),)
        path = parameters.get("db", "")
    else:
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
        password_file=parameters.get("password_file"),
        sentinel_password=parameters.get("sentinel_password"),
    )


def _address(text: str, mode: str) -> Address:
    match = _ADDRESS.fullmatch(text)
    if match:
        port = int(match["port"] or (26379 if mode == "sentinel" else 6379))
        if 0 < port < 65536:
            return Address(match["ipv6"] or match["name"], port)
    raise _bad("needs each address as host or host:port, with a port from 1 to 65535")


def _socket(host: str, path: str) -> Address:
    path = unquote(path)
    if host or not path or "\0" in path:
        raise _bad("needs the socket's full path: unix:///run/redis.sock")
    return Address(f"/{path}", 0)


def _parameters(query: str, transport: str, mode: str) -> dict[str, str]:
    known = ["prefix", "replicas", "password_file"]
    if transport == "unix":
        known.append("db")
    if mode == "sentinel":
        known.append("sentinel_password")
    if transport == "rediss":
        known.extend(_TLS_PARAMETERS)
    parameters = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise _bad("has a parameter without a value")
        if name not in known:
            raise _bad(f"has the parameter {name!r}, but its scheme takes {', '.join(known)}")
        parameters[name] = unquote(value)
        if name == "password_file" and (not value or "\0" in parameters[name]):
            raise _bad("needs a path for password_file")
    return parameters


def _tls(parameters: dict[str, str]) -> dict[str, Any]:
    # redis-py's URLs spell it `none`, and Celery's `CERT_NONE`.
    cert_reqs = parameters.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if cert_reqs not in ("required", "optional", "none"):
        raise _bad("needs required, optional or none for ssl_cert_reqs")
    verifies = cert_reqs != "none"
    check_hostname = parameters.get("ssl_check_hostname", "true" if verifies else "false")
    if check_hostname not in ("true", "false"):
        raise _bad("needs true or false for ssl_check_hostname")
    if check_hostname == "true" and not verifies:
        raise _bad("cannot have ssl_check_hostname=true with ssl_cert_reqs=none")
    files = {name: parameters.get(name) for name in _TLS_FILES}
    return {**files, "ssl_cert_reqs": cert_reqs, "ssl_check_hostname": check_hostname == "true"}


def _number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise _bad(f"needs a whole number for its {name}")
    return int(text)


def _bad(problem: str) -> InvalidInput:
    return InvalidInput(f"The Redis store URL {problem}.")
