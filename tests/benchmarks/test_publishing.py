from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as cli
from benchmarks.chart import chart
from benchmarks.results import Results, Sizes
from benchmarks.tables import rewrite, tables


@pytest.fixture
def results():
    found = Results(sizes=Sizes(repeats=3))
    for row, ours in (("cycle", 0.010), ("cycle-200", 0.01001)):
        found.add(row, "agui-hitl", 0.009, ours, 0.030)
        found.add(f"{row} in the database", "agui-hitl", 0.002)
        found.add(row, "pydantic-ai", 0.060 if row == "cycle" else 0.080)
        found.add(row, "langgraph", 0.120)
    found.add("first token", "agui-hitl", *(number / 1000 for number in range(200, 0, -1)))
    return found


def test_the_ratio_is_to_the_cheapest_peer_and_a_near_miss_is_a_miss(results):
    table = tables(results)["cpu"].replace("\N{MULTIPLICATION SIGN}", "x")
    assert "| 10.0 ms (9.00\N{EN DASH}30.0) |" in table
    assert table.endswith("| **6.0x**, meets 6x | **7.9x**, misses 8x |")


def test_percentiles_are_by_rank(results):
    assert "| agui-hitl, Redis | 100 ms | 198 ms |" in tables(results)["latency"]


def test_bars_are_in_proportion(results):
    panel = ElementTree.fromstring(chart(results)).find("{*}g")
    widths = [float(bar.get("width")) for bar in panel.findall("{*}rect")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 6, 12], rel=0.01)


def test_publishing_rewrites_only_what_was_measured(results, tmp_path, monkeypatch):
    before = cli.PAGE.read_text()
    monkeypatch.setattr(cli, "PAGE", tmp_path / "page.md")
    monkeypatch.setattr(cli, "CHART", tmp_path / "chart.svg")
    cli.PAGE.write_text(before)
    results.save(tmp_path / "results.json")

    run = CliRunner().invoke(cli.main, ["--load", str(tmp_path / "results.json"), "--publish"])

    after = cli.PAGE.read_text()
    assert run.exit_code == 0
    assert f"<!-- cpu -->\n{tables(results)['cpu']}\n<!-- end -->" in after
    assert after.partition("<!-- footprint -->")[2] == before.partition("<!-- footprint -->")[2]
    assert rewrite(after, results) == after
    assert cli.CHART.read_text() == chart(results)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--rows", "cycles"], "'cycles' is not one of cycle,"),
        (["--profile", "--publish"], "Profiling slows"),
        (["--backlogs", "5", "2"], "smaller number first"),
        (["--load", "missing.json"], "missing.json"),
    ],
)
def test_bad_options_are_named(options, complaint):
    run = CliRunner().invoke(cli.main, options)
    assert run.exit_code != 0
    assert complaint in run.stderr
