"""Results as Markdown tables, and their places in a page."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from benchmarks.backlog import PAGE
from benchmarks.results import Results
from benchmarks.servers import OURS, OURS_SQLITE, PEERS, TARGETS

GOAL = 4
CPU_ROWS = {
    "cycle": ("Cycle, new thread", "ms"),
    "cycle-200": ("Cycle, 200 messages", "ms"),
    "cycle-2000": ("Cycle, 2,000 messages", "ms"),
    "tokens": ("Streamed token", "µs"),
}
_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "bytes": 1, "kB": 1e3, "MB": 1e6, "": 1}

Column = tuple[str, str, Callable[[list[float]], str]]
"""A heading, a quantity, and how its samples are written."""


def number(value: float, unit: str = "") -> str:
    value /= _UNITS[unit]
    return f"{value:,.0f}" if abs(value) >= 99.95 or not value else f"{value:.{_decimals(value)}f}"


def amount(value: float, unit: str) -> str:
    return f"{number(value, unit)} {unit}"


def advantage(results: Results, row: str, name: str = OURS.name) -> float | None:
    """How many times more CPU the cheapest peer takes."""
    medians = results.medians(row)
    peers = [medians[peer.name] for peer in PEERS if peer.name in medians]
    return min(peers) / medians[name] if peers and name in medians else None


def times(ratio: float) -> str:
    """Rounded down, so that a miss never reads as the goal."""
    return f"{math.floor(ratio * 10) / 10}\N{MULTIPLICATION SIGN}"


def tables(results: Results) -> dict[str, str]:
    """Those for which there are figures, by name."""
    latency: list[Column] = [
        (f"{heading} p{rank}", quantity, _percentile(rank))
        for heading, quantity in (("First token", "first token"), ("Tool start", "tool start"))
        for rank in (50, 99)
    ]
    footprint: list[Column] = [
        ("Listening after", "listening", _median("s")),
        ("First answer after", "first answer", _median("s")),
        ("Memory at rest", "memory at rest", _median("MB")),
        ("Per paused thread", "memory per pause", _median("kB")),
    ]
    backlog: list[Column] = [
        (f"List {PAGE}", "backlog list", _median("ms")),
        ("Decide one", "backlog decide", _median("ms")),
        ("Expire one", "backlog expire", _median("ms")),
        ("Idle second", "backlog idle", _median("ms")),
        ("Worker memory", "backlog worker memory", _median("MB")),
        ("Redis memory", "backlog Redis memory", _median("MB")),
    ]
    streams: list[Column] = [
        column
        for kind in ("runs", "subscribers")
        for column in (
            (f"{kind.title()}: Redis connections", f"{kind} connections", _count),
            ("Worker memory", f"{kind} memory", _median("MB")),
        )
    ]
    found = {
        "setup": _markdown(["Setup", ""], results.setup.items(), align="---"),
        "cpu": _cpu(results),
        "latency": _by_subject(results, "Server", latency),
        "footprint": _by_subject(results, "Server", footprint),
        "backlog": _by_subject(results, "Paused threads", backlog),
        "storage": _storage(results),
        "streams": _by_subject(results, "Open streams", streams),
    }
    return {name: table for name, table in found.items() if table}


def rewrite(page: str, results: Results) -> str:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->`."""
    for name, table in tables(results).items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if place is None:
            raise ValueError(f"The page has no place marked <!-- {name} -->.")
        page = f"{page[: place.start(1)]}{table}\n{page[place.end(1) :]}"
    return page


def _cpu(results: Results) -> str:
    rows = {row: unit for row, (_, unit) in CPU_ROWS.items() if row in results.figures}
    columns: list[Column] = [(CPU_ROWS[row][0], row, _spread(unit)) for row, unit in rows.items()]
    below = []
    if OURS.name in results.medians(next(iter(rows), "")):
        shares = (results.medians(f"{row} in Redis")[OURS.name] for row in rows)
        below.append(["Redis's part of the first line", *map(amount, shares, rows.values())])
    for ours in (OURS, OURS_SQLITE):
        if ratios := [ratio for row in rows if (ratio := advantage(results, row, ours.name))]:
            cells = [f"**{times(each)}**{'' if each >= GOAL else ', a miss'}" for each in ratios]
            below.append([f"Cheapest peer ÷ {ours.label}", *cells])
    return _by_subject(results, "Server", columns, below)


def _storage(results: Results) -> str:
    lines = [
        [f"{int(length):,}", amount(size, "kB"), amount(size / int(length), "bytes")]
        for length, size in results.medians("stored bytes").items()
    ]
    return _markdown(["Messages", "Stored", "Per message"], lines)


def _by_subject(
    results: Results, corner: str, columns: list[Column], below: Iterable[list[str]] = ()
) -> str:
    samples = [results.figures.get(quantity, {}) for _, quantity, _ in columns]
    lines = []
    for name in dict.fromkeys(name for column in samples for name in column):
        label = TARGETS[name].label if name in TARGETS else f"{int(name):,}"
        pairs = zip(columns, samples, strict=True)
        lines.append([label, *(show(of[name]) if name in of else "" for (*_, show), of in pairs)])
    return _markdown([corner, *(heading for heading, *_ in columns)], [*lines, *below])


def _markdown(headings: list[str], lines: Iterable[Sequence[str]], align: str = "--:") -> str:
    if not (body := list(lines)):
        return ""
    rule = ["---", *[align] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *body))


def _median(unit: str) -> Callable[[list[float]], str]:
    return lambda samples: amount(median(samples), unit)


def _spread(unit: str) -> Callable[[list[float]], str]:
    def show(samples: list[float]) -> str:
        low, high = number(min(samples), unit), number(max(samples), unit)
        return f"{amount(median(samples), unit)} ({low}\N{EN DASH}{high})"

    return show


def _percentile(rank: int) -> Callable[[list[float]], str]:
    return lambda samples: amount(sorted(samples)[math.ceil(len(samples) * rank / 100) - 1], "ms")


def _count(samples: list[float]) -> str:
    return f"{max(samples):.0f}"


def _decimals(value: float) -> int:
    return 1 if abs(value) >= 9.995 else 2
