"""Runs without a stream, and without HTTP."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from functools import cache
from typing import Any

import msgspec
from ag_ui import core as ag_ui
from pydantic import TypeAdapter

from agui_hitl.agui import dialects, snapshot
from agui_hitl.agui.request import RunRequest, read_request
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.callbacks import invoke
from agui_hitl.core import events, jsontext
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import Caller, new_id
from agui_hitl.operations.backend import Settings
from agui_hitl.operations.following import Follower
from agui_hitl.operations.runs import Runs
from agui_hitl.operations.schemas import Problem, RunResult
from agui_hitl.operations.threads import open_approvals

_Payload = bool | str | Mapping[str, Any] | None
AnswerCallback = Callable[[ApprovalRecord], _Payload | Awaitable[_Payload]]
"""A function, sync or async, that answers a waiting call, or returns None to leave it waiting."""


async def result_of(
    follower: Follower, request: RunRequest, caller: Caller, settings: Settings
) -> RunResult:
    """Wait for a run to end, and describe it in one reply."""
    while await follower.stream.outbox.take() is not None:
        pass
    thread, terminal = follower.stream.ending or (None, None)
    outcome, error = "finished", None
    if isinstance(terminal, events.RunError):
        outcome, error = "failed", Problem(code=terminal.code, detail=terminal.message)
    elif thread and thread.foreground:
        outcome = "paused"
    elif not isinstance(terminal, events.RunFinished) or "reason" in (terminal.metadata or {}):
        outcome = "stopped"
    return RunResult.model_validate(
        {
            "thread_id": request.submission.thread_id,
            "run_id": request.submission.run_id,
            "outcome": outcome,
            "messages": snapshot.of(thread) if thread else [],
            "state": thread.state.value if thread else {},
            "approvals": open_approvals(thread, caller, settings.every_agent) if thread else [],
            "error": error,
        }
    )


def first_body(given: str | Mapping[str, Any] | None, thread_id: str | None) -> Json:
    if isinstance(given, Mapping):
        body = dict(given)
    else:
        messages = [] if given is None else [{"id": new_id(), "role": "user", "content": given}]
        body = {"messages": messages, "protocolVersion": ag_ui.PROTOCOL_VERSION}
    body["threadId"] = thread_id or body.get("threadId") or new_id()
    return {"runId": new_id(), "messages": []} | body


async def converse(
    runs: Runs,
    settings: Settings,
    body: Json,
    agent: str | None,
    caller: Caller,
    callbacks: Mapping[str, AnswerCallback | None],
) -> AsyncGenerator[ag_ui.Event, None]:
    """Yield the events of a run, and of one more each time that the callbacks answer a pause."""
    while True:
        plain = jsontext.plain(body, "The input", settings.limits.depth)
        request = read_request(plain, settings.pause, settings.limits)
        follower = await runs.start(request, caller, agent, stops_on_leave=True)
        try:
            while (batch := await follower.stream.outbox.take()) is not None:
                for event in batch:
                    yield _event_type().validate_json(msgspec.json.encode(event))
        finally:
            follower.close()
        thread, terminal = follower.stream.ending or (None, None)
        if thread is None or isinstance(terminal, events.RunError):
            return
        approvals = open_approvals(thread, caller, settings.every_agent)
        if not (resume := await _ask(approvals, callbacks)):
            return
        if resume == body.get("resume") and (
            refused := [a.problem for a in approvals if a.problem]
        ):
            raise InvalidInput(f"A callback repeated an answer that was refused. {refused[0]}")
        messages = snapshot.messages(thread.transcript)
        state = thread.state.value
        body |= {"runId": new_id(), "messages": messages, "state": state, "resume": resume}


async def _ask(
    approvals: list[ApprovalRecord], callbacks: Mapping[str, AnswerCallback | None]
) -> list[Json]:
    resume = []
    for approval in approvals:
        callback = callbacks[approval.kind] if approval.can_decide else None
        if callback and (payload := await invoke(callback, approval, timeout=None)) is not None:
            card_id = dialects.interrupt_id(approval)
            resume.append({"interruptId": card_id, "status": "resolved", "payload": payload})
    return resume


@cache
def _event_type() -> TypeAdapter[ag_ui.Event]:
    return TypeAdapter(ag_ui.Event)
