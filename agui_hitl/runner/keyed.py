"""A keyed call's turn: the call that a program proposes, in the place of a model's reply."""

from dataclasses import dataclass

from agui_hitl.approvals import waiting
from agui_hitl.approvals.repeats import EarlierCalls
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import InvalidInput, TooLarge
from agui_hitl.core.limits import Limits, Room
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import new_call_id, shorten
from agui_hitl.runner import gate, toolbox
from agui_hitl.runner.gate import Judgement
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.toolbox import AnyTool
from agui_hitl.tools.parameters import Arguments


@dataclass(frozen=True, slots=True)
class Submitted:
    """A tool that exists for the caller, with arguments that it takes."""

    tool: AnyTool
    toolset: str | None
    arguments: Arguments


async def validate(scope: Scope, name: str, arguments: str) -> Submitted:
    """Find a tool and validate its arguments, or raise InvalidInput or ToolUnavailable."""
    assert scope.agent is not None
    tool, toolset = await toolbox.offered(scope, scope.agent, name)
    try:
        return Submitted(tool, toolset, tool.parameters.validate(arguments))
    except InvalidInput as error:
        raise InvalidInput(shorten(f"args: {error}", 2_000), code=error.code) from None


async def judge(scope: Scope, submitted: Submitted, note: str | None) -> tuple[Call, Judgement]:
    """Put a submission to the gate. The call that comes back is ready, waits or is denied."""
    tool = submitted.tool
    call = Call(new_call_id(), tool.name, "", "failed")
    call.toolset, call.sensitive = submitted.toolset, tool.sensitive
    earlier = EarlierCalls(scope.thread)
    judged = await gate.judge_valid_call(scope, tool, earlier, call, submitted.arguments)
    if call.approval:
        call.approval.note = note
    return call, judged


def add(thread: Thread, call: Call, judged: Judgement, limits: Limits, now: float) -> None:
    turn = Turn(thread.new_turn_id(), calls=[call])
    if not Room(thread, limits).takes_turn(turn):
        raise TooLarge("args: they are too large to be stored.", code="thread_too_large")
    thread.append(turn)
    gate.record_proposal(thread, call, judged, now)


def make_way(thread: Thread, now: float) -> None:
    """Set an ended call aside for a repeat. Its record stays, so that the card can warn of it."""
    waiting.cut(thread, 0, "It was repeated.", thread.head.owner, now)


def latest_call(thread: Thread) -> Call:
    return next(thread.calls())
