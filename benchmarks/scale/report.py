"""The results of a scale run as Markdown: a table for each kind of store, and how it was made."""

from statistics import median

from benchmarks.databases import LABELS
from benchmarks.results import Results
from benchmarks.tables import amount, markdown

_OTHERS = {
    "idle second": ("An idle second", "ms"),
    "worker memory": ("Worker memory", "MB"),
    "bytes per thread": ("Stored for each thread", "kB"),
}


def tables(results: Results) -> dict[str, str]:
    """By the names of their places in the page."""
    subjects: dict[str, list[str]] = {}
    # The last figure to be taken, so that a store which was not finished gets no table.
    for subject in results.figures.get("worker memory", ()):
        subjects.setdefault(subject.split()[0], []).append(subject)
    return {f"scale-{kind}": _table(results, kind, both) for kind, both in subjects.items()}


def _table(results: Results, kind: str, subjects: list[str]) -> str:
    def cells(quantity: str, unit: str) -> list[str]:
        return [amount(results.medians(quantity)[subject], unit) for subject in subjects]

    sizes = [f"{int(subject.split()[1]):,}" for subject in subjects]
    names = [each.removeprefix("CPU: ") for each in results.figures if each.startswith("CPU: ")]
    costs = [[name, *cells(f"CPU: {name}", "ms"), *cells(f"wall: {name}", "ms")] for name in names]
    blank = [""] * len(subjects)
    costs += [[name, *cells(quantity, unit), *blank] for quantity, (name, unit) in _OTHERS.items()]
    headings = [f"{what}, {size}" for what in ("CPU", "Wall time") for size in sizes]
    table = markdown([LABELS[kind], *headings], costs)

    setup, load = results.setup, median(results.figures["load"][subjects[-1]])
    program = LABELS[kind].split()[0]
    version = f", with {program} {setup[program]}" if program in setup else ""
    minutes = results.medians("filling")[subjects[-1]] / 60
    return (
        f"{table}\n\nThis ran on {setup['Machine']}{version}.\n"
        f"The load average was {load:.1f}, and the larger store took {minutes:.1f} minutes to fill."
    )
