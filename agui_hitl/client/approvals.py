"""Approvals over HTTP."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from typing import Any, Literal

from agui_hitl.approvals.rules import names
from agui_hitl.approvals.schemas import ApprovalEvent, ApprovalFilter, ApprovalRecord, ApprovalSort
from agui_hitl.client import wire
from agui_hitl.client.blocking import BlockingConnection, blocking, blocking_stream
from agui_hitl.client.connection import Connection
from agui_hitl.core.errors import Error, InvalidInput, NotFound
from agui_hitl.core.jsontext import Json
from agui_hitl.operations.schemas import DEFAULT_LIMIT, ApprovalPage, Conversation, Page

_STREAM = "/approvals/stream"


class _AnyPage(Page[ApprovalRecord]):
    """A page of approvals from any release. The first does not count them."""

    total: int | None = None
    total_is_exact: bool = False


class AsyncApprovals:
    """The approvals that the caller may see, as `client.approvals`.

    Each method does what that of `service.approvals` does, with the token's owner as `caller`.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def list(
        self,
        *,
        status: ApprovalFilter | None = None,
        thread_id: str | None = None,
        q: str | None = None,
        tool_name: str | None = None,
        agent: str | None = None,
        requested_by: str | None = None,
        can_decide: bool = False,
        sort: ApprovalSort = "requestedAt",
        cursor: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> ApprovalPage:
        """Return a page of the approvals that match all the filters, and how many match in all.

        Args:
            status: Only those with this status. `granted` finds the live grants.
            thread_id: Only those of this thread.
            q: Only those that have all these words, in any letter case.
            tool_name: Only the calls of this tool.
            agent: Only the calls of this agent.
            requested_by: Only those that this user asked for.
            can_decide: If true, only those that wait for a yes which the caller may give now.
            sort: `requestedAt` and `decidedAt` put the newest first, and `expiresAt` the soonest.
            cursor: The `next` of the page before.
            limit: The most approvals to return, up to 500.
        """
        search: Json = {
            "q": q,
            "toolName": tool_name,
            "agent": agent,
            "requestedBy": requested_by,
            "canDecide": "true" if can_decide else None,
            "sort": None if sort == "requestedAt" else sort,
        }
        query: Json = {"status": status, "threadId": thread_id, "cursor": cursor, "limit": limit}
        page = await self._connection.fetch("GET", "/approvals", _AnyPage, **query, **search)
        if page.total is not None:
            return ApprovalPage(**dict(page))
        # That release would ignore a filter, and its whole list would pass for the matches.
        if wire.without_none(search):
            message = f"{self._connection.url} runs a release that cannot search or sort."
            raise Error(message, code=wire.UNEXPECTED_RESPONSE)
        is_whole = cursor is None and page.next is None
        return ApprovalPage(
            items=page.items, next=page.next, total=len(page.items), total_is_exact=is_whole
        )

    async def get(self, approval_id: str) -> ApprovalRecord:
        """Return the approval with this id, with its decision and outcome if it has them."""
        return await self._connection.fetch("GET", _path(approval_id), ApprovalRecord)

    async def conversation(self, approval_id: str) -> Sequence[Json]:
        """Return what the user and the agent said before an approval's call, as AG-UI messages."""
        path = f"{_path(approval_id)}/conversation"
        return (await self._connection.fetch("GET", path, Conversation)).messages

    async def decide(
        self,
        approval_id: str,
        *,
        approved: bool | None = None,
        edited_args: Json | None = None,
        reason: str | None = None,
        context: Any = None,
        remember: bool = False,
        answer: str | Json | None = None,
        revision: int | None = None,
    ) -> ApprovalRecord:
        """Store an answer and return the approval. Repeating an answer that stands is harmless.

        Args:
            approved: Yes or no. Only a question can do without it.
            edited_args: All the arguments to run instead of the proposed ones.
            reason: Why. After a no, the model and the requester read it.
            context: Any JSON for the tool alone.
            remember: Also allow this tool for the rest of the thread, if its rules permit that.
            answer: The reply to a question: text, or an object that fits its `answer_schema`.
            revision: The approval's `revision` as the person saw it, which binds a yes to the
                arguments that they were shown.
        """
        body = {
            "approved": approved,
            "editedArgs": None
            if edited_args is None
            else wire.arguments(edited_args, "editedArgs"),
            "reason": reason,
            "context": wire.exactly(context, "context"),
            "remember": remember,
            "answer": wire.exactly(answer, "answer"),
            "revision": revision,
        }
        return await _post(self._connection, approval_id, "decision", body)

    async def reassign(
        self,
        approval_id: str,
        *,
        roles: Collection[str] = (),
        users: Collection[str] = (),
        rule: int | None = None,
        reason: str | None = None,
    ) -> ApprovalRecord:
        """Name other approvers for a waiting call, as an operator who did not ask for it."""
        try:
            named = {"roles": names("roles", roles), "users": names("users", users)}
        except (TypeError, ValueError) as error:
            raise InvalidInput(str(error)) from None
        body = {**named, "rule": rule, "reason": reason}
        return await _post(self._connection, approval_id, "reassign", body)

    async def cancel(self, approval_id: str, *, reason: str | None = None) -> ApprovalRecord:
        """Take back a waiting call, as its requester or as an operator."""
        return await _post(self._connection, approval_id, "cancel", {"reason": reason})

    async def resolve(
        self, approval_id: str, *, status: Literal["done", "failed"], result: str
    ) -> ApprovalRecord:
        """Record what really happened to a call whose outcome is unknown. This is for operators."""
        body = {"status": status, "result": result}
        return await _post(self._connection, approval_id, "outcome", body)

    async def revoke(self, approval_id: str) -> ApprovalRecord:
        """End the grant for this approval's tool in its thread, so that the tool asks again."""
        return await self._connection.fetch("DELETE", f"{_path(approval_id)}/grant", ApprovalRecord)

    def watch(
        self, *, thread_id: str | None = None, after: str | None = None
    ) -> AsyncGenerator[ApprovalEvent, None]:
        """Yield an event when an approval is requested, changed, decided, ended or revoked.

        After a lost connection it goes on where it was, however long the service is away.

        Args:
            thread_id: Only the events of this thread.
            after: The `id` of an earlier event, or a `position`, to start after. By default only
                events from now on are given.
        """
        return self._connection.follow(_STREAM, ApprovalEvent, after, threadId=thread_id)

    async def position(self, after: str | None = None) -> str:
        """Return a value for `watch(after=...)` that stands for the present moment.

        Args:
            after: A value to check and return instead. A bad one raises InvalidInput.
        """
        async with aclosing(self._connection.frames("GET", _STREAM, after=after)) as frames:
            first = await anext(frames, None)
        if first is None or first.id is None:
            raise self._connection.not_a_service()
        return first.id


class BlockingApprovals:
    """`AsyncApprovals` without `await`."""

    def __init__(self, connection: BlockingConnection) -> None:
        self._connection = connection

    list = blocking(AsyncApprovals.list)
    get = blocking(AsyncApprovals.get)
    conversation = blocking(AsyncApprovals.conversation)
    decide = blocking(AsyncApprovals.decide)
    reassign = blocking(AsyncApprovals.reassign)
    cancel = blocking(AsyncApprovals.cancel)
    resolve = blocking(AsyncApprovals.resolve)
    revoke = blocking(AsyncApprovals.revoke)
    watch = blocking_stream(AsyncApprovals.watch)
    position = blocking(AsyncApprovals.position)


async def _post(connection: Connection, approval_id: str, verb: str, body: Json) -> ApprovalRecord:
    path = f"{_path(approval_id)}/{verb}"
    return await connection.fetch("POST", path, ApprovalRecord, wire.without_none(body))


def _path(approval_id: str) -> str:
    path = f"/approvals/{wire.segment(approval_id)}"
    # No approval has such an id, and each would lead to another route.
    if not approval_id or "%2F" in path or path == _STREAM:
        raise NotFound("There is no such approval.")
    return path
