"""Telling a prediction that a client sends back from a value that its user has written."""

from collections.abc import Iterator, Mapping

from agui_hitl.agui.history import Submission, final_question, holds_result
from agui_hitl.agui.messages import Assistant, ToolCall
from agui_hitl.core import jsontext, predictions
from agui_hitl.core.calls import Call
from agui_hitl.core.entries import Entry, Turn, is_user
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
        submission: The request, with the thread's ids.
        by_tool: What each tool predicts, for a call that broke off and was never stored.
    """
    state = submission.state
    if thread.is_new or not (state and isinstance(state, dict)):
        return set()
    stored = {call.id: call for call in thread.calls() if call.predicts}
    keys = {key for call in thread.open_among(thread.foreground) for key in call.predicts}
    if stored:
        keys.update(_from_unshown_calls(thread, submission))
    for shown in _last_shown_calls(submission):
        call, arguments = stored.get(shown.id), shown.function.arguments
        predicts = call.predicts if call else by_tool.get(shown.function.name)
        if not predicts or (call and not _lacks_result(submission, call)):
            continue
        if call and jsontext.loads_object(arguments) is not None:
            keys.update(predicts)
        else:
            keys.update(_begun(state, predictions.so_far(predicts, arguments)))
    return keys


def _from_unshown_calls(thread: Thread, submission: Submission) -> Iterator[str]:
    """A client may have dropped a call from its history, and kept what that call predicted."""
    asked, held = list(filter(is_user, thread.transcript)), set(submission.message_ids)
    latest = asked[-1] if asked else None
    since = next((message for message in reversed(asked) if message.id in held), latest)
    question, state = final_question(submission), submission.state
    goes_back = question and any(question.id == message.id for message in asked)
    # A client that goes on from the latest exchange, without half a call, has seen how it ended.
    goes_on = latest and latest.id in held and not goes_back
    for call in _calls_after(thread, since):
        if call.predicts and call.status != "done" and _lacks_result(submission, call):
            written = predictions.of_call(call)
            for key in _begun(state, written):
                if not goes_on or jsontext.same(state[key], written[key]):
                    yield key


def _begun(state: Json, written: Json) -> list[str]:
    shared = written.keys() & state.keys()
    return [key for key in shared if predictions.is_start_of(state[key], written[key])]


def _lacks_result(submission: Submission, call: Call) -> bool:
    return call.message_id not in submission.message_ids and not holds_result(submission, call)


def _calls_after(thread: Thread, message: Entry | None) -> Iterator[Call]:
    """The calls since a message, including those that were cut or stopped."""
    for part in reversed(thread.parts):
        if part is message:
            return
        if isinstance(part, Turn):
            yield from part.calls


def _last_shown_calls(submission: Submission) -> list[ToolCall]:
    for message in reversed(submission.messages):
        calls = message.tool_calls if type(message) is Assistant else None
        if calls and calls[0].function.name != CONFIRM_TOOL:
            return list(calls)
    return []
