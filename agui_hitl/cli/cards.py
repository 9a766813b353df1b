"""Shows an approval or a question at the terminal, and asks for the answer."""

import difflib
import sys

import click

from agui_hitl.cli import signatures
from agui_hitl.cli.terminal import Failed, note, one_line, print_fields
from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json
from agui_hitl.types import ApprovalRecord


def summary(approval: ApprovalRecord) -> str:
    """Describe the call, or the question, in one line."""
    if approval.kind == "question":
        return one_line(approval.args.get("question", approval.description))
    return f"{one_line(approval.tool_name)} {one_line(approval.args)}"


def status_text(approval: ApprovalRecord) -> str:
    """Return the approval's status, followed by how far it has got or by the call's outcome."""
    if approval.status == "pending":
        marks = [approval.edited_by and "edited", approval.escalated and "escalated"]
        return ", ".join(each for each in ["pending", signatures.tally(approval), *marks] if each)
    outcome = approval.outcome.status if approval.outcome else approval.status
    return approval.status if outcome == approval.status else f"{approval.status}, {outcome}"


def print_card(approval: ApprovalRecord) -> None:
    """Print what a person needs to know in order to decide."""
    _print_heading(approval)
    rules = signatures.rule_fields(approval) if signatures.tally(approval) else {}
    print_fields(_request(approval) | _edit(approval) | rules | {"refused": approval.problem})


def print_record(approval: ApprovalRecord) -> None:
    """Print everything about an approval, including its decision and outcome."""
    _print_heading(approval)
    is_pending, outcome = approval.status == "pending", approval.outcome
    record = {
        **_edit(approval),
        "id": approval.id,
        "tenant": approval.tenant and one_line(approval.tenant),
        "thread": one_line(approval.thread_id),
        "status": status_text(approval),
        "requested": f"{one_line(approval.requested_at)} by {one_line(approval.requested_by)}",
        **signatures.rule_fields(approval),
        "you": "have signed, and may still reject or edit" if approval.has_voted else None,
        "problem": approval.problem if is_pending else None,
        "decisions": ", ".join(approval.decisions) if is_pending else None,
        "expires": approval.expires_at if is_pending else None,
        "decided": approval.decided_at
        and f"{one_line(approval.decided_at)} by {one_line(approval.decided_by or 'the service')}",
        "reason": approval.reason,
        "grant": "stands for the rest of the thread" if approval.remember else None,
        "result": outcome and outcome.result,
        "resolved by": outcome and outcome.resolved_by,
    }
    print_fields(_request(approval) | record)


def approve_command(approval: ApprovalRecord) -> list[str]:
    """The words of the command that approves the call with its present arguments."""
    revision = ["--revision", str(approval.revision)] if approval.revision else []
    return ["agui-hitl", "approvals", "approve", approval.id, *revision]


def ask(approval: ApprovalRecord) -> Json:
    """Show the card, and return the payload of the answer. The end of input raises EOFError."""
    discard_typeahead()
    print_card(approval)
    return _answer(approval) if approval.kind == "question" else _decision(approval)


def read_line(prompt: str) -> str:
    """Read one line. Piped input is printed too, so that the output reads as a dialogue."""
    line = input(prompt)
    if not sys.stdin.isatty():
        click.echo(one_line(line))
    return line.strip()


def discard_typeahead() -> None:
    """Drop what has been typed so far, so that an early `y` cannot answer the next card."""
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _decision(approval: ApprovalRecord) -> Json:
    may_approve = "approve" in approval.decisions
    offered = {
        "yes": may_approve,
        "no": "reject" in approval.decisions,
        "edit": "edit" in approval.decisions,
        "always": may_approve and approval.can_remember,
    }
    words = [word for word, is_offered in offered.items() if is_offered]
    menu = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
    while True:
        said = read_line(f"Approve? {menu}: ").lower()
        match next((word for word in words if said in (word, word[0])), None):
            case "yes":
                return {"approved": True}
            case "always":
                return {"approved": True, "remember": True}
            case "no":
                return {"approved": False, "reason": read_line("Reason (optional): ") or None}
            case "edit":
                typed = read_line("All the arguments, as JSON: ")
                edited = jsontext.loads_object(typed, exact=True)
                if edited is not None:
                    return {"approved": True, "editedArgs": edited}
                _try_again("That is not a JSON object.")
            case _:
                _try_again(f"Answer {' or '.join(words)}.")


def _answer(approval: ApprovalRecord) -> Json:
    while not (said := read_line("Answer: ")):
        _try_again("The answer is empty.")
    choices = _choices(approval)
    return {"answer": said if said in choices.values() else choices.get(said, said)}


def _try_again(problem: str) -> None:
    """Report a bad answer. At a terminal the caller asks again, and piped input fails."""
    # A script's next line was meant for another prompt, and might happen to be a yes.
    if not sys.stdin.isatty():
        raise Failed(problem)
    note(problem)


def _print_heading(approval: ApprovalRecord) -> None:
    text = summary(approval) if approval.kind == "question" else one_line(approval.description)
    click.secho(text, bold=True, fg="yellow" if approval.status == "pending" else None)


def _request(approval: ApprovalRecord) -> dict[str, object]:
    if approval.kind == "question":
        choices = {number: one_line(choice) for number, choice in _choices(approval).items()}
        asker = {"agent": _agent(approval)} if approval.parent_tool_call_id else {}
        return {**asker, **choices, "answer as JSON": approval.answer_schema}
    return {
        "tool": one_line(approval.tool_name),
        "about": approval.tool_description and one_line(approval.tool_description),
        "agent": _agent(approval),
        "arguments": approval.args,
        "why": approval.why,
        "note": approval.note and f"Unchecked, from the program that asks:\n{approval.note}",
        "preview": _preview(approval.preview),
    }


def _agent(approval: ApprovalRecord) -> str | None:
    role = " (a sub-agent)" if approval.parent_tool_call_id else ""
    return approval.agent and f"{one_line(approval.agent)}{role}"


def _edit(approval: ApprovalRecord) -> dict[str, object]:
    by = approval.edited_by
    edited = by and f"by {one_line(by)} (revision {approval.revision})"
    return {"proposed": approval.original_args, "edited": edited}


def _choices(approval: ApprovalRecord) -> dict[str, str]:
    return {str(n): choice for n, choice in enumerate(approval.args.get("choices") or (), 1)}


def _preview(preview: str | Json | None) -> object:
    """Turn a before-and-after preview into a diff. Any other preview stays as it is."""
    if not isinstance(preview, dict) or preview.keys() != {"before", "after"}:
        return preview
    before, after = (
        (side if isinstance(side, str) else one_line(side)).split("\n")
        for side in (preview["before"], preview["after"])
    )
    changes = list(difflib.unified_diff(before, after, lineterm=""))[3:]
    return "\n".join(changes) or "No change."
