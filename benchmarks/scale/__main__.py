"""`python -m benchmarks.scale`."""

import logging
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.databases import KINDS
from benchmarks.results import Results, Sizes, describe_setup, load
from benchmarks.running import explained, run
from benchmarks.scale import measuring, report
from benchmarks.scale.backlog import make_moulds
from benchmarks.scale.moulds import MOST_COPIES
from benchmarks.servers import DATA, SIGNED_IN, Lab
from benchmarks.tables import PAGE, rewrite

_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_SIZE, _COUNT = click.IntRange(100, MOST_COPIES // 2), click.IntRange(1, 1_000)


@click.command(context_settings={"show_default": True})
@click.option(
    "--store",
    "stores",
    type=(click.Choice(list(KINDS)), _SIZE),
    multiple=True,
    default=[("cluster", 100_000), ("postgres", 1_000_000)],
    help="A kind of store and its number of paused threads. Repeat it for other kinds.",
)
@click.option("--beside", type=_SIZE, default=1_000, help="The number to compare with.")
@click.option("--repeats", type=_COUNT, default=5, help="Repetitions of each operation.")
@click.option("--samples", type=_COUNT, default=100, help="Decisions in one repetition.")
@click.option("--data", type=_FOLDER, default=DATA, help="Keep the databases here meanwhile.")
@click.option("--deadline", type=click.FloatRange(min=0), default=7200, help="In seconds.")
@click.option("--json", "output", type=_FILE, default="build/scale.json", help="Write here.")
@click.option("--load", "earlier", type=_FILE, help="Read this JSON file, and measure nothing.")
@click.option("--publish", is_flag=True, help="Rewrite these stores' tables in docs/.")
def main(
    stores: list[tuple[str, int]],
    beside: int,
    repeats: int,
    samples: int,
    data: Path,
    deadline: float,
    output: Path,
    earlier: Path | None,
    publish: bool,
) -> None:
    """Measure agui-hitl among few and very many paused threads. See docs/performance.md."""
    if any(size <= beside for _, size in stores):
        raise click.UsageError("Each --store needs more threads than --beside.")
    if len(dict(stores)) < len(stores):
        raise click.UsageError("Name each kind of store only once.")

    # Each store that is opened to be filled would warn that it is not durable.
    logging.getLogger("agui_hitl").setLevel(logging.ERROR)

    async def measure(lab: Lab) -> None:
        moulds = await make_moulds()
        for kind, size in stores:
            await measuring.measure(lab, kind, (beside, size), moulds, results)
            results.save(output)

    with explained():
        if earlier:
            results = load(earlier)
        else:
            setup = describe_setup([replace(SIGNED_IN, store=kind) for kind, _ in stores])
            results = Results(sizes=Sizes(repeats=repeats, scale_samples=samples), setup=setup)
            run(measure, deadline, data)
        tables = report.tables(results)
        click.echo("\n\n".join(tables.values()))
        if publish:
            PAGE.write_text(rewrite(PAGE.read_text("utf-8"), tables), "utf-8")


if __name__ == "__main__":
    main()
