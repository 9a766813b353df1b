"""`python -m benchmarks`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks import profiling, rows
from benchmarks.chart import chart
from benchmarks.results import Results, Sizes, describe_setup, load
from benchmarks.running import explained, run
from benchmarks.servers import TARGETS, Lab, Target
from benchmarks.tables import CPU_ROWS, PAGE, rewrite, tables

CHART = PAGE.parent / "images" / "cpu.svg"
_DEFAULT = Sizes()
_FILE, _COUNT = click.Path(dir_okay=False, path_type=Path), click.IntRange(min=1)
_SECONDS = click.FloatRange(min=0)


def _some_of(names: Sequence[str]) -> dict[str, Any]:
    def choose(context: click.Context, option: click.Parameter, text: str | None) -> list[str]:
        wanted = text.split(",") if text else names
        if unknown := [name for name in wanted if name not in names]:
            raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(names)}.")
        return [name for name in names if name in wanted]

    return {"callback": choose, "metavar": "A,B", "help": f"Some of: {', '.join(names)}."}


def _size(flag: str, kind: Any, help: str) -> Callable[[Any], Any]:
    default = getattr(_DEFAULT, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, type=kind, default=default, help=help)


@click.command(context_settings={"show_default": True})
@click.option("--only", **_some_of(list(TARGETS)))
@click.option("--rows", "chosen", **_some_of(rows.ROWS))
@_size("--repeats", _COUNT, "Repetitions of each row.")
@_size("--seconds", _SECONDS, "The least time for one repetition of a CPU row on one target.")
@_size("--latency-samples", _COUNT, "Requests for each latency.")
@_size("--pauses", _COUNT, "Paused threads for memory growth.")
@_size("--inboxes", _COUNT, "Open inboxes in the row of that name.")
@click.option("--deadline", type=_SECONDS, default=1800, help="Give up after so many seconds.")
@click.option("--profile", is_flag=True, help="Sample our worker with py-spy during the CPU rows.")
@click.option("--json", "output", type=_FILE, default="build/benchmark.json", help="Write here.")
@click.option("--load", "earlier", type=_FILE, help="Read this JSON file, and measure nothing.")
@click.option("--publish", is_flag=True, help="Rewrite the tables and the chart in docs/.")
def main(
    only: list[str],
    chosen: list[str],
    deadline: float,
    profile: bool,
    output: Path,
    earlier: Path | None,
    publish: bool,
    **sizes: Any,
) -> None:
    """Measure agui-hitl beside its peers. docs/performance.md has the method."""
    if profile and publish:
        raise click.UsageError("Profiling slows our worker, so those figures are not to publish.")
    with explained():
        if earlier:
            results = load(earlier)
        else:
            targets = [TARGETS[name] for name in only]
            results = Results(sizes=Sizes(**sizes), setup=describe_setup(targets))
            profiles = output.with_suffix(".profile") if profile else None
            run(partial(_measure, chosen, targets, results, output, profiles), deadline)
    click.echo("\n\n".join(tables(results).values()))
    if publish:
        _publish(results)


@explained()
def _publish(results: Results) -> None:
    PAGE.write_text(rewrite(PAGE.read_text("utf-8"), tables(results)), "utf-8")
    if results.figures.keys() & CPU_ROWS:
        CHART.write_text(chart(results), "utf-8")


async def _measure(
    chosen: list[str],
    targets: list[Target],
    results: Results,
    output: Path,
    profiles: Path | None,
    lab: Lab,
) -> None:
    for row in chosen:
        began = time.monotonic()
        if profiles:
            profiles.mkdir(parents=True, exist_ok=True)
            for old in profiles.glob(f"{row}.*.stacks"):
                old.unlink()
        await rows.measure(row, lab, targets, results, profiles)
        results.save(output)
        click.echo(f"{row} took {time.monotonic() - began:.0f} s", err=True)
        for target in targets:
            if profiles and (files := list(profiles.glob(f"{row}.{target.name}.*"))):
                click.echo(f"{row}, {target.label}: {profiling.summary(files)}\n")


if __name__ == "__main__":
    main()
