"""The harness on our own server, at tiny sizes. Nothing here judges speed."""

import json
import subprocess
import sys
import time

import psutil
import psycopg
import pytest
from redis.asyncio import Redis

from benchmarks import rows
from benchmarks.chat import Chat
from benchmarks.results import Results, Sizes
from benchmarks.servers import BARE, OURS, RELAY, open_lab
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
    approvals=3,
    inboxes=3,
    idle_seconds=0.2,
    lengths=(4, 12),
    open_streams=(5,),
)


async def measured(row, *targets):
    results = Results(sizes=TINY)
    async with open_lab() as lab:
        await rows.measure(row, lab, targets, results)
    return results


@pytest.mark.parametrize(
    ("row", "table", "quantity", "subjects"),
    [
        ("cycle-200", "cpu", "cycle-200", ["agui-hitl", "bare"]),
        ("approvals", "cpu", "approvals", ["agui-hitl", "bare"]),
        ("tokens", "cpu", "tokens", ["agui-hitl", "relay"]),
        ("latency", "latency", "tool start", ["agui-hitl"]),
        ("footprint", "footprint", "memory at rest", ["agui-hitl"]),
        ("inboxes", "inboxes", "inboxes cycle", ["0", "3"]),
        ("storage", "storage", "stored bytes", ["4", "12"]),
        ("streams", "streams", "runs connections", ["5"]),
    ],
)
async def test_a_row_fills_its_table(row, table, quantity, subjects):
    results = await measured(row, OURS, BARE, RELAY)
    assert list(results.medians(quantity)) == subjects
    assert min(results.medians(quantity).values()) > 0
    assert list(tables(results)) == [table]


async def test_the_bare_server_makes_three_durable_writes_which_are_counted():
    async with open_lab() as lab, lab.serve(BARE) as server, Redis.from_url(server.store) as redis:
        async with server.metered() as spent:
            await (chat := Chat(server, history=2)).cycle()
        settings, calls = await redis.config_get("append*"), await redis.info("commandstats")
    assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")
    assert calls["cmdstat_rpush"]["calls"] == 3
    assert len(chat.transcript.messages) == 6
    assert spent.cpu_seconds > spent.database_cpu_seconds > 0


async def test_postgres_is_durable_and_a_process_counts_even_after_its_end():
    async with open_lab() as lab, lab.database("postgres") as postgres:
        assert [await postgres.value(f"SHOW {n}") for n in ("fsync", "synchronous_commit")] == [
            "on"
        ] * 2
        before = postgres.cpu_seconds()
        with psycopg.connect(postgres.url) as connection:
            backend = psutil.Process(connection.info.backend_pid)
            while (used := sum(backend.cpu_times()[:2])) < 0.2:
                connection.execute("SELECT count(*) FROM generate_series(1, 50000)")
            # The system rounds some of these times to hundredths.
            assert postgres.cpu_seconds() - before > used - 0.05
        backend.wait(60)
        assert postgres.cpu_seconds() - before > used - 0.05


def command(output, *options):
    return [sys.executable, "-m", "benchmarks", "--json", str(output), "--rows", "cycle", *options]


def test_the_command_prints_tables_and_writes_json(tmp_path):
    options = ["--only", BARE.name, "--repeats", "2", "--seconds", "0"]
    output = subprocess.check_output(command(tmp_path / "out.json", *options), cwd=ROOT, text=True)
    figures = json.loads((tmp_path / "out.json").read_text())["figures"]
    assert len(figures["cycle"][BARE.name]) == 2
    assert f"| {BARE.label} |" in output


def test_the_command_stops_at_its_deadline(tmp_path):
    options = ["--only", BARE.name, "--seconds", "1000", "--deadline", "1"]
    run = subprocess.run(command(tmp_path / "out.json", *options), cwd=ROOT, capture_output=True)
    assert run.returncode == 1
    assert b"Time ran out" in run.stderr


def test_no_server_outlives_the_command(tmp_path):
    options = ["--only", BARE.name, "--seconds", "100"]
    with psutil.Popen(command(tmp_path / "out.json", *options), cwd=ROOT) as run:
        try:
            while len(children := run.children()) < 3 and run.poll() is None:
                time.sleep(0.05)
        finally:
            run.terminate()
    assert len(children) == 3
    assert not any(child.is_running() for child in children)
