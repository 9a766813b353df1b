"""`agui-hitl check`, which finds and repairs the faults of a saved history."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from agui_hitl.cli import options
from agui_hitl.cli.history.checking import Finding, diagnose, repaired_copy
from agui_hitl.cli.history.losses import losses, unread_fields
from agui_hitl.cli.history.reader import read_history
from agui_hitl.cli.history.saved import History
from agui_hitl.cli.terminal import FAILED, Unreadable, note, one_line, print_json
from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json

_NOT_ASCII = re.compile(r"[^\n -~]+")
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

    FILE holds AG-UI, OpenAI, Anthropic, Vercel AI SDK, Mastra or LangChain messages, a request or
    an export with such messages, or AG-UI events. - is standard input. The file itself is never
    changed.
    """
    if output is None and fix and file == "-":
        output = "-"
    if as_json and output == "-":
        raise click.UsageError("With --json, name a file for the repaired history: --output FILE.")
    history = read_history(file)
    findings = diagnose(history)
    writes = bool(output or (fix and findings))
    remarks, written, obstacle = [*history.remarks, *unread_fields(history)], None, None
    try:
        # The repair is always tried, so that only one that works is advised.
        messages, lost = _repair(history)
    except Unreadable as error:
        if not findings:
            raise
        messages, lost, obstacle = [], [], error
    if not as_json:
        _report(history, findings, err=output == "-")
    if writes:
        if obstacle:
            raise obstacle
        written = _write(history, messages, file, output)
        remarks += lost
        if history.translated_from:
            remarks.append("The repaired copy holds AG-UI messages.")
    for remark in remarks:
        note(one_line(remark))
    if as_json:
        problems = [finding._asdict() for finding in findings]
        report = {"messages": history.size, "problems": problems, "fixed": written}
        print_json(report | ({"remarks": remarks} if remarks else {}))
    elif written and output != "-":
        click.echo(f"\nWrote the repaired history to {one_line(written)}.")
    elif findings and not written:
        click.echo(f"\n{one_line(_advice(history, file, obstacle))}")
    if findings and not written:
        sys.exit(FAILED)


def _repair(history: History) -> tuple[list[Json], list[str]]:
    """Return the messages of a valid copy and what it leaves out, or raise Unreadable."""
    repaired = history.repaired()
    copy = repaired_copy(history, repaired)
    for finding in diagnose(replace(history, messages=copy, origins=None)):
        if finding.kind == "refused":
            raise Unreadable(f"{history.source}: a fault would remain. {finding.explanation}")
    return copy, list(losses(history, repaired, copy))


def _advice(history: History, file: str, obstacle: Unreadable | None) -> str:
    if obstacle:
        return f"It cannot be repaired automatically. {obstacle.message}"
    if file != "-" and (path := _copy_path(history, file)).exists():
        return f"{path} exists. Add --output FILE to write a repaired copy."
    return "Add --fix to write a repaired copy."


def _report(history: History, findings: list[Finding], err: bool) -> None:
    summary = _count(len(findings), "problem") if findings else "valid"
    size = _count(history.size, "message")
    click.echo(f"{one_line(history.source)}: {size}, {summary}.", err=err)
    for kind, (heading, colour) in _HEADINGS.items():
        if of_kind := [finding for finding in findings if finding.kind == kind]:
            click.secho(f"\n{heading}", fg=colour, bold=True, err=err)
        for finding in of_kind:
            place = f"{history.list_name}[{finding.position}]"
            click.echo(f"  {place}: {one_line(finding.explanation)}", err=err)


def _write(history: History, messages: list[Json], file: str, output: str | None) -> str:
    """Write the repaired history in the layout of the original, and return where it went."""
    if history.is_lines:
        text = "\n".join(_dumps(message, indent=0) for message in messages)
    else:
        envelope = history.envelope
        text = _dumps(messages if envelope is None else envelope | {"messages": messages}, indent=2)
    if output == "-":
        click.echo(text)
        return output
    path = Path(output) if output else _copy_path(history, file)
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


def _copy_path(history: History, file: str) -> Path:
    return Path(file).with_suffix(".fixed.jsonl" if history.is_lines else ".fixed.json")


def _dumps(value: Any, indent: int) -> str:
    """Write JSON with each number's own digits, in ASCII, so that a terminal obeys none of it."""
    text = msgspec.json.format(jsontext.dumps(value), indent=indent)
    return _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
