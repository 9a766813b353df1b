"""The harness on our own server, at tiny sizes. Nothing here judges speed."""

import json
import subprocess
import sys
import time

import psutil
import pytest

from benchmarks import rows
from benchmarks.results import Results, Sizes
from benchmarks.servers import OURS, OURS_SQLITE, RELAY, open_lab
from benchmarks.tables import tables
from conformance.environments import ROOT

TINY = Sizes(
    repeats=1,
    seconds=0,
    clients=2,
    token_streams=2,
    stream_tokens=5,
    latency_samples=2,
    pauses=4,
    backlogs=(2, 60),
    scale_samples=2,
    lengths=(4, 12),
    open_streams=(1, 5),
)


async def measured(row, *targets):
    results = Results(sizes=TINY)
    async with open_lab() as lab:
        await rows.measure(row, lab, targets, results)
    return results


@pytest.mark.parametrize(
    ("row", "table", "quantity", "subjects"),
    [
        ("cycle-200", "cpu", "cycle-200", ["agui-hitl"]),
        ("tokens", "cpu", "tokens", ["agui-hitl", "relay"]),
        ("latency", "latency", "tool start", ["agui-hitl"]),
        ("footprint", "footprint", "memory at rest", ["agui-hitl"]),
        ("backlog", "backlog", "backlog expire", ["2", "60"]),
        ("storage", "storage", "stored bytes", ["4", "12"]),
        ("streams", "streams", "runs connections", ["1", "5"]),
    ],
)
async def test_a_row_fills_its_table(row, table, quantity, subjects):
    results = await measured(row, OURS, RELAY)
    assert list(results.medians(quantity)) == subjects
    assert min(results.medians(quantity).values()) > 0
    assert list(tables(results)) == [table]


async def test_redis_is_counted_and_durable():
    async with open_lab() as lab, lab.serve(OURS) as server:
        cli = ["redis-cli", "-p", str(server.database.nodes[0].port)]
        settings = subprocess.check_output([*cli, "CONFIG", "GET", "append*"], text=True)
        async with server.metered() as spent:
            subprocess.check_call([*cli, "EVAL", "for i = 1, 2e7 do end", "0"])
        ticks = psutil.Process(server.database.nodes[0].pid).cpu_times()
        assert server.database.cpu_seconds() == pytest.approx(sum(ticks[:2]), abs=0.05)
    assert "appendonly\nyes" in settings
    assert "appendfsync\nalways" in settings
    assert spent.cpu_seconds >= spent.database_cpu_seconds > 0


def command(output, *options):
    return [sys.executable, "-m", "benchmarks", "--json", str(output), "--rows", "cycle", *options]


def test_the_command_prints_tables_and_writes_json(tmp_path):
    options = ["--only", OURS_SQLITE.name, "--repeats", "2", "--seconds", "0"]
    output = subprocess.check_output(command(tmp_path / "out.json", *options), cwd=ROOT, text=True)
    figures = json.loads((tmp_path / "out.json").read_text())["figures"]
    assert len(figures["cycle"][OURS_SQLITE.name]) == 2
    assert f"| {OURS_SQLITE.label} |" in output


def test_the_command_stops_at_its_deadline(tmp_path):
    options = ["--only", OURS.name, "--seconds", "1000", "--deadline", "1"]
    run = subprocess.run(command(tmp_path / "out.json", *options), cwd=ROOT, capture_output=True)
    assert run.returncode == 1
    assert b"Time ran out" in run.stderr


def test_no_server_outlives_the_command(tmp_path):
    options = ["--only", OURS.name, "--seconds", "100"]
    with psutil.Popen(command(tmp_path / "out.json", *options), cwd=ROOT) as run:
        try:
            while len(children := run.children()) < 3 and run.poll() is None:
                time.sleep(0.05)
        finally:
            run.terminate()
    assert len(children) == 3
    assert not any(child.is_running() for child in children)
