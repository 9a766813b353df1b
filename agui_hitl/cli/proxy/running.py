"""The proxy's process: a service made of the two files, its inbox, and its MCP client."""

import asyncio
import ipaddress
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn

from agui_hitl.agent import Agent
from agui_hitl.cli import app, server
from agui_hitl.cli.credentials import api_keys_from
from agui_hitl.cli.proxy import files, keys
from agui_hitl.cli.proxy.rules import Rules
from agui_hitl.cli.proxy.toolsets import toolsets_for
from agui_hitl.cli.terminal import Failed, note
from agui_hitl.core.errors import Error
from agui_hitl.core.limits import Limits
from agui_hitl.core.values import derived_id
from agui_hitl.mcp.server_transports import StdioGate
from agui_hitl.operations.links import inbox_link
from agui_hitl.service import Service
from agui_hitl.web.guard import is_loopback

_PORT = 8765


@dataclass(frozen=True, kw_only=True)
class ProxyOptions:
    """The flags of `proxy`."""

    servers: Path
    http: bool
    allow: Sequence[str]
    ask: Sequence[str]
    deny: Sequence[str]
    rules: Path | None
    host: str
    port: int | None
    public_url: str | None
    store: str | None
    hold: float
    timeout: float
    retention: float
    api_keys_file: str | None
    log_level: str


def run(options: ProxyOptions) -> None:
    try:
        agent, api_keys = _agent(options), api_keys_from(options.api_keys_file)
        with _listen(options, is_open=api_keys is None) as sock:
            url = options.public_url or server.url_of(sock)
            # On any other address, a link is made from the one that the client has used.
            is_local = ipaddress.ip_address(sock.getsockname()[0]).is_loopback
            service = Service(
                agent,
                store=options.store or _default_store(options.servers),
                auth=api_keys or _approver_key(),
                limits=Limits(mcp_hold=options.hold),
                retention=options.retention,
                public_url=url if is_local else options.public_url,
                mcp=options.http,
            )
            config = server.config_for(lambda: app.build_app(service), options.log_level)
            where = f"at {url}/mcp" if options.http else "on standard input"
            note(f"Serving MCP {where}. Approve calls at {inbox_link(url)}")
            # The default handler would end the process, where KeyboardInterrupt would wait for a
            # thread that reads standard input.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            asyncio.run(
                _serve(service, uvicorn.Server(config), sock, None if options.http else url)
            )
    except (Error, ValueError) as error:
        raise Failed(str(error)) from None


def _agent(options: ProxyOptions) -> Agent:
    rules = Rules(list(options.allow), list(options.ask), list(options.deny))
    if options.rules:
        rules += files.read_rules(options.rules)
    upstreams = files.read_servers(options.servers)
    return Agent(name="mcp", tools=toolsets_for(upstreams, rules, options.timeout))


def _listen(options: ProxyOptions, is_open: bool) -> socket.socket:
    if is_open and not is_loopback(f"[{options.host}]" if ":" in options.host else options.host):
        raise Failed(f"To listen on {options.host}, set up API keys (see --api-keys-file).")
    if options.port is None and not options.http:
        # A client starts one proxy for each window.
        with suppress(Failed):
            return server.listen(options.host, _PORT, may_be_public=True)
        return server.listen(options.host, 0, may_be_public=True)
    port = _PORT if options.port is None else options.port
    return server.listen(options.host, port, may_be_public=True)


def _default_store(servers: Path) -> str:
    name = f"proxy-{derived_id(os.fsencode(servers.resolve()))}.db"
    return f"sqlite:///{keys.private_folder() / name}"


def _approver_key() -> Callable[..., Any]:
    auth = keys.ApproverKey(keys.private_folder())
    if key := auth.renew(only_if_missing=True):
        note(f"The inbox's key is shown only once, so keep it, and away from the agent: {key}")
    else:
        note("If you have lost the inbox's key, run: agui-hitl proxy --new-key")
    return auth


async def _serve(
    service: Service, web: uvicorn.Server, sock: socket.socket, stdio_url: str | None
) -> None:
    """Serve the routes, and with `stdio_url` also one client, until either of them ends."""
    worker = await service._backend.ready()
    gate = StdioGate(worker, keys.AGENT, stdio_url or "")
    starting_servers = asyncio.create_task(gate.tools())
    client = asyncio.create_task(gate.serve()) if stdio_url else None
    if client:
        client.add_done_callback(lambda _: setattr(web, "should_exit", True))
    await web.serve([sock])
    starting_servers.cancel()
    if client and client.done():
        client.result()
