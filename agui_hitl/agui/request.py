"""Reading a RunAgentInput."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from ag_ui import core as ag_ui
from pydantic import ValidationError

from agui_hitl.agui import dialects, instructions, repair
from agui_hitl.agui.history import Submission
from agui_hitl.agui.messages import (
    Assistant,
    ClientMessage,
    Result,
    User,
    check_id,
    check_length,
    read_messages,
)
from agui_hitl.core.collector import in_bulk
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.limits import LIST_ITEMS, Limits
from agui_hitl.core.parts import Options, Setup
from agui_hitl.core.values import CONFIRM_TOOL, NAME, ToolSpec, explain

Dialect = Literal["confirm_changes", "interrupt"]
Pause = Literal["auto", "confirm_changes", "interrupt"]
"""How a pause is shown: in one dialect, or with `auto` in the one that each request suggests."""

EXACT_FIELDS = ("resume",)
"""The fields of a request whose numbers must keep their digits, because they may hold an edit."""

_SUGGEST_TOOL = "copilotkitSuggest"


@dataclass(slots=True)
class RunRequest:
    """A run request: what it submits to the thread, and what it shows of its client."""

    submission: Submission
    dialect: Dialect
    call_ids: set[str]
    """The tool calls that the client holds."""
    declares_version: bool
    """Clients that declare no protocol version throw on the outcomes and results that 1.0 added."""
    from_copilotkit: bool

    @property
    def can_resend(self) -> bool:
        """Whether its client still has its cards after an HTTP error, and can answer them anew."""
        return self.submission.resumes and not self.from_copilotkit

    @property
    def is_suggestion(self) -> bool:
        return self.submission.setup.tool_choice == _SUGGEST_TOOL


@in_bulk
def read_request(body: Any, pause: Pause, limits: Limits) -> RunRequest:
    """Check a parsed body, or raise InvalidInput that names the field."""
    if not isinstance(body, dict):
        raise InvalidInput("The body must be a JSON object: a RunAgentInput.")
    for field in ("tools", "context", "resume"):
        check_length(field, body.get(field), LIST_ITEMS)
    try:
        run = ag_ui.RunAgentInput.model_validate(body | {"messages": []})
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    messages = read_messages(body.get("messages"), limits)
    if run.protocol_version and run.protocol_version.partition(".")[0] != "1":
        message = f"protocolVersion: this server speaks 1.x, not {run.protocol_version[:20]!r}."
        raise InvalidInput(message, code="unsupported_version")
    check_id("threadId", run.thread_id, limits)
    check_id("runId", run.run_id, limits)
    props = run.forwarded_props if isinstance(run.forwarded_props, dict) else {}
    dialect = _dialect(run, pause)
    return RunRequest(
        submission=_submission(run, messages, _setup(run, props), dialect),
        dialect=dialect,
        call_ids={call.id for m in messages if type(m) is Assistant for call in m.tool_calls or ()},
        declares_version=bool(run.protocol_version),
        from_copilotkit="__copilotkitRequestId" in props,
    )


def _dialect(run: ag_ui.RunAgentInput, pause: Pause) -> Dialect:
    if pause != "auto":
        return pause
    lists_confirm = any(tool.name == CONFIRM_TOOL for tool in run.tools or ())
    return "interrupt" if run.protocol_version and not lists_confirm else "confirm_changes"


def _submission(
    run: ag_ui.RunAgentInput, messages: list[ClientMessage], setup: Setup, dialect: Dialect
) -> Submission:
    client_tools = [tool.name for tool in setup.client_tools]
    entries, ids = repair.words(messages), [message.id for message in messages]
    submission = Submission(
        thread_id=run.thread_id,
        run_id=run.run_id,
        entries=entries,
        whole_history=lambda: repair.transcript(messages, client_tools, bool(run.resume)),
        message_ids=ids,
        messages=messages,
        has_loose_ids=len({"", *ids}) <= len(ids),
        ends_with_user=bool(messages) and type(messages[-1]) is User,
        instructions=instructions.among(entries),
        setup=setup,
        state=run.state,
        resumes=bool(run.resume),
        keeps_pause=dialect == "interrupt",
    )
    for message in messages:
        if type(message) is Result:
            if answer := dialects.read_confirm(message):
                submission.answers.append(answer)
            else:
                submission.results.setdefault(message.tool_call_id, message)
    submission.answers += map(dialects.read_interrupt, run.resume or ())
    return submission


def _setup(run: ag_ui.RunAgentInput, props: Mapping[str, Any]) -> Setup:
    try:
        options = msgspec.convert(props.get("runOptions"), Options | None)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"forwardedProps.runOptions: {error}") from None
    return Setup(
        client_tools=list(_client_tools(run.tools or ())),
        context=[(item.description, item.value) for item in run.context or ()],
        tool_choice=_forced_tool(props.get("toolChoice")),
        options=options,
    )


def _client_tools(tools: Iterable[ag_ui.Tool]) -> Iterable[ToolSpec]:
    for index, tool in enumerate(tools):
        # `*` is CopilotKit's catch-all, not something to call.
        if tool.name in (CONFIRM_TOOL, "*"):
            continue
        if not NAME.fullmatch(tool.name):
            raise InvalidInput(f"tools.{index}.name: use 1 to 64 letters, digits, _ and -.")
        parameters = tool.parameters or {"type": "object", "properties": {}}
        if not isinstance(parameters, dict):
            raise InvalidInput(f"tools.{index}.parameters: expected a JSON Schema object.")
        yield ToolSpec(tool.name, tool.description, parameters)


def _forced_tool(choice: Any) -> str | None:
    match choice:
        case {"function": {"name": str(name)}} | {"name": str(name)} | {"toolName": str(name)}:
            return name
    return None
