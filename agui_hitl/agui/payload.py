"""The payload of an answer, which is the same in both dialects. Only a clear yes is a yes."""

from typing import Any

from agui_hitl.agui.references import placed_at
from agui_hitl.approvals import plans
from agui_hitl.approvals.deciding import SWITCHED_OFF, Answer
from agui_hitl.approvals.schemas import ApprovalRecord
from agui_hitl.core import jsontext
from agui_hitl.core.errors import InvalidInput

_VERDICT_KEYS = ("approved", "accepted")
# Missing an edit would run the arguments that the person meant to replace.
_EDIT_KEYS = ("editedArgs", "edited_args", "function_arguments")
_ANSWER_KEYS = {*_VERDICT_KEYS, *_EDIT_KEYS, "steps", "reason", "context", "remember", "answer"}
_VOID_STATUSES = ("cancelled", "error", "stopped")
_RUNTIME_REASONS = ("missing_terminal_event", "stop_requested")
_YES_WORDS = ("yes", "approve", "approved", "accept", "accepted")
_UNCLEAR = 'The answer was not a clear yes, such as {"approved": true}.'


def read_text(approval_id: str, text: str, round: int | None = None) -> Answer:
    """Read the answer in a tool message, which is JSON or whatever text the app chose."""
    try:
        payload = jsontext.loads(text, "The answer", exact=True)
    except InvalidInput:
        payload = text
    return read(approval_id, payload if isinstance(payload, dict | bool | str) else text, round)


def read(approval_id: str, payload: Any, round: int | None = None) -> Answer:
    if isinstance(payload, bool):
        payload = {"approved": payload}
    if not isinstance(payload, dict):
        text = _text(payload) or None
        if text and text.strip().lower() in _YES_WORDS:
            return Answer(approval_id, "yes", text=text, round=round)
        return Answer(approval_id, "no", reason=_UNCLEAR, text=text, round=round)
    verdicts = [payload[key] for key in _VERDICT_KEYS if key in payload]
    yes = bool(verdicts) and all(verdict is True for verdict in verdicts)
    reason = _text(payload.get("reason"))
    steps = payload.get("steps") if yes else None
    if _switched_off(steps):
        yes, reason = False, reason or SWITCHED_OFF
    elif not yes and not any(verdict is False for verdict in verdicts):
        reason = reason or _UNCLEAR
    return Answer(
        approval_id,
        "yes" if yes else "no",
        edited_args=next((payload[k] for k in _EDIT_KEYS if payload.get(k) is not None), None),
        reason=reason,
        context=jsontext.copy(payload.get("context")),
        remember=payload.get("remember") is True,
        text=_reply(payload) if yes or not verdicts else None,
        round=round,
        steps=steps,
        unknown={key: value for key, value in payload.items() if key not in _ANSWER_KEYS},
        form={} if _is_only_a_verdict(payload) else payload,
    )


def poses_as_result(text: str, asked: bool = False) -> bool:
    """Whether a tool message is an answer, or a runtime's filler, rather than a result.

    A real tool may return a verdict with a reason, so that counts only if a person was `asked`.
    """
    if len(text) > 20_000 or not text.startswith("{"):
        return False
    payload = jsontext.loads_object(text) or {}
    if payload == {"status": "cancelled"} or payload.get("reason") == "missing_terminal_event":
        return True
    keys = _ANSWER_KEYS if asked else {*_VERDICT_KEYS, *_EDIT_KEYS, "steps"}
    return set(payload) <= keys and any(key in payload for key in _VERDICT_KEYS)


def schema(approval: ApprovalRecord) -> dict[str, Any]:
    """The JSON Schema of the answers that `read` takes for an approval."""
    if approval.kind == "question":
        choices = approval.args.get("choices")
        reply = {"type": "string", "enum": choices} if choices else {"type": "string"}
        if approval.answer_schema:
            reply = placed_at("#/properties/answer", approval.answer_schema)
        return {"type": "object", "properties": {"answer": reply}, "required": ["answer"]}
    properties: dict[str, Any] = {
        "approved": {"type": "boolean"},
        "reason": {"type": "string"},
        "context": {},
    }
    if "edit" in approval.decisions:
        properties["editedArgs"] = placed_at("#/properties/editedArgs", approval.parameters)
    if approval.can_remember:
        properties["remember"] = {"type": "boolean"}
    return {"type": "object", "properties": properties, "required": ["approved"]}


def _reply(payload: dict[str, Any]) -> str | None:
    """The reply to a question. Apps also send a structured one bare, with no `answer` around it."""
    # These are the ways in which apps and runtimes say that nobody answered.
    is_void = payload.get("cancelled") is True or payload.get("status") in _VOID_STATUSES
    if "answer" in payload or is_void or payload.keys() <= _ANSWER_KEYS:
        return _text(payload.get("answer"))
    return _text({key: value for key, value in payload.items() if key not in _VERDICT_KEYS})


def _is_only_a_verdict(payload: dict[str, Any]) -> bool:
    """Whether it is what a card's buttons or a runtime send, whichever fields a form has."""
    said = payload.keys() - {"reason"}
    if said == {"status"} or payload.get("reason") in _RUNTIME_REASONS:
        return payload.get("status") in _VOID_STATUSES
    return bool(said) and said <= {*_VERDICT_KEYS, "answer", "cancelled"}


def _switched_off(steps: Any) -> bool:
    """Whether a step is disabled, or all are gone, as they are in apps that drop such steps."""
    if steps is None:
        return False
    return not (isinstance(steps, list) and steps and all(map(plans.is_on, steps)))


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else jsontext.dumps(value)
