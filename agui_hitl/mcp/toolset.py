"""The tools of an MCP server, as a toolset."""

import asyncio
import functools
import hashlib
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import mcp_types as types

from agui_hitl.approvals.rules import check_parameters, names
from agui_hitl.callbacks import detached, invoke
from agui_hitl.core.values import NAME, Caller, Duration, seconds
from agui_hitl.mcp.endpoints import Command, Endpoint, StrPath, Transport, Unreachable, Url
from agui_hitl.mcp.link import Link
from agui_hitl.mcp.selection import Rule, Selection
from agui_hitl.tools import RunContext, Tool, ToolOutput, Toolset
from agui_hitl.tools.output import NotSent
from agui_hitl.tools.tool import DEFAULT_TIMEOUT

Headers = Callable[[Caller], Mapping[str, str] | Awaitable[Mapping[str, str]]]

MOST_CONNECTIONS = 100

logger = logging.getLogger(__name__)


class MCPTools(Toolset):
    """The tools of an MCP server. Each needs approval, unless `approval` says otherwise.

    Example:
        files = MCPTools(command=["npx", "-y", "@modelcontextprotocol/server-filesystem", "."])
        agent = Agent("gpt-4.1", tools=[files])

    Args:
        command: Starts a server that speaks over stdio, as a list of words.
        env: The variables that the command gets, beside HOME, LOGNAME, PATH, SHELL, TERM and USER.
        cwd: The directory in which the command runs.
        url: The address of a server that speaks over HTTP, in the place of a command.
        headers: What to send to the url: a mapping, or a function of the `Caller`, sync or async.
            Callers share a connection only if their headers are the same.
        transport: `sse` for a url that speaks the older transport of that name.
        name: Is stored with each call, so that no other server can run it. The default is derived
            from the arguments above, `prefix` and `include`, and changes with them.
        prefix: Is put before the name of each tool, as in `files_`.
        include: The tools to offer, by the server's names or shell patterns. By default, all.
        approval: A bool, a predicate or an `Approval` for all tools, or a mapping from patterns to
            those. The first pattern that matches counts, and a tool that none matches is gated.
        parallel: The tools whose neighbouring calls may run at the same time if they need no
            approval, by the server's names or shell patterns. True stands for all.
        sensitive: The parameters, of any tool, whose values the audit trail and notifications
            leave out.
        timeout: How long a call may run, in seconds or as a `timedelta`. None has no limit.
    """

    def __init__(
        self,
        *,
        command: Sequence[StrPath] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | Headers | None = None,
        transport: Transport = "http",
        name: str | None = None,
        prefix: str = "",
        include: Collection[str] | None = None,
        approval: Rule | Mapping[str, Rule] = True,
        parallel: bool | Collection[str] = False,
        sensitive: Collection[str] = (),
        timeout: Duration | None = DEFAULT_TIMEOUT,
    ) -> None:
        self._endpoint: Endpoint
        self._headers = headers if callable(headers) else None
        if command is not None and url is None and headers is None and transport == "http":
            self._endpoint = Command.of(command, env or {}, cwd)
        elif url is not None and command is None and env is None and cwd is None:
            fixed = {} if headers is None or callable(headers) else headers
            self._endpoint = Url(url, transport).with_headers(fixed)
        else:
            raise TypeError(
                "MCPTools takes either a command, with any env and cwd, or a url, with any headers "
                "and transport."
            )
        check_parameters("headers", self._headers, "caller")
        if timeout is not None and not seconds(timeout) > 0:
            raise ValueError(f"timeout takes seconds, or None, not {timeout!r}.")
        if name is not None and not NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot name a toolset: use up to 64 letters, digits, _, -.")
        self._timeout = None if timeout is None else seconds(timeout)
        self._selection = Selection(prefix, include, approval, parallel)
        self._sensitive = names("sensitive", sensitive)
        self.name = name or self._default_name()
        self._label = f"{self.name} ({self._endpoint.label})"
        self._links: dict[Endpoint, Link] = {}
        """The one that was used last stands last."""
        self._closing: set[asyncio.Task[None]] = set()
        self._unmatched: set[str] = set()

    async def list_tools(self, context: RunContext) -> list[Tool[..., Any]]:
        """Return the tools that the server has for this caller, connecting to it if need be."""
        return await self._link(await self._endpoint_for(context.caller)).tools()

    async def aclose(self) -> None:
        """Close every connection, and end the server if it is a command."""
        while self._links:
            self._retire(next(iter(self._links)))
        if self._closing:
            await asyncio.wait(self._closing)

    def _default_name(self) -> str:
        """Two servers may differ only in a secret, so secrets count, through a slow hash."""
        function = getattr(self._headers, "__qualname__", type(self._headers).__name__)
        selection = self._selection
        facts = astuple(self._endpoint), function, selection.prefix, sorted(selection.include)
        digest = hashlib.pbkdf2_hmac("sha256", ascii(facts).encode(), b"agui-hitl", 50_000)
        return f"mcp-{digest.hex()[:16]}"

    async def _endpoint_for(self, caller: Caller) -> Endpoint:
        if self._headers is None or not isinstance(self._endpoint, Url):
            return self._endpoint
        try:
            return self._endpoint.with_headers(await invoke(self._headers, caller))
        except Exception as error:
            problem = f"its headers function failed, or gave no headers ({type(error).__name__})"
            logger.warning("The MCP server %s cannot be used: %s.", self._label, problem)
            raise

    def _link(self, endpoint: Endpoint) -> Link:
        link = self._links.pop(endpoint, None)
        if link is None:
            self._make_room()
            latest = next(reversed(self._links.values()), None)
            declare = functools.partial(self._declare, endpoint)
            link = Link(endpoint, self._label, declare, bool(latest and latest.seems_hung))
        self._links[endpoint] = link
        return link

    def _make_room(self) -> None:
        if len(self._links) < MOST_CONNECTIONS:
            return
        idle = next((key for key, link in self._links.items() if not link.is_busy), None)
        if idle is None:
            problem = f"all {MOST_CONNECTIONS} connections to it are in use"
            logger.warning("The MCP server %s cannot be used: %s.", self._label, problem)
            raise Unreachable(problem)
        self._retire(idle)

    def _retire(self, endpoint: Endpoint) -> None:
        task = detached(self._links.pop(endpoint).close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def _declare(
        self, endpoint: Endpoint, listed: list[types.Tool], leave_out: Callable[[str, str], None]
    ) -> list[Tool[..., Any]]:
        for pattern in self._selection.unmatched([each.name for each in listed]):
            self._note_unmatched(f"tool like {pattern!r}")
        tools: dict[str, Tool[..., Any]] = {}
        for each in listed:
            if not self._selection.includes(each.name):
                continue
            try:
                tool = self._tool(endpoint, each)
            except Exception as error:
                leave_out(each.name, str(error))
                continue
            if tools.setdefault(tool.name, tool) is not tool:
                leave_out(each.name, f"Another tool is named {tool.name} too.")
        for name in set(self._sensitive).difference(*(each.sensitive for each in tools.values())):
            self._note_unmatched(f"parameter {name!r} to treat as sensitive")
        return list(tools.values())

    def _note_unmatched(self, what: str) -> None:
        if what not in self._unmatched:
            self._unmatched.add(what)
            logger.warning("The MCP server %s has no %s.", self._label, what)

    def _tool(self, endpoint: Endpoint, listed: types.Tool) -> Tool[..., Any]:
        """The server's annotations are only its own claims, so they are not read."""
        if listed.execution and listed.execution.task_support == "required":
            raise ValueError("It runs only as an MCP task.")

        async def call(**arguments: Any) -> ToolOutput:
            try:
                return await self._link(endpoint).call(listed, arguments, self._timeout)
            except Unreachable:
                raise NotSent(call) from None

        parameters = listed.input_schema.get("properties", ())
        return Tool.from_schema(
            self._selection.offered_name(listed.name),
            listed.input_schema,
            call,
            description=listed.description or listed.title or "",
            approval=self._selection.approval(listed.name),
            parallel=self._selection.is_parallel(listed.name),
            sensitive=[name for name in self._sensitive if name in parameters],
            timeout=None,  # The connection keeps the time, from when the call is sent.
        )
