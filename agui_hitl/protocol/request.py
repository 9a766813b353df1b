"""Reading a RunAgentInput."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from ag_ui import core as ag_ui
from pydantic import FailFast, TypeAdapter, ValidationError

from agui_hitl.core.calls import text_of
from agui_hitl.core.errors import InvalidInput
from agui_hitl.core.history import ClientResult, Submission
from agui_hitl.core.limits import Limits
from agui_hitl.core.thread import Options, Setup
from agui_hitl.core.values import CONFIRM_TOOL, ToolSpec, explain
from agui_hitl.protocol import confirm, interrupts, repair
from agui_hitl.tools.tool import TOOL_NAME

Dialect = Literal["confirm_changes", "interrupt"]
Pause = Literal["auto", "confirm_changes", "interrupt"]

_SUGGEST_TOOL = "copilotkitSuggest"
_LIST_ITEMS = 1_000
_MESSAGES = TypeAdapter(Annotated[list[ag_ui.Message], FailFast()])


@dataclass(slots=True)
class RunRequest:
    submission: Submission
    dialect: Dialect
    call_ids: set[str]
    """The tool calls that the client holds."""
    declares_version: bool
    """Clients that do not, throw on the outcomes that 1.0 added."""
    from_copilotkit: bool

    @property
    def is_suggestion(self) -> bool:
        return self.submission.setup.tool_choice == _SUGGEST_TOOL


def read_request(body: Any, pause: Pause, limits: Limits) -> RunRequest:
    """Check a parsed body, or raise InvalidInput that names the field."""
    if not isinstance(body, dict):
        raise InvalidInput("The body must be a JSON object: a RunAgentInput.")
    for field in ("tools", "context", "resume"):
        _check_length(field, body.get(field), _LIST_ITEMS)
    try:
        run = ag_ui.RunAgentInput.model_validate(body | {"messages": []})
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None
    run.messages = read_messages(body.get("messages"), limits)
    if run.protocol_version and run.protocol_version.partition(".")[0] != "1":
        message = f"protocolVersion: this server speaks 1.x, not {run.protocol_version[:20]!r}."
        raise InvalidInput(message, code="unsupported_version")
    check_id("threadId", run.thread_id, limits)
    check_id("runId", run.run_id, limits)
    props = run.forwarded_props if isinstance(run.forwarded_props, dict) else {}
    dialect = _dialect(run, pause)
    return RunRequest(
        submission=_submission(run, _setup(run, props), dialect),
        dialect=dialect,
        call_ids={
            call.id for m in run.messages if m.role == "assistant" for call in m.tool_calls or ()
        },
        declares_version=bool(run.protocol_version),
        from_copilotkit="__copilotkitRequestId" in props,
    )


def read_messages(messages: Any, limits: Limits) -> list[ag_ui.Message]:
    _prepare_messages(messages, limits)
    try:
        parsed = _MESSAGES.validate_python(messages)
    except ValidationError as error:
        raise InvalidInput(explain(error, "messages")) from None
    _check_message_ids(parsed, limits)
    return parsed


def check_id(field: str, value: str, limits: Limits) -> None:
    if not 0 < len(value) <= limits.id_chars:
        raise InvalidInput(f"{field}: an id has 1 to {limits.id_chars} characters.")


def _dialect(run: ag_ui.RunAgentInput, pause: Pause) -> Dialect:
    if pause != "auto":
        return pause
    lists_confirm = any(tool.name == CONFIRM_TOOL for tool in run.tools or ())
    return "interrupt" if run.protocol_version and not lists_confirm else "confirm_changes"


def _submission(run: ag_ui.RunAgentInput, setup: Setup, dialect: Dialect) -> Submission:
    submission = Submission(
        thread_id=run.thread_id,
        run_id=run.run_id,
        entries=repair.transcript(run.messages, [tool.name for tool in setup.client_tools]),
        message_ids=[message.id for message in run.messages],
        setup=setup,
        state=run.state,
        resumes=bool(run.resume),
        keeps_pause=dialect == "interrupt",
    )
    for message in run.messages:
        if message.role == "tool":
            content = repair.content_of(message.content)
            if answer := confirm.read(message, text_of(content)):
                submission.answers.append(answer)
            else:
                result = ClientResult(message.id, content, message.error)
                submission.results.setdefault(message.tool_call_id, result)
    submission.answers += map(interrupts.read, run.resume or ())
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
        if not TOOL_NAME.fullmatch(tool.name):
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


def _check_message_ids(messages: Sequence[ag_ui.Message], limits: Limits) -> None:
    for index, message in enumerate(messages):
        if not 0 < len(message.id) <= limits.id_chars:
            check_id(f"messages.{index}.id", message.id, limits)
        if message.role == "assistant":
            for call in message.tool_calls or ():
                check_id(f"messages.{index}.toolCalls.id", call.id or "none", limits)


def _prepare_messages(messages: Any, limits: Limits) -> None:
    """Count them, and rewrite in place the `binary` parts that 1.0 no longer reads."""
    if not isinstance(messages, list):
        return
    _check_length("messages", messages, limits.messages, "too_many_messages")
    for index, message in enumerate(messages):
        if not isinstance(message, dict):
            continue
        if calls := message.get("toolCalls") or message.get("tool_calls"):
            _check_length(f"messages.{index}.toolCalls", calls, _LIST_ITEMS)
        if isinstance(parts := message.get("content"), list):
            _check_length(f"messages.{index}.content", parts, _LIST_ITEMS)
            message["content"] = [_upgraded(part) for part in parts]


def _check_length(field: str, items: Any, limit: int, code: str = "too_many_items") -> None:
    if isinstance(items, list) and len(items) > limit:
        raise InvalidInput(f"{field}: {len(items)} is above the limit of {limit}.", code=code)


def _upgraded(part: Any) -> Any:
    if not isinstance(part, dict) or part.get("type") != "binary":
        return part
    mime_type = part.get("mimeType")
    family = str(mime_type).partition("/")[0]
    origins = (("data", "data"), ("url", "url"), ("id", "file"))
    key, kind = next((origin for origin in origins if part.get(origin[0])), origins[0])
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": {"type": kind, "value": part.get(key), "mimeType": mime_type},
        "metadata": {"filename": part["filename"]} if part.get("filename") else None,
    }
