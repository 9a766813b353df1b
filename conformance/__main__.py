"""python -m conformance"""

import asyncio
import shlex
import signal
import sys
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import TextIO

import click

from conformance import report
from conformance.catalog import Scenario
from conformance.environments import TARGETS, launch
from conformance.runner import Result, Verdict, stage
from conformance.scenarios import SCENARIOS
from conformance.tab import Dialect
from conformance.workers import Launch, StartError

OUTPUT = click.File("w", encoding="utf-8", lazy=False)


class CannotRun(click.ClickException):
    exit_code = 2


@click.command()
@click.option("--target", type=click.Choice(list(TARGETS)), help="A target that ships here.")
@click.option("--start", metavar="COMMAND", help="Starts one worker on {port} or $PORT.")
@click.option("--url", help="An endpoint that is already running.")
@click.option("--path", default="/", help="The endpoint's path, with --start.")
@click.option("--backend-port", type=click.IntRange(0, 65535), default=0, help="Needed with --url.")
@click.option("--dialect", type=click.Choice([d.value for d in Dialect]), help="Only this one.")
@click.option("--only", multiple=True, metavar="GLOB", help="Only these scenarios or groups.")
@click.option("--timeout", default=90.0, show_default=True, help="Seconds for one scenario.")
@click.option("--json", "json_file", type=OUTPUT, help="Also write the results as JSON.")
@click.option("--junit", "junit_file", type=OUTPUT, help="Also write them as JUnit XML.")
@click.option("--logs", type=Path, metavar="DIR", help="Keep the workers' output here.")
@click.option("--list", "list_only", is_flag=True, help="Print the rules and stop.")
def main(
    target: str | None,
    start: str | None,
    url: str | None,
    path: str,
    backend_port: int,
    dialect: str | None,
    only: tuple[str, ...],
    timeout: float,
    json_file: TextIO | None,
    junit_file: TextIO | None,
    logs: Path | None,
    list_only: bool,
) -> None:
    """Check how an AG-UI endpoint handles approvals.

    Exits with 0 if nothing failed, 1 if a scenario failed, and 2 if nothing could be judged.
    """
    dialects = [Dialect(dialect)] if dialect else list(Dialect)
    scenarios = _select(only or ("*",))
    if list_only:
        for scenario in scenarios:
            click.echo(f"{scenario.group}/{scenario.name} ({scenario.source}): {scenario.rule}")
        return
    if url and not backend_port:
        raise click.UsageError("--url needs --backend-port: the port that the target calls.")
    if url and logs:
        raise click.UsageError("--logs needs a target that the suite starts, not --url.")
    path = "/" + path.removeprefix("/")
    total, done = sum(d in s.dialects for s in scenarios for d in dialects), count(1)

    def show_progress(result: Result) -> None:
        line = f"{next(done)}/{total} {result.scenario.name} [{result.dialect}]: {result.verdict}"
        click.echo(line, err=True)

    async def run(subject: Launch | str) -> list[Result]:
        click.echo("Waiting for the target to answer a plain run.", err=True)
        async with stage(
            subject, path=path, backend_port=backend_port, timeout=timeout, logs=logs
        ) as ready:
            await ready.check_setup(dialects)
            return await ready.run(scenarios, dialects, show_progress)

    # Unwind as after Ctrl-C, so that no worker is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = asyncio.run(run(_subject(target, start, url)))
    except (StartError, OSError) as error:
        raise CannotRun(report.printable_lines(str(error))) from None
    click.echo(report.table(results))
    if json_file:
        json_file.write(report.as_json(results))
    if junit_file:
        junit_file.write(report.as_junit(results))
    verdicts = {result.verdict for result in results}
    if verdicts <= {Verdict.NOT_APPLICABLE}:
        raise CannotRun("None of these scenarios applies to this target.")
    sys.exit(1 if Verdict.FAIL in verdicts else 0)


def _select(globs: tuple[str, ...]) -> list[Scenario]:
    def matches(scenario: Scenario, glob: str) -> bool:
        return fnmatchcase(scenario.name, glob) or fnmatchcase(scenario.group, glob)

    for glob in globs:
        if not any(matches(scenario, glob) for scenario in SCENARIOS):
            raise click.UsageError(f"No scenario or group matches {glob}. Try --list.")
    return [scenario for scenario in SCENARIOS if any(matches(scenario, g) for g in globs)]


def _subject(target: str | None, start: str | None, url: str | None) -> Launch | str:
    match target, start, url:
        case str(name), None, None:
            return launch(name)
        case None, str(command), None if command.strip():
            try:
                return Launch(shlex.split(command))
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint="--start") from None
        case None, None, str(address):
            return address
    raise click.UsageError("Give exactly one of --target, --start and --url.")


if __name__ == "__main__":
    main(prog_name="python -m conformance")
