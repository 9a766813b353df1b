"""The gate, where the user's rules judge a call.

A call meets them when the model proposes it, when a person edits it, and just before it starts.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.approvals import grants, sensitive, votes, waiting
from agui_hitl.approvals.editing import Edit
from agui_hitl.approvals.repeats import EarlierCalls
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.approvals.rules import Program, Ruling, approvers_for, request_for
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext, steps
from agui_hitl.core.calls import Call, approval_of
from agui_hitl.core.errors import DepsFailed, InvalidInput, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import CONFIRM_TOOL, as_text, shorten
from agui_hitl.models.base import ModelCall
from agui_hitl.policy import Proposal, Verdict, allow, ask, deny
from agui_hitl.runner import toolbox
from agui_hitl.runner.config import WorkerConfig
from agui_hitl.runner.scope import Scope
from agui_hitl.runner.toolbox import AnyTool, Offer
from agui_hitl.tools.parameters import Arguments
from agui_hitl.tools.questions import Question

_PREVIEW_CHARS = 100_000
_TOOL_DESCRIPTION_CHARS = 300
_NOW_GATED = "Not run: this call now needs approval. Make it again to ask for that."
_OTHER_APPROVERS = "Not run: this call now needs other approvers. Make it again to ask them."
_DISABLED = "The tool is not available now."
_JOINED = (
    "This call joined an identical one that was then awaiting approval. It does not run by itself, "
    "and that call's result stands for both."
)
_JUST_DECLINED = "This very call was just declined. Do not repeat it unless the user asks."


@dataclass(frozen=True, slots=True)
class Judgement:
    """What the rules said of a call to one of the agent's tools."""

    call_id: str
    tool: AnyTool
    ruling: Ruling
    neighbours: tuple["Judgement", ...] = ()
    """The same for the calls after it that may overlap with it, in the model's order."""


@dataclass(frozen=True, slots=True)
class Unrunnable:
    """A call that could not be judged, because this worker cannot run it."""

    call_id: str
    error: ToolUnavailable


async def judge_proposal(
    scope: Scope, offer: Offer, earlier: EarlierCalls, raw: ModelCall, call_id: str
) -> tuple[Call, Judgement | None]:
    """Turn what the model wrote into a call that is ready, waits, or has already been refused."""
    name = as_text(raw.name)[:200] if raw.name and raw.name != CONFIRM_TOOL else "invalid_tool"
    args = None if raw.truncated else jsontext.loads_object(raw.arguments or "{}", exact=True)
    echo = jsontext.plain(raw.echo, "A call's echo") if raw.echo else {}
    call = Call(call_id, name, jsontext.dumps(args or {}), "failed", echo=echo)
    call.agents = scope.agent_names if len(scope.agent_names) > 1 else ()
    call.sensitive = _hidden_if_refused(scope, offer, name, args or {})
    if name not in offer.tools and name not in offer.client_tools:
        outage = "" if offer.is_complete else " Some tools cannot be reached at the moment."
        call.result = f"Not run: there is no tool named {as_text(raw.name)[:200]!r}.{outage}"
    elif args is None:
        call.result = "Not run: the arguments were cut off or were not a JSON object. Try again."
    elif name in offer.client_tools:
        call.kind, call.status = "client", "waiting"
    else:
        tool, call.toolset = offer.tools[name], offer.toolsets.get(name)
        try:
            arguments = tool.parameters.validate(call.arguments)
        except InvalidInput as error:
            call.result = shorten(f"Not run: the arguments are invalid: {error}", 2_000)
            return call, None
        call.sensitive = tool.sensitive
        try:
            return call, await judge_valid_call(scope, tool, earlier, call, arguments)
        except DepsFailed as error:
            call.status, call.result = "cancelled", f"Not run. {error}"
    return call, None


async def judge_edit(scope: Scope, tool: AnyTool, arguments: Arguments, now: float) -> Edit:
    """Judge a person's arguments as if the model had proposed them."""
    ruling = await _ruling(scope, tool, arguments)
    if ruling.action == "deny":
        request = _request(scope.thread, scope.agent_names, tool, ruling, now)
    else:
        request = await _worded_request(scope, tool, arguments, ruling, now)
    return Edit(arguments.json, tool.parameters.schema_hash, ruling, request)


async def judge_start(thread: Thread, config: WorkerConfig, call: Call) -> Judgement | Unrunnable:
    """Judge a call that is about to start, by the rules and the state as they are now."""
    async with Scope(thread, config, call.agents) as scope:
        try:
            judged = await _judge_start(scope, await toolbox.find_tool(scope, call), call)
        except ToolUnavailable as error:
            return Unrunnable(call.id, error)
        neighbours = []
        # A neighbour that cannot be judged is dealt with when its own turn comes.
        with suppress(ToolUnavailable):
            for other in _neighbours(thread, config, call, judged):
                if not (tool := await toolbox.find_tool(scope, other)).parallel:
                    break
                neighbours.append(await _judge_start(scope, tool, other))
    return replace(judged, neighbours=tuple(neighbours)) if neighbours else judged


def judge_start_at_once(
    thread: Thread, config: WorkerConfig, call: Call
) -> Judgement | Unrunnable | None:
    """Do what `judge_start` does, which saves a commit, or return None if that takes waiting."""
    if call.toolset:
        return None
    agents = config.agents_named(thread.agents_of(call))
    try:
        judged = _judge_at_once(
            agents, toolbox.own_tool(agents[-1] if agents else None, call), call
        )
    except ToolUnavailable as error:
        return Unrunnable(call.id, error)
    if judged is None:
        return None
    neighbours = []
    for other in _neighbours(thread, config, call, judged):
        if other.toolset:
            return None
        tool = agents[-1].tools.get(other.name)
        if not (tool and tool.parallel):
            break
        if not (neighbour := _judge_at_once(agents, tool, other)):
            return None
        neighbours.append(neighbour)
    return replace(judged, neighbours=tuple(neighbours)) if neighbours else judged


async def _judge_start(scope: Scope, tool: AnyTool, call: Call) -> Judgement:
    arguments = toolbox.restore_arguments(tool, call.arguments)
    if not await toolbox.is_enabled(scope, tool):
        ruling = Ruling.of(deny(_DISABLED))
    elif _has_met_own_rule(call):
        ruling = Ruling.of(*await _policy_verdicts(scope, tool, arguments))
    else:
        ruling = await _ruling(scope, tool, arguments)
    return Judgement(call.id, tool, ruling)


def _judge_at_once(agents: list[Agent], tool: AnyTool, call: Call) -> Judgement | None:
    if any(agent.policies for agent in agents) or tool.enabled is not True:
        return None
    if callable(tool.approval.when) and not _has_met_own_rule(call):
        return None
    return Judgement(call.id, tool, Ruling.of(ask() if tool.approval.when else allow()))


def _neighbours(thread: Thread, config: WorkerConfig, call: Call, judged: Judgement) -> list[Call]:
    """The calls to judge along with one. There are none unless it will start, and may overlap."""
    tool = judged.tool
    if not tool.parallel or judged.ruling.action != "allow":
        return []
    is_lost = call.status == "running" and not tool.idempotent
    return [] if is_lost else steps.neighbours(thread, call, config.limits.parallel_calls)


def why_not_start(thread: Thread, call: Call, judged: Judgement, now: float) -> str | None:
    """Give the result for a call that must not start, or None if it may."""
    ruling, decision = judged.ruling, call.decision
    if ruling.action == "deny":
        return _denied(ruling)
    if decision is None:
        return _NOW_GATED if ruling.action == "ask" else None
    if decision.grant_id:
        request = _request(thread, thread.agents_of(call), judged.tool, ruling, now)
        return None if grants.covering(thread, call, request) else _NOW_GATED
    # Who is asked may follow from a state that has changed since the yes.
    is_exempt = _has_met_own_rule(call)
    asks = [each for each in ruling.asks if each.chooses_approvers or not is_exempt]
    chosen = approvers_for(judged.tool.approval, asks, _program(thread))
    are_met = all(votes.meet(approval_of(call), rule, thread.head.owner) for rule in chosen)
    return None if are_met or decision.by_service else _OTHER_APPROVERS


def record_proposal(thread: Thread, call: Call, judged: Judgement | None, now: float) -> None:
    """Audit a call that has just been added to its thread, and put it to any approvers."""
    subagent = call.agents[-1] if call.under else None
    thread.audit("proposal", call, thread.head.owner, args=call.args, agent=subagent)
    if judged:
        audit_verdict(thread, call, judged.ruling)
    if call.approval:
        waiting.begin(thread, call, now)
    elif not call.is_open:
        thread.announce_result(call)


def audit_verdict(thread: Thread, call: Call, ruling: Ruling) -> None:
    thread.audit("verdict", call, action=ruling.action, reason=ruling.reason)


def _request(
    thread: Thread, agents: tuple[str, ...], tool: AnyTool, ruling: Ruling, now: float
) -> ApprovalRequest:
    return request_for(tool.approval, ruling, agents[-1], now, _program(thread))


def _program(thread: Thread) -> Program | None:
    keyed = thread.head.keyed
    return Program(thread.head.owner, keyed.operator_role) if keyed else None


def _hidden_if_refused(
    scope: Scope, offer: Offer, name: str, args: jsontext.Json
) -> tuple[str, ...]:
    """A refused proposal is audited too, and may have a sensitive value under any name."""
    assert scope.agent is not None
    if name in offer.client_tools:
        return ()
    known = offer.tools.get(name) or scope.agent.tools.get(name)
    may_be_sensitive = known.sensitive if known else scope.agent.toolsets
    return tuple(args) if may_be_sensitive else ()


def _has_met_own_rule(call: Call) -> bool:
    """Whether the tool's own approvers said yes. That stands even if a deploy has named others."""
    decision = call.decision
    return bool(decision and not decision.grant_id and not approval_of(call).lacks_own_rule)


async def judge_valid_call(
    scope: Scope, tool: AnyTool, earlier: EarlierCalls, call: Call, arguments: Arguments
) -> Judgement:
    """Give a new call its validated arguments, and make it ready, waiting, denied or joined."""
    call.kind, call.arguments = tool.kind, arguments.json
    call.schema_hash, call.predicts = tool.parameters.schema_hash, tool.predict
    if awaited := earlier.awaited(call):
        call.status, call.result, call.joined = "cancelled", _JOINED, awaited.id
        return Judgement(call.id, tool, Ruling.of(deny("The same call is already waiting.")))
    if earlier.was_just_declined(call):
        ruling = Ruling.of(deny(_JUST_DECLINED))
    else:
        ruling = await _ruling(scope, tool, arguments)
    if ruling.action == "deny":
        call.status, call.result = "rejected", _denied(ruling)
    elif ruling.action == "allow":
        call.status = "ready"
    else:
        request = await _worded_request(scope, tool, arguments, ruling, time.time())
        if warning := earlier.warning(call):
            request.needs_person = request.can_remember
            request.why = f"{warning} {request.why}" if request.why else warning
        call.status, call.approval = "waiting", request
        if request.background and not grants.covering(scope.thread, call, request):
            earlier.note_wait(call)
    return Judgement(call.id, tool, ruling)


async def _ruling(scope: Scope, tool: AnyTool, arguments: Arguments) -> Ruling:
    """Ask the policies, and the tool's own rule unless that could add nothing."""
    verdicts = await _policy_verdicts(scope, tool, arguments)
    if tool.kind == "question":
        # It has one answer, which is the requester's.
        verdicts = [Verdict(each.action, each.reason) for each in verdicts]
    is_open = all(each.action == "allow" or each.chooses_approvers for each in verdicts)
    if is_open and await _tool_asks(scope.thread, tool, arguments):
        verdicts.append(ask())
    return Ruling.of(*verdicts)


async def _policy_verdicts(scope: Scope, tool: AnyTool, arguments: Arguments) -> list[Verdict]:
    verdicts = []
    for policy in [each for agent in scope.agents for each in agent.policies]:
        proposal = await _proposal(scope, tool, arguments)
        try:
            verdict = await invoke(policy, proposal)
            if not isinstance(verdict, Verdict):
                raise TypeError("A policy must return allow(), ask() or deny().")
        except Exception as error:
            _log(scope.thread, tool, "A policy", error)
            verdict = deny("The policy failed.")
        if verdict.action == "deny":
            return [Verdict("deny", verdict.reason)]
        verdicts.append(verdict)
    return verdicts


async def _tool_asks(thread: Thread, tool: AnyTool, arguments: Arguments) -> bool:
    when = tool.approval.when
    if isinstance(when, bool):
        return when
    try:
        asks = await invoke(when, dict(arguments.values), thread.owner)
        # A predicate that forgot to return has not said no.
        return asks is None or bool(asks)
    except Exception as error:
        _log(thread, tool, f"The approval predicate of {tool.name}", error)
        return True


async def _worded_request(
    scope: Scope, tool: AnyTool, arguments: Arguments, ruling: Ruling, now: float
) -> ApprovalRequest:
    """Make a request and word its card. If the wording fails, the card still has the arguments."""
    rules, thread = tool.approval, scope.thread
    request = _request(thread, scope.agent_names, tool, ruling, now)
    request.tool_description = tool.spec.description[:_TOOL_DESCRIPTION_CHARS] or None
    request.description, request.parameters = f"Run {tool.name}", tool.spec.parameters
    request.answer_schema = tool.answer_schema if isinstance(tool, Question) else None
    try:
        if isinstance(rules.description, str):
            request.description = _card_text(rules.description.format_map(arguments.values))
            if tool.sensitive:
                request.discreet_description = _card_text(
                    sensitive.hide_in_description(
                        rules.description, arguments.values, tool.sensitive
                    )
                )
        elif rules.description:
            request.description = _card_text(await invoke(rules.description, arguments.values))
        if rules.preview:
            preview = await invoke(rules.preview, await _proposal(scope, tool, arguments))
            request.preview = _card_preview(preview)
    except Exception as error:
        _log(thread, tool, f"The description or preview of {tool.name}", error)
    return request


def _log(thread: Thread, tool: AnyTool, what: str, error: Exception) -> None:
    telemetry.log_exception(thread, what, error, is_sensitive=bool(tool.sensitive))


def _card_text(value: object) -> str:
    return shorten(as_text(value), _PREVIEW_CHARS)


def _card_preview(preview: object) -> str | jsontext.Json | None:
    if preview is None or isinstance(preview, str):
        return preview and _card_text(preview)
    if not isinstance(preview, dict):
        raise TypeError("A preview is text, or a dict with before and after.")
    plain: jsontext.Json = jsontext.plain(preview, "The preview")
    return plain if len(text := jsontext.dumps(plain)) <= _PREVIEW_CHARS else _card_text(text)


async def _proposal(scope: Scope, tool: AnyTool, arguments: Arguments) -> Proposal:
    thread, deps = scope.thread, await scope.deps()
    state = jsontext.copy(thread.state.value)
    return Proposal(tool.name, dict(arguments.values), thread.owner, thread.id, state, deps)


def _denied(ruling: Ruling) -> str:
    return f"Not run: the call was denied. {ruling.reason}"
