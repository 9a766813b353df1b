"""Results as Markdown tables, and their places in a page."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from benchmarks.databases import LABELS
from benchmarks.results import Results
from benchmarks.servers import ALL_OURS, OURS, OURS_POSTGRES, OURS_SQLITE, PEERS, RELAY, TARGETS
from conformance.environments import ROOT
from conformance.verdicts import Failure

PAGE = ROOT / "docs" / "performance.md"

_CYCLES = ("cycle", "cycle-200", "cycle-2000")
GOALS = {
    OURS.name: dict(zip(_CYCLES, (6, 8, 10), strict=True)),
    OURS_SQLITE.name: dict.fromkeys(_CYCLES, 4),
    OURS_POSTGRES.name: dict.fromkeys(_CYCLES, 4),
}
"""How many times less CPU than the cheapest peer each of our servers is to take, by row."""
TOKEN_GOAL = 1.2
"""How many times the relay's CPU a token may take on Redis."""
MEMORY_GOAL = 120e6
"""Our worker at rest is to stay under so many bytes."""

CPU_ROWS = {
    "cycle": ("Cycle, new thread", "ms"),
    "cycle-200": ("Cycle, 200 messages", "ms"),
    "cycle-2000": ("Cycle, 2,000 messages", "ms"),
    "approvals": ("Cycle, 400 approvals", "ms"),
    "tokens": ("Streamed token", "µs"),
}
_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "bytes": 1, "kB": 1e3, "MB": 1e6}

Column = tuple[str, str, Callable[[list[float]], str]]
"""A heading, a quantity, and how its samples are written."""


def number(value: float, unit: str) -> str:
    value /= _UNITS[unit]
    return f"{value:,.0f}" if abs(value) >= 99.95 or not value else f"{value:.{_decimals(value)}f}"


def amount(value: float, unit: str) -> str:
    return f"{number(value, unit)} {unit}"


def advantage(results: Results, row: str, name: str = OURS.name) -> float | None:
    """How many times more CPU the cheapest peer takes."""
    medians = results.medians(row)
    peers = [medians[peer.name] for peer in PEERS if peer.name in medians]
    return min(peers) / medians[name] if peers and name in medians else None


def overhead(results: Results) -> float | None:
    """How many times the relay's CPU a token takes on Redis."""
    medians = results.medians("tokens")
    has_both = {OURS.name, RELAY.name} <= medians.keys()
    return medians[OURS.name] / medians[RELAY.name] if has_both else None


def times(ratio: float, rounded: Callable[[float], int] = math.floor) -> str:
    """Rounded against us, so that a miss never reads as the goal."""
    return f"{rounded(round(ratio * 10, 9)) / 10}\N{MULTIPLICATION SIGN}"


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
    inboxes: list[Column] = [
        ("Idle second", "inboxes idle", _spread("ms")),
        ("Cycle", "inboxes cycle", _spread("ms")),
        ("Worker memory", "inboxes memory", _median("MB")),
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
        "setup": markdown(["Setup", ""], results.setup.items(), align="---"),
        "cpu": _cpu(results),
        "latency": _by_subject(results, "Server", latency),
        "footprint": _by_subject(results, "Server", footprint, remark=_memory_remark),
        "storage": _storage(results),
        "streams": _by_subject(results, "Open streams", streams),
        "inboxes": _by_subject(results, "Open inboxes", inboxes),
    }
    return {name: table for name, table in found.items() if table}


def rewrite(page: str, by_name: dict[str, str]) -> str:
    """Replace what stands between `<!-- NAME -->` and `<!-- end -->`."""
    for name, table in by_name.items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if place is None:
            raise Failure(f"The page has no place marked <!-- {name} -->.")
        page = f"{page[: place.start(1)]}{table}\n{page[place.end(1) :]}"
    return page


def _cpu(results: Results) -> str:
    rows = {row: unit for row, (_, unit) in CPU_ROWS.items() if row in results.figures}
    columns: list[Column] = [(CPU_ROWS[row][0], row, _spread(unit)) for row, unit in rows.items()]
    below = []
    for ours in ALL_OURS:
        shares = [results.medians(f"{row} in the database").get(ours.name) for row in rows]
        pairs = zip(shares, rows.values(), strict=True)
        cells = [amount(share, unit) if share else "" for share, unit in pairs]
        below.append([f"{LABELS[ours.store]}'s own part", *cells])
    for ours in ALL_OURS:
        cells = [_advantage(results, row, ours.name) for row in rows]
        below.append([f"Cheapest peer ÷ {ours.label}", *cells])
    if ratio := overhead(results):
        cell = _judged(times(ratio, math.ceil), TOKEN_GOAL, ratio <= TOKEN_GOAL)
        cells = [cell if row == "tokens" else "" for row in rows]
        below.append([f"{OURS.label} ÷ {RELAY.label}", *cells])
    return _by_subject(results, "Server", columns, (line for line in below if any(line[1:])))


def _advantage(results: Results, row: str, name: str) -> str:
    if not (ratio := advantage(results, row, name)):
        return ""
    goal = GOALS[name].get(row)
    return _judged(times(ratio), goal, ratio >= goal) if goal else times(ratio)


def _judged(figure: str, goal: float, is_met: bool) -> str:
    return f"**{figure}**, {'meets' if is_met else 'misses'} {goal}\N{MULTIPLICATION SIGN}"


def _memory_remark(quantity: str, name: str, samples: list[float]) -> str:
    is_miss = quantity == "memory at rest" and name in GOALS and median(samples) >= MEMORY_GOAL
    return f", misses {amount(MEMORY_GOAL, 'MB')}" if is_miss else ""


def _storage(results: Results) -> str:
    lines = [
        [f"{int(length):,}", amount(size, "kB"), amount(size / int(length), "bytes")]
        for length, size in results.medians("stored bytes").items()
    ]
    return markdown(["Messages", "Stored", "Per message"], lines)


def _by_subject(
    results: Results,
    corner: str,
    columns: list[Column],
    below: Iterable[list[str]] = (),
    remark: Callable[[str, str, list[float]], str] = lambda *_: "",
) -> str:
    def cell(column: Column, name: str) -> str:
        _, quantity, show = column
        samples = results.figures.get(quantity, {}).get(name)
        return show(samples) + remark(quantity, name, samples) if samples else ""

    names = (name for _, quantity, _ in columns for name in results.figures.get(quantity, ()))
    lines = []
    for name in dict.fromkeys(names):
        label = TARGETS[name].label if name in TARGETS else f"{int(name):,}"
        lines.append([label, *(cell(column, name) for column in columns)])
    return markdown([corner, *(heading for heading, *_ in columns)], [*lines, *below])


def markdown(headings: list[str], lines: Iterable[Sequence[str]], align: str = "--:") -> str:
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
