"""Deciding approvals from outside the chat, and what else changes them."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any, Literal

from agui_hitl.approvals import access, grants, reassigning, view, waiting
from agui_hitl.approvals.access import LOCAL, Approvers
from agui_hitl.approvals.deciding import Answer
from agui_hitl.approvals.rules import REASON_CHARS, names
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import (
    ArgumentsChanged,
    Conflict,
    Error,
    Forbidden,
    InvalidInput,
    ToolUnavailable,
)
from agui_hitl.core.jsontext import Json
from agui_hitl.core.limits import Room, fit_result
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Caller, shorten, well_formed
from agui_hitl.operations.finding import ApprovalReader, missing, thread_of
from agui_hitl.operations.schemas import MOST_APPROVERS, NAME_CHARS
from agui_hitl.operations.submissions import checked_args
from agui_hitl.runner import answers
from agui_hitl.storage.indexes import IndexedApproval


class Approvals(ApprovalReader):
    """A service's approvals, as `service.approvals`.

    Each method takes `caller`, and then does only what that person may. An approval that they may
    not see raises NotFound. Without `caller`, the code is trusted with every approval of
    every tenant.
    """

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
        caller: Caller | None = None,
    ) -> ApprovalRecord:
        """Store an answer and return the approval. The run then goes on in the background.

        After a yes, the approval is still pending if its rules ask for more people. Repeating an
        answer that stands is harmless.

        Args:
            approved: Yes or no. Only a question can do without it.
            edited_args: All the arguments to run instead of the proposed ones. They are validated,
                and judged by the policy.
            reason: Why. After a no, the model and the requester read it.
            context: Any JSON for the tool alone, which gets it as `ctx.approval_context`.
            remember: Also allow this tool for the rest of the thread, if its rules permit that.
            answer: The reply to a question: text, or an object that fits its `answer_schema`.
            revision: The approval's `revision` as the person saw it, which binds a yes to the
                arguments that they were shown.
            caller: Who answers. Without it, the service itself decides: its yes skips the roles,
                the users and the quorum, and is audited as the service's. For a call that has been
                edited, it must give `revision`.

        Raises:
            Conflict: It has already been decided otherwise, or has been edited since `revision`.
            Forbidden: The caller is not one of its approvers.
            InvalidInput: The edit is invalid or denied, or the call does not allow this decision.
            Unavailable: This worker cannot run the call, or cannot reach the store. Try again.
        """
        if not isinstance(approved, bool) and (approved is not None or answer is None):
            raise InvalidInput("approved: say true or false, or give a question's answer.")
        if not isinstance(answer, str | None):
            answer = jsontext.dumps(jsontext.plain(answer, "answer", exact=True))
        said = Answer(
            approval_id,
            "no" if approved is False else "yes",
            edited_args=None if edited_args is None else checked_args(edited_args, "editedArgs"),
            reason=reason and well_formed(reason),
            context=jsontext.plain(context, "context"),
            remember=remember,
            text=None if approved is False or answer is None else well_formed(answer),
            revision=revision,
            by_service=caller is None,
        )
        worker, who = await self._ready(), caller or LOCAL
        found = await self._find(approval_id, who)
        # An edit that overtakes this answer must not get its yes. The service's yes lifts every
        # rule, and often follows an event that is older still, so it is never taken on trust.
        assumed = found.record.revision if caller else 0
        bound = replace(said, revision=assumed) if revision is None else said
        refusal: Error | None = None

        async def change(thread: Thread, call: Call, now: float) -> bool:
            nonlocal refusal
            refusal = None
            if approved is None and call.kind != "question":
                raise InvalidInput("approved: this is not a question, so say true or false.")
            if call.status != "waiting":
                if not await answers.repeats(thread, worker.config, call, said, who):
                    raise _already_decided(call)
                return False
            try:
                await answers.take(thread, worker.config, call, bound, who, now)
            except (ArgumentsChanged, InvalidInput, Forbidden, ToolUnavailable) as error:
                # Raised only once the refusal is in the audit trail.
                refusal = error
                waiting.refuse(thread, call, str(error), caller.id if caller else None)
                return False
            waiting.apply_grants(thread, now)
            Room(thread, worker.limits).check(with_reserve=True)
            return call.status != "waiting"

        record = await self._change(found, who, change)
        if refusal:
            raise refusal
        return record

    async def reassign(
        self,
        approval_id: str,
        *,
        roles: Collection[str] = (),
        users: Collection[str] = (),
        rule: int | None = None,
        reason: str | None = None,
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Name other approvers for a waiting call, as an operator who did not ask for it.

        The quorum stays, and so do the yeses of those who are still named.

        Args:
            roles: The roles that may decide from now on.
            users: The ids of the users who may.
            rule: Which of the approval's `rules` to change, from 0. It is needed for several.
            reason: Why, for the audit trail.
        """
        try:
            named = Approvers(names("roles", roles), names("users", users))
        except (TypeError, ValueError) as error:
            raise InvalidInput(str(error)) from None
        for what, given in ("roles", named.roles), ("users", named.users):
            if len(given) > MOST_APPROVERS or any(len(name) > NAME_CHARS for name in given):
                limit = f"{MOST_APPROVERS}, of up to {NAME_CHARS} characters each"
                raise InvalidInput(f"{what}: name at most {limit}.")
        if not named.principals:
            raise InvalidInput("roles: name the roles or the users who are to decide.")

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not self._viewer(caller).may_reassign(thread.head.owner):
                role = self._operator_role
                raise Forbidden(f"Only the role {role} may reassign a call, and not their own.")
            if call.status != "waiting":
                raise _already_decided(call)
            reassigning.reassign(thread, call, rule, named, caller.id, _reason(reason))
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def cancel(
        self, approval_id: str, *, reason: str | None = None, caller: Caller = LOCAL
    ) -> ApprovalRecord:
        """Take back a waiting call, as its requester or as an operator. The run then goes on.

        An approved call in the background can be taken back too, while it waits for its toolset.

        Args:
            reason: Why. The model and the requester read it.
        """

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not (self._viewer(caller).is_operator or access.owns(caller, thread.head.owner)):
                role = self._operator_role
                raise Forbidden(f"Only its requester or the role {role} may cancel a call.")
            if view.status_of(call) == "cancelled":
                return False
            if not call.waits:
                raise _already_decided(call)
            waiting.cancel(thread, call, _reason(reason), caller.id, now)
            return True

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def resolve(
        self,
        approval_id: str,
        *,
        status: Literal["done", "failed"],
        result: str,
        caller: Caller = LOCAL,
    ) -> ApprovalRecord:
        """Record what really happened to a call whose outcome is unknown. This is for operators.

        Args:
            status: `done` if the call took effect, and `failed` if it did not.
            result: The details. The model reads them, and the status, on its next turn.
        """
        if status not in ("done", "failed"):
            raise InvalidInput("status: choose done or failed.")
        limits = (await self._ready()).limits

        async def change(thread: Thread, call: Call, now: float) -> bool:
            if not self._viewer(caller).is_operator:
                raise Forbidden(f"Only the role {self._operator_role} may record an outcome.")
            text = fit_result(thread, well_formed(result), limits)
            steps.resolve_call(thread, call, status, text, caller.id)
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def revoke(self, approval_id: str, *, caller: Caller = LOCAL) -> ApprovalRecord:
        """End the grant for this approval's tool in its thread, so that the tool asks again.

        Calls that the grant approved, and that have not started, are cancelled.
        """

        async def change(thread: Thread, call: Call, now: float) -> bool:
            grants.revoke(thread, call, caller.id)
            return False

        return await self._change(await self._find(approval_id, caller), caller, change)

    async def _change(
        self,
        found: IndexedApproval,
        caller: Caller,
        change: Callable[[Thread, Call, float], Awaitable[bool]],
    ) -> ApprovalRecord:
        worker, viewer = await self._ready(), self._viewer(caller)

        def call_in(thread: Thread) -> Call:
            if call := thread.find_approval(found.record.id):
                return call
            raise missing()

        entered = await worker.enter(
            thread_of(found.record), lambda thread, now: change(thread, call_in(thread), now)
        )
        return view.seen_by(viewer, view.record(entered.thread, call_in(entered.thread)))


def _reason(given: str | None) -> str | None:
    return given and shorten(well_formed(given), REASON_CHARS)


def _already_decided(call: Call) -> Conflict:
    by = f" by {call.decision.by}" if call.decision and call.decision.by else ""
    message = f"It is already {view.status_of(call)}{by}, and that stands."
    return Conflict(message, code="already_decided")
