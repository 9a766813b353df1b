"""The gate, where the user's rules judge a call.

A call meets them when the model proposes it, when a person edits it, and just before it starts.
"""

import time
from dataclasses import dataclass

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.approvals import grants
from agui_hitl.approvals.deciding import Edit
from agui_hitl.approvals.repeats import EarlierCalls
from agui_hitl.approvals.request import ApprovalRequest
from agui_hitl.approvals.rules import request_for
from agui_hitl.callbacks import invoke
from agui_hitl.core import jsontext
from agui_hitl.core.calls import Call
from agui_hitl.core.errors import InvalidInput, ToolUnavailable
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import CONFIRM_TOOL, as_text, new_call_id, shorten
from agui_hitl.models.base import ModelCall
from agui_hitl.policy import Proposal, Verdict, allow, ask, deny
from agui_hitl.runner import toolbox
from agui_hitl.runner.toolbox import AnyTool, Offer
from agui_hitl.tools.parameters import Arguments

_PREVIEW_CHARS = 100_000
_NOW_GATED = "Not run: this call now needs approval. Make it again to ask for that."
_JUST_DECLINED = "This very call was just declined. Do not repeat it unless the user asks."


@dataclass(frozen=True, slots=True)
class Judgement:
    """What the rules said of a call to one of the agent's tools."""

    call_id: str
    tool: AnyTool
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Unrunnable:
    """A call that could not be judged, because this worker cannot run it."""

    call_id: str
    error: ToolUnavailable


async def judge_proposal(
    thread: Thread, agent: Agent, offer: Offer, earlier: EarlierCalls, raw: ModelCall
) -> tuple[Call, Judgement | None]:
    """Turn what the model wrote into a call that is ready, waits, or has already been refused."""
    name = as_text(raw.name)[:200] if raw.name and raw.name != CONFIRM_TOOL else "invalid_tool"
    args = None if raw.truncated else jsontext.loads_object(raw.arguments or "{}", exact=True)
    echo = jsontext.plain(raw.echo, "A call's echo") if raw.echo else {}
    call = Call(new_call_id(), name, jsontext.dumps(args or {}), "failed", echo=echo)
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
        else:
            return call, await _judge_valid_call(thread, agent, tool, earlier, call, arguments)
    return call, None


async def judge_edit(
    thread: Thread, agent: Agent, tool: AnyTool, arguments: Arguments, now: float
) -> Edit:
    """Judge a person's arguments as if the model had proposed them."""
    verdict = await _policy_verdict(thread, agent, tool, arguments)
    if verdict.action == "deny":
        request = request_for(tool.approval, verdict, agent.name, now)
    else:
        request = await _worded_request(thread, agent, tool, arguments, verdict, now)
    return Edit(arguments.json, tool.parameters.schema_hash, verdict, request)


async def judge_start(thread: Thread, agent: Agent | None, call: Call) -> Judgement | Unrunnable:
    """Judge a call that is about to start, by the rules and the state as they are now."""
    try:
        tool = await toolbox.find_tool(thread, agent, call)
        arguments = toolbox.restore_arguments(tool, call.arguments)
    except ToolUnavailable as error:
        return Unrunnable(call.id, error)
    assert agent is not None
    verdict = _policy_verdict if call.decision else _verdict
    return Judgement(call.id, tool, await verdict(thread, agent, tool, arguments))


def judge_start_at_once(agent: Agent | None, call: Call) -> Judgement | Unrunnable | None:
    """Do what `judge_start` does, which saves a commit, or return None if that takes waiting."""
    if call.toolset:
        return None
    try:
        tool = toolbox.own_tool(agent, call)
    except ToolUnavailable as error:
        return Unrunnable(call.id, error)
    if (agent and agent.policies) or (callable(tool.approval.when) and not call.decision):
        return None
    return Judgement(call.id, tool, ask() if tool.approval.when else allow())


def why_not_start(thread: Thread, call: Call, judged: Judgement, now: float) -> str | None:
    """Give the result for a call that must not start, or None if it may."""
    verdict, decision = judged.verdict, call.decision
    if verdict.action == "deny":
        return _denied(verdict)
    if decision is None:
        return _NOW_GATED if verdict.action == "ask" else None
    if decision.grant_id:
        request = request_for(judged.tool.approval, verdict, thread.head.agent, now)
        return None if grants.covering(thread, call, request) else _NOW_GATED
    return None


def audit_verdict(thread: Thread, call: Call, verdict: Verdict) -> None:
    thread.audit("verdict", call, action=verdict.action, reason=verdict.reason)


async def _judge_valid_call(
    thread: Thread,
    agent: Agent,
    tool: AnyTool,
    earlier: EarlierCalls,
    call: Call,
    arguments: Arguments,
) -> Judgement:
    call.kind, call.arguments = tool.kind, arguments.json
    call.schema_hash = tool.parameters.schema_hash
    if earlier.was_just_declined(call):
        verdict = deny(_JUST_DECLINED)
    else:
        verdict = await _verdict(thread, agent, tool, arguments)
    if verdict.action == "deny":
        call.status, call.result = "rejected", _denied(verdict)
    elif verdict.action == "allow":
        call.status = "ready"
    else:
        request = await _worded_request(thread, agent, tool, arguments, verdict, time.time())
        if warning := earlier.warning(call):
            request.needs_person = request.can_remember
            request.why = f"{warning} {request.why}" if request.why else warning
        call.status, call.approval = "waiting", request
    return Judgement(call.id, tool, verdict)


async def _verdict(thread: Thread, agent: Agent, tool: AnyTool, arguments: Arguments) -> Verdict:
    verdict = await _policy_verdict(thread, agent, tool, arguments)
    if verdict.action == "allow" and await _tool_asks(thread, tool, arguments):
        return ask()
    return verdict


async def _policy_verdict(
    thread: Thread, agent: Agent, tool: AnyTool, arguments: Arguments
) -> Verdict:
    strictest = allow()
    for policy in agent.policies:
        try:
            verdict = await invoke(policy, _proposal(thread, tool, arguments))
            if not isinstance(verdict, Verdict):
                raise TypeError("A policy must return allow(), ask() or deny().")
        except Exception as error:
            telemetry.log_exception(thread, "A policy", error)
            return deny("The policy failed.")
        if verdict.action == "deny":
            return verdict
        if strictest.action == "allow":
            strictest = verdict
    return strictest


async def _tool_asks(thread: Thread, tool: AnyTool, arguments: Arguments) -> bool:
    when = tool.approval.when
    if isinstance(when, bool):
        return when
    try:
        asks = await invoke(when, dict(arguments.values), thread.owner)
        # A predicate that forgot to return has not said no.
        return asks is None or bool(asks)
    except Exception as error:
        telemetry.log_exception(thread, f"The approval predicate of {tool.name}", error)
        return True


async def _worded_request(
    thread: Thread, agent: Agent, tool: AnyTool, arguments: Arguments, verdict: Verdict, now: float
) -> ApprovalRequest:
    """Make a request and word its card. If the wording fails, the card still has the arguments."""
    rules = tool.approval
    request = request_for(rules, verdict, agent.name, now)
    request.description, request.parameters = f"Run {tool.name}", tool.spec.parameters
    try:
        if isinstance(rules.description, str):
            request.description = _card_text(rules.description.format_map(arguments.values))
        elif rules.description:
            request.description = _card_text(await invoke(rules.description, arguments.values))
        if rules.preview:
            preview = await invoke(rules.preview, _proposal(thread, tool, arguments))
            request.preview = _card_preview(preview)
    except Exception as error:
        telemetry.log_exception(thread, f"The description or preview of {tool.name}", error)
    return request


def _card_text(value: object) -> str:
    return shorten(as_text(value), _PREVIEW_CHARS)


def _card_preview(preview: object) -> str | jsontext.Json | None:
    if preview is None or isinstance(preview, str):
        return preview and _card_text(preview)
    if not isinstance(preview, dict):
        raise TypeError("A preview is text, or a dict with before and after.")
    plain: jsontext.Json = jsontext.plain(preview, "The preview")
    return plain if len(text := jsontext.dumps(plain)) <= _PREVIEW_CHARS else _card_text(text)


def _proposal(thread: Thread, tool: AnyTool, arguments: Arguments) -> Proposal:
    state = jsontext.copy(thread.state.value)
    return Proposal(tool.name, dict(arguments.values), thread.owner, thread.id, state)


def _denied(verdict: Verdict) -> str:
    return f"Not run: the call was denied. {verdict.reason}"
