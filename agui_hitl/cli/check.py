"""`agui-hitl check`, which finds and repairs the faults of a saved history."""

import json
import sys
from pathlib import Path

import click

from agui_hitl.cli import options
from agui_hitl.cli.exits import FAILED, Unreadable
from agui_hitl.cli.history.checking import Finding, diagnose, repaired_copy
from agui_hitl.cli.history.reader import History, read_history
from agui_hitl.cli.terminal import one_line, print_json

_HEADINGS = {
    "refused": ("A provider would answer 400:", "red"),
    "misleading": ("The model would be misled:", "yellow"),
}


@click.command()
@click.argument("file")
@click.option("--fix", is_flag=True, help="Write the repaired history to NAME.fixed.json.")
@click.option("--output", "-o", metavar="FILE", help="Write it here instead. -: standard output.")
@options.as_json
def check(file: str, fix: bool, output: str | None, as_json: bool) -> None:
    """Say why a provider would refuse a history, and repair it.

    FILE holds an export, a MESSAGES_SNAPSHOT, a RunAgentInput, a list of AG-UI or OpenAI messages,
    JSON Lines or a captured event stream. - is standard input. The file itself is never changed.
    """
    history = read_history(file)
    findings = diagnose(history.messages, history.client_tools)
    if not findings:
        # This fails on messages that cannot be read, such as another API's. They may be invalid.
        history.repaired()
    if output is None and fix and file == "-":
        output = "-"
    if as_json and output == "-":
        raise click.UsageError("With --json, name a file for the repaired history: --output FILE.")
    if not as_json:
        _report(history, findings, err=output == "-")
    written = _write(history, file, output) if output or (fix and findings) else None
    if as_json:
        problems = [finding._asdict() for finding in findings]
        print_json({"messages": len(history.messages), "problems": problems, "fixed": written})
    elif written and output != "-":
        click.echo(f"\nWrote the repaired history to {one_line(written)}.")
    elif findings and not written:
        click.echo("\nAdd --fix to write a repaired copy.")
    if findings and not written:
        sys.exit(FAILED)


def _report(history: History, findings: list[Finding], err: bool) -> None:
    summary = _count(len(findings), "problem") if findings else "valid"
    size = _count(len(history.messages), "message")
    click.echo(f"{one_line(history.source)}: {size}, {summary}.", err=err)
    for kind, (heading, colour) in _HEADINGS.items():
        if of_kind := [finding for finding in findings if finding.kind == kind]:
            click.secho(f"\n{heading}", fg=colour, bold=True, err=err)
        for finding in of_kind:
            click.echo(f"  messages[{finding.position}]: {one_line(finding.explanation)}", err=err)


def _write(history: History, file: str, output: str | None) -> str:
    """Write the repaired history in the layout of the original, and return where it went."""
    messages = repaired_copy(history)
    if history.is_lines:
        text = "\n".join(map(json.dumps, messages))
    else:
        envelope = history.envelope
        text = json.dumps(
            messages if envelope is None else envelope | {"messages": messages}, indent=2
        )
    if output == "-":
        click.echo(text)
        return output
    path = Path(
        output or Path(file).with_suffix(".fixed.jsonl" if history.is_lines else ".fixed.json")
    )
    try:
        if file != "-" and path.exists() and path.samefile(file):
            raise click.UsageError("--output names the original, which is never changed.")
        with path.open("w" if output else "x") as target:
            target.write(text + "\n")
    except FileExistsError:
        raise Unreadable(f"{path} exists. To replace it, add --output {path}.") from None
    except OSError as error:
        raise Unreadable(f"Cannot write {path}: {error.strerror}.") from None
    return str(path)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
