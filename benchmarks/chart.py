"""The CPU rows as an SVG of bar charts, each on a linear scale from zero."""

from collections.abc import Iterator
from html import escape
from statistics import median

from benchmarks.results import Results
from benchmarks.servers import BARE, OURS, OURS_POSTGRES, OURS_SQLITE, RELAY, TARGETS
from benchmarks.tables import CPU_ROWS, advantage, amount, times

_MARGIN, _TOP, _PANEL_WIDTH, _HEADING = 24, 88, 480, 52
_LABELS, _BARS, _LINE = 188, 190, 23
_INK, _MUTED, _PEER = "#1f2328", "#59636e", "#a5adb7"
_COLOURS = {
    OURS.name: "#0969da",
    **dict.fromkeys((OURS_SQLITE.name, OURS_POSTGRES.name), "#6cb0f5"),
    **dict.fromkeys((BARE.name, RELAY.name), "#dde2e8"),
}


def chart(results: Results) -> str:
    rows = [row for row in CPU_ROWS if row in results.figures]
    panel_height = _HEADING + _LINE * max(len(results.figures[row]) for row in rows)
    width, height = 2 * _PANEL_WIDTH + _MARGIN, _TOP + (len(rows) + 1) // 2 * panel_height
    title = "Server CPU per approval cycle and per token"
    note = f"Shorter is better. Median and range of {results.sizes.repeats} repetitions."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        f'width="{width}" height="{height}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{_INK}">',
        f"<title>{title}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
        _text(_MARGIN, 34, title, 'font-size="18" font-weight="bold"'),
        _text(_MARGIN, 55, f"{note} A server's database is included.", f'fill="{_MUTED}"'),
    ]
    for place, row in enumerate(rows):
        x, y = _MARGIN + place % 2 * _PANEL_WIDTH, _TOP + place // 2 * panel_height
        parts += [f'<g transform="translate({x} {y})">', *_panel(results, row), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _panel(results: Results, row: str) -> Iterator[str]:
    (heading, unit), figures = CPU_ROWS[row], results.figures[row]
    scale = _BARS / max(map(max, figures.values()))
    yield _text(0, 8, heading, 'font-size="14" font-weight="bold"')
    if ratio := advantage(results, row):
        words = f"the cheapest peer takes {times(ratio)} as much"
        yield _text(_LABELS + 8, 8, words, f'fill="{_COLOURS[OURS.name]}"')
    for line, (name, samples) in enumerate(figures.items()):
        y, middle = 32 + line * _LINE, median(samples)
        low, high = (_LABELS + 8 + each(samples) * scale for each in (min, max))
        colour = _COLOURS.get(name, _PEER)
        yield _text(0, y + 4, TARGETS[name].label)
        size = f'width="{middle * scale:.1f}" height="16"'
        yield f'<rect x="{_LABELS + 8}" y="{y - 8}" {size} fill="{colour}"/>'
        yield f'<path d="M{low:.1f} {y}H{high:.1f}" stroke="{_INK}"/>'
        yield _text(high + 6, y + 4, amount(middle, unit))


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " "}{style}>{escape(words)}</text>'
