"""Telling a prediction that a client sends back from a value that its user has written."""

from collections.abc import Iterator, Mapping

from agui_hitl.agui.history import Submission, final_question, holds_result
from agui_hitl.agui.messages import Assistant, ToolCall
from agui_hitl.core import jsontext, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Message, Turn, is_user
from agui_hitl.core.jsontext import Json
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import CONFIRM_TOOL


def predicted_keys(
    thread: Thread, submission: Submission, by_tool: Mapping[str, Mapping[str, str]]
) -> set[str]:
    """The keys under which the client's state may hold a prediction instead of a value.

    While the client shows a whole call without its result, that is each key that the call predicts.
    Otherwise the user may be writing again, so the value must also be what the model wrote.

    Args:
        by_tool: What each tool predicts, for a call that broke off and was never stored.
    """
    state = submission.state
    if thread.is_new or not (state and isinstance(state, dict)):
        return set()
    keys = {key for call in thread.open_calls for key in call.predicts}
    written: list[Json] = [
        predictions.of_call(call)
        for call in (thread.calls() if _goes_back(thread, submission) else _latest_calls(thread))
        if call.predicts and call.status != "done" and _lacks_result(submission, call)
    ]
    stored = {call.id: call for call in thread.calls() if call.predicts}
    for shown in _last_shown_calls(submission):
        call, arguments = stored.get(shown.id), shown.function.arguments
        predicts = call.predicts if call else by_tool.get(shown.function.name)
        if not predicts or (call and not _lacks_result(submission, call)):
            continue
        if call and jsontext.loads_object(arguments) is not None:
            keys.update(predicts)
        else:
            written.append(predictions.so_far(predicts, arguments))
    for values in written:
        shared = values.keys() & state.keys()
        keys.update(key for key in shared if predictions.is_start_of(state[key], values[key]))
    return keys


def _lacks_result(submission: Submission, call: Call) -> bool:
    return call.message_id not in submission.message_ids and not holds_result(submission, call)


def _goes_back(thread: Thread, submission: Submission) -> bool:
    """Whether the request may regenerate or edit a stored message, however long ago that was."""
    last = final_question(submission)
    asked = filter(is_user, thread.transcript)
    return last is not None and any(last.id == e.id or last.content == e.content for e in asked)


def _latest_calls(thread: Thread) -> Iterator[Call]:
    """The calls since the last user message, including those that were cut or stopped."""
    for part in reversed(thread.parts):
        if isinstance(part, Turn):
            yield from part.calls
        elif isinstance(part, Message) and part.role == "user" and not part.cut:
            return


def _last_shown_calls(submission: Submission) -> list[ToolCall]:
    for message in reversed(submission.messages):
        calls = message.tool_calls if type(message) is Assistant else None
        if calls and calls[0].function.name != CONFIRM_TOOL:
            return list(calls)
    return []
