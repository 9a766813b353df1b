"""What an MCP client, and its model, are told of a call."""

import mcp_types as types

from agui_hitl.core.calls import Call
from agui_hitl.core.errors import Error, Unavailable
from agui_hitl.core.values import timestamp
from agui_hitl.mcp.content import to_mcp
from agui_hitl.operations import calls
from agui_hitl.operations.links import inbox_link
from agui_hitl.operations.unkeyed import Joined

META = "agui-hitl/call"
"""The key in a result's `_meta` under which a program finds the call's status."""
NOTE = "agui-hitl/note"
"""The key in a structured result that repeats our remarks: some clients drop the text beside it."""

_CALL_AGAIN = "Make the same call again, with the same arguments, to get its result."
_CUT_OFF = (
    "This call has started, and the server can no longer wait for it. It may still take effect. "
    "Check before repeating it."
)


def of(call: Call, joined: Joined, repeat_name: str, public_url: str) -> types.CallToolResult:
    facts: dict[str, str] = {"status": calls.keyed_status(call)}
    if call.approval:
        facts |= {"approvalId": call.approval.id, "link": inbox_link(public_url, call.approval.id)}
    if call.is_open:
        # Not an error: some clients end their run at the second error in a row.
        said = _open(call, facts.get("link")) if joined.can_rejoin else _CUT_OFF
        return _result([_text(said)], facts, is_error=not joined.can_rejoin)
    remarks = list(filter(None, [call.note, _old(call, repeat_name) if joined.is_old else None]))
    blocks = [*to_mcp(call.result), *map(_text, remarks)]
    result = _result(blocks, facts, is_error=call.status != "done")
    # Before the revision of 2026, structured content has to be an object.
    if isinstance(call.structured, dict):
        result.structured_content = call.structured | ({NOTE: " ".join(remarks)} if remarks else {})
    return result


def refusal(error: Error) -> types.CallToolResult:
    """A call that the store may have taken all the same is not said to be refused."""
    opening = "The server cannot answer now." if isinstance(error, Unavailable) else "Not run."
    return _result([_text(f"{opening} {error}")], {"code": error.code}, is_error=True)


def _open(call: Call, link: str | None) -> str:
    if call.status != "waiting":
        return f"This call is approved, and its result is still pending. {_CALL_AGAIN}"
    return (
        f"This call is pending: it waits for a person's approval, and has not run. Tell the user "
        f"that it can be decided at {link} . It runs once it is approved, even if you do not ask "
        f"again, so do not try to do the same in another way. {_CALL_AGAIN}"
    )


def _old(call: Call, repeat_name: str) -> str | None:
    if call.approval is None or call.decision is None:
        return None
    return (
        f"This is the outcome of the call with these arguments that was decided at "
        f"{timestamp(call.decision.at)}. Nothing new was run. Only if you mean to make it once "
        f'more, add the argument "{repeat_name}": "{call.approval.id}", which makes a new call.'
    )


def _text(text: str) -> types.ContentBlock:
    return types.TextContent(text=text)


def _result(
    blocks: list[types.ContentBlock], facts: dict[str, str], is_error: bool
) -> types.CallToolResult:
    return types.CallToolResult(content=blocks, is_error=is_error, _meta={META: facts})
