from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as cli
from benchmarks.chart import chart
from benchmarks.results import Results, Sizes
from benchmarks.scale import __main__ as scale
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


@pytest.mark.parametrize(("ours", "verdict"), [(120, "1.2x**, meets"), (121, "1.3x**, misses")])
def test_a_token_is_judged_beside_the_relay(results, ours, verdict):
    results.add("tokens", "agui-hitl", ours)
    results.add("tokens", "relay", 100)
    table = tables(results)["cpu"].replace("\N{MULTIPLICATION SIGN}", "x")
    assert table.endswith(f"relay |  |  | **{verdict} 1.2x |")


def test_each_store_has_its_own_goal(results):
    results.add("cycle", "agui-hitl-sqlite", 0.015)
    results.add("cycle", "agui-hitl-postgres", 0.016)
    table = tables(results)["cpu"].replace("\N{MULTIPLICATION SIGN}", "x")
    assert "SQLite | **4.0x**, meets 4x |  |" in table
    assert "PostgreSQL | **3.7x**, misses 4x |  |" in table


def test_only_our_worker_can_miss_the_memory_goal(results):
    for name, size in (("agui-hitl", 119e6), ("agui-hitl-sqlite", 120e6), ("langgraph", 130e6)):
        results.add("memory at rest", name, size)
    lines = tables(results)["footprint"].splitlines()[2:]
    assert ["misses 120 MB" in line for line in lines] == [False, True, False]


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
    assert rewrite(after, tables(results)) == after
    assert cli.CHART.read_text() == chart(results)

    cli.PAGE.write_text("No marks.")
    run = CliRunner().invoke(cli.main, ["--load", str(tmp_path / "results.json"), "--publish"])
    assert "no place marked <!-- cpu -->" in run.stderr
    assert cli.PAGE.read_text() == "No marks."


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--rows", "cycles"], "'cycles' is not one of cycle,"),
        (["--profile", "--publish"], "Profiling slows"),
        (["--load", "missing.json"], "missing.json"),
    ],
)
def test_bad_options_are_named(options, complaint):
    run = CliRunner().invoke(cli.main, options)
    assert run.exit_code != 0
    assert complaint in run.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--store", "postgres", "1000"], "more threads than --beside"),
        (["--store", "redis", "2000", "--store", "redis", "3000"], "only once"),
        (["--load", "missing.json"], "missing.json"),
    ],
)
def test_bad_options_of_a_scale_run_are_named(options, complaint):
    run = CliRunner().invoke(scale.main, options)
    assert run.exit_code != 0
    assert complaint in run.stderr
