"""The command: `agui-conformance` when installed, `python -m conformance` in a checkout."""

import asyncio
import math
import shlex
import signal
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import click

from . import known, outputs, report
from .catalog import Scenario
from .environments import TARGETS, launch
from .outputs import OUTPUT
from .runner import Result, Verdict, stage
from .scenarios import SCENARIOS
from .tab import Dialect
from .workers import START_SECONDS, Launch, StartError


class Seconds(click.FloatRange):
    """Click's own range lets `nan` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


SECONDS = Seconds(0, min_open=True)


class CannotRun(click.ClickException):
    exit_code = 2


def _read_known(file: TextIO | None) -> known.Known:
    try:
        return known.read(file.read() if file else "")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="'--known-failures'") from None


@click.command()
@click.option("--target", type=click.Choice(list(TARGETS)), help="A target that ships here.")
@click.option("--start", metavar="COMMAND", help="Starts one worker on {port} or $PORT.")
@click.option("--url", help="An endpoint that is already running.")
@click.option("--path", default="/", help="The endpoint's path, with --start.")
@click.option("--backend-port", type=click.IntRange(0, 65535), default=0, help="Needed with --url.")
@click.option("--dialect", type=click.Choice([d.value for d in Dialect]), help="Only this one.")
@click.option("--only", multiple=True, metavar="GLOB", help="Only these scenarios or groups.")
@click.option("--timeout", type=SECONDS, default=90.0, show_default=True, help="For one scenario.")
@click.option(
    "--start-timeout",
    type=SECONDS,
    default=START_SECONDS,
    show_default=True,
    help="For a worker to listen.",
)
@click.option("--json", "json_file", type=OUTPUT, help="Also write the results as JSON.")
@click.option("--junit", "junit_file", type=OUTPUT, help="Also write them as JUnit XML.")
@click.option(
    "--known-failures",
    "known_file",
    type=click.File(encoding="utf-8-sig"),
    help="Lists scenarios whose failure does not fail the run.",
)
@click.option(
    "--write-known-failures", type=OUTPUT, help="Write this run's failures as such a list."
)
@click.option(
    "--logs",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the workers' output here.",
)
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
    start_timeout: float,
    json_file: str | None,
    junit_file: str | None,
    known_file: TextIO | None,
    write_known_failures: str | None,
    logs: Path | None,
    list_only: bool,
) -> None:
    """Check how an AG-UI endpoint handles approvals.

    Exits with 1 if a scenario failed that is not a known failure, and otherwise with 0.
    Exits with 2 instead if nothing could be judged, or a report could not be written.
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
    files = json_file, junit_file, write_known_failures
    outputs.check(files)
    known_failures = _read_known(known_file)
    earlier = outputs.text_to_keep(write_known_failures) if only or dialect else ""
    if known_file:
        outputs.check_spared(known_file, [json_file, junit_file])
    path = "/" + path.removeprefix("/")
    total, done = sum(d in s.dialects for s in scenarios for d in dialects), count(1)

    def record(result: Result) -> None:
        result.known = (result.scenario.name, result.dialect) in known_failures
        line = f"{next(done)}/{total} {result.scenario.name} [{result.dialect}]: {result.verdict}"
        click.echo(line, err=True)

    async def run(subject: Launch | str) -> list[Result]:
        click.echo("Waiting for the target to answer a plain run.", err=True)
        async with stage(
            subject, path=path, backend_port=backend_port, timeout=timeout, logs=logs
        ) as ready:
            await ready.check_setup(dialects)
            return await ready.run(scenarios, dialects, record)

    # Unwind as after Ctrl-C, so that no worker is left running.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = asyncio.run(run(_subject(target, start, url, start_timeout)))
    except (StartError, OSError) as error:
        raise CannotRun(report.printable_lines(str(error))) from None
    except KeyboardInterrupt:
        raise CannotRun("The run was interrupted.") from None
    finally:
        signal.signal(signal.SIGTERM, handler)
    problems = outputs.write(
        {json_file: report.as_json(results), junit_file: report.as_junit(results)}
    )
    if all(result.verdict is Verdict.NOT_APPLICABLE for result in results):
        problems.append("None of these scenarios applies to this target.")
    else:
        problems += outputs.write({write_known_failures: known.write(results, earlier)})
    # It comes last, so that a closed pipe costs no report.
    click.echo(report.table(results), err=any(map(outputs.is_stdout, files)))
    if problems:
        raise CannotRun("\n".join(problems))
    sys.exit(1 if any(result.is_new_failure for result in results) else 0)


def _select(globs: tuple[str, ...]) -> list[Scenario]:
    def matches(scenario: Scenario, glob: str) -> bool:
        names = scenario.name, scenario.group, f"{scenario.group}/{scenario.name}"
        return any(fnmatchcase(name, glob) for name in names)

    for glob in globs:
        if not any(matches(scenario, glob) for scenario in SCENARIOS):
            raise click.UsageError(f"No scenario or group matches {glob}. Try --list.")
    return [scenario for scenario in SCENARIOS if any(matches(scenario, g) for g in globs)]


def _subject(
    target: str | None, start: str | None, url: str | None, seconds: float
) -> Launch | str:
    match target, start, url:
        case str(name), None, None:
            return replace(launch(name), seconds_to_listen=seconds)
        case None, str(command), None if command.strip():
            try:
                return Launch(shlex.split(command), seconds_to_listen=seconds)
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint="--start") from None
        case None, None, str(address):
            return address
    raise click.UsageError("Give exactly one of --target, --start and --url.")


if __name__ == "__main__":
    main(prog_name=f"python -m {__package__}")
