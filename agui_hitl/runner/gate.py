"""Where a call of the model is validated, judged, and either let through or put to a person."""

import copy
from dataclasses import dataclass
from typing import Any

from agui_hitl import telemetry
from agui_hitl.agent import Agent
from agui_hitl.approvals import decisions
from agui_hitl.callbacks import invoke_callback
from agui_hitl.core import events, jsontext
from agui_hitl.core.calls import Ask, Call
from agui_hitl.core.entries import Turn
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import CONFIRM_TOOL, ToolSpec, new_call_id, new_id, shorten, well_formed
from agui_hitl.models.base import ModelCall
from agui_hitl.policy import Proposal, Verdict, allow, ask, deny
from agui_hitl.tools import Tool
from agui_hitl.tools.parameters import Arguments

_PREVIEW_CHARS = 100_000
_GATED = "Not run: this call now needs approval. Make it again to ask for that."


@dataclass(slots=True)
class Judged:
    call: Call
    verdict: Verdict | None = None


def offered_tools(thread: Thread, agent: Agent) -> dict[str, Tool[..., Any] | ToolSpec]:
    """What the model may call in this thread. A client's tool never shadows one of the agent's."""
    setup = thread.setup
    allowed = setup.options.tools if setup.options else None
    server = {name: t for name, t in agent.tools.items() if allowed is None or name in allowed}
    return server | {spec.name: spec for spec in setup.client_tools if spec.name not in agent.tools}


async def admit(thread: Thread, agent: Agent, raw: ModelCall, now: float) -> Judged:
    name = raw.name if raw.name and raw.name != CONFIRM_TOOL else "invalid_tool"
    args = None if raw.truncated else jsontext.loads_object(raw.arguments or "{}")
    call = Call(new_call_id(), name, jsontext.dumps(args or {}), "failed", echo=raw.echo)
    tool = offered_tools(thread, agent).get(name)
    if tool is None:
        call.result = f"Not run: there is no tool named {raw.name!r}."
    elif args is None:
        call.result = "Not run: the arguments were cut off or were not a JSON object. Try again."
    elif isinstance(tool, ToolSpec):
        call.kind, call.status = "client", "waiting"
    else:
        try:
            arguments = tool.parameters.validate(call.arguments)
        except InvalidInput as error:
            call.result = f"Not run: the arguments are invalid: {error}"
        else:
            return await _judge(thread, agent, tool, call, arguments, now)
    return Judged(call)


def add_turn(thread: Thread, turn: Turn, judged: list[Judged], now: float) -> None:
    # A copy, because a commit that meets a conflict is applied again, to a fresh thread.
    turn = copy.copy(turn)
    turn.calls = [_copy_of(each.call) for each in judged]
    thread.append(turn)
    for call in turn.calls:
        thread.emit(*events.call_events(call.id, call.name, call.arguments, turn.id))
    for call, each in zip(turn.calls, judged, strict=True):
        thread.record("proposal", call, thread.head.owner, args=call.args)
        if each.verdict:
            record_verdict(thread, call, each.verdict)
        rememberable = call.ask and call.ask.rememberable
        if rememberable and (granted := decisions.by_standing_grant(thread, call, now)):
            decisions.approve(thread, call, granted, call.arguments)
        elif call.ask:
            thread.record("approval_required", call, thread.head.owner)
        elif not call.is_open:
            thread.announce_result(call)


def record_verdict(thread: Thread, call: Call, verdict: Verdict) -> None:
    thread.record("verdict", call, action=verdict.action, reason=verdict.reason)


def tool_for(agent: Agent | None, call: Call) -> Tool[..., Any] | None:
    """The tool that a stored call was made to, unless a deploy has removed or changed it."""
    tool = agent.tools.get(call.name) if agent else None
    return tool if tool and tool.parameters.signature == call.signature else None


def proposal_of(thread: Thread, tool: Tool[..., Any], arguments: Arguments) -> Proposal:
    state = copy.deepcopy(thread.state.value)
    return Proposal(tool.name, arguments.values, thread.owner, thread.id, state)


async def policy_verdict(thread: Thread, agent: Agent, proposal: Proposal) -> Verdict:
    strictest = allow()
    for policy in agent.policies:
        try:
            verdict = await invoke_callback(policy, proposal)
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


async def describe(thread: Thread, tool: Tool[..., Any], proposal: Proposal, onto: Ask) -> None:
    """Word a card. Without a description or preview, it still shows the arguments."""
    rules = tool.approval
    onto.description, onto.preview = f"Run {tool.name}", None
    try:
        if isinstance(rules.description, str):
            onto.description = rules.description.format_map(proposal.args)
        elif rules.description:
            text = await invoke_callback(rules.description, proposal.args)
            onto.description = well_formed(str(text))
        if rules.preview:
            preview = await invoke_callback(rules.preview, proposal)
            if not isinstance(preview, str | dict | None):
                raise TypeError("A preview is text, or a dict with before and after.")
            onto.preview = jsontext.plain(preview, "The preview")
            if len(text := jsontext.dumps(onto.preview)) > _PREVIEW_CHARS:
                onto.preview = shorten(
                    preview if isinstance(preview, str) else text, _PREVIEW_CHARS
                )
    except Exception as error:
        telemetry.log_exception(thread, f"The description or preview of {tool.name}", error)


async def review(thread: Thread, agent: Agent | None) -> None:
    """Judge again the calls that have sat through a pause: the rules may have changed since."""
    for call in thread.open_calls:
        tool = tool_for(agent, call)
        if call.status != "ready" or agent is None or tool is None:
            continue
        if call.ask and not agent.policies:
            continue
        try:
            proposal = proposal_of(thread, tool, tool.parameters.validate(call.arguments))
        except InvalidInput:
            continue  # Running it fails in the same way, and says why.
        if call.ask:
            verdict = await policy_verdict(thread, agent, proposal)
        else:
            verdict = await _verdict(thread, agent, tool, proposal)
        # An approved call has had its yes, so only a denial stops it.
        if verdict.action == "deny" or (verdict.action == "ask" and not call.ask):
            record_verdict(thread, call, verdict)
            result = _denied(verdict) if verdict.action == "deny" else _GATED
            thread.settle(call, "cancelled", result)


async def _judge(
    thread: Thread, agent: Agent, tool: Tool[..., Any], call: Call, arguments: Arguments, now: float
) -> Judged:
    call.kind, call.arguments, call.signature = tool.kind, arguments.json, tool.parameters.signature
    proposal = proposal_of(thread, tool, arguments)
    if decisions.just_declined(thread, call):
        verdict = deny("This very call was just declined. Do not repeat it unless the user asks.")
    else:
        verdict = await _verdict(thread, agent, tool, proposal)
    if verdict.action == "deny":
        call.status, call.result = "rejected", _denied(verdict)
    elif verdict.action == "allow":
        call.status = "ready"
    else:
        call.status, call.ask = "waiting", _new_ask(tool, verdict, now)
        await describe(thread, tool, proposal, call.ask)
    return Judged(call, verdict)


def _new_ask(tool: Tool[..., Any], verdict: Verdict, now: float) -> Ask:
    rules = tool.approval
    return Ask(
        id=new_id(),
        description="",
        at=now,
        expires_at=now + rules.timeout if rules.timeout else None,
        why=verdict.reason,
        parameters=tool.spec.parameters,
        choices=tuple(rules.decisions),
        roles=tuple(rules.roles),
        users=tuple(rules.users),
        self_approval=rules.self_approval,
        rememberable=rules.remember,
    )


def _denied(verdict: Verdict) -> str:
    return f"Not run: the call was denied. {verdict.reason}"


async def _verdict(
    thread: Thread, agent: Agent, tool: Tool[..., Any], proposal: Proposal
) -> Verdict:
    verdict = await policy_verdict(thread, agent, proposal)
    if verdict.action == "allow" and await _tool_asks(thread, tool, proposal):
        return ask()
    return verdict


async def _tool_asks(thread: Thread, tool: Tool[..., Any], proposal: Proposal) -> bool:
    when = tool.approval.when
    if isinstance(when, bool):
        return when
    try:
        asks = await invoke_callback(when, proposal.args, proposal.caller)
        # A predicate that forgot to return has not said no.
        return asks is None or bool(asks)
    except Exception as error:
        telemetry.log_exception(thread, f"The approval predicate of {tool.name}", error)
        return True


def _copy_of(call: Call) -> Call:
    call = copy.copy(call)
    call.ask = copy.copy(call.ask)
    return call
