"""python -m conformance, as the author of another server runs it."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from conformance import outputs
from conformance.__main__ import main
from conformance.environments import ROOT
from conformance.scenarios import SCENARIOS
from conformance.workers import Launch, Worker, free_port, reference_env

SERVER = [sys.executable, "-m", "tests.conformance.flawed_server"]
START = ["--start", shlex.join(SERVER)]
ONE_PASS = [*START, "--path", "/none", "--only", "pause", "--dialect", "interrupt"]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def conformance(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def as_a_process(*args, **options):
    command = [sys.executable, "-m", "conformance", *args]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(command, text=True, timeout=120, **options)


def test_a_failure_is_shown_in_the_table_in_json_and_in_junit(tmp_path):
    reports = ["--json", tmp_path / "out.json", "--junit", tmp_path / "out.xml"]
    only = ["--only", "replay", "--only", "appro*e"]
    done = conformance(*START, "--path", "/loses-results-on-later-turns", *only, *reports)

    assert done.exit_code == 1
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["approve", "convention", "n/a", "pass"] in rows
    assert ["replay", "safety", "n/a", "FAIL"] in rows
    assert '  request:  {"threadId"' in done.stdout
    assert done.stdout.endswith("1 passed, 1 failed, 2 not applicable\n")

    failed = json.loads((tmp_path / "out.json").read_text())["results"][-1]
    assert (failed["scenario"], failed["verdict"], failed["source"]) == ("replay", "fail", "safety")
    assert "RUN_ERROR" in failed["exchanges"][-1]["response"]

    suite = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    assert "400" in suite.find("testcase[@name='replay[interrupt]']/failure").get("message")


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_a_report_on_standard_output_stands_alone(tmp_path, name):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stdout:
        done = as_a_process(*ONE_PASS, "--json", name, stdout=stdout)

    earlier, _, report = log.read_text().partition("\n")
    assert earlier == "earlier"
    assert [each["verdict"] for each in json.loads(report)["results"]] == ["pass"]
    assert "1 passed" in done.stderr


def test_a_closed_pipe_costs_no_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as stdout:
        as_a_process(*ONE_PASS, "--json", tmp_path / "out.json", stdout=stdout)
    assert json.loads((tmp_path / "out.json").read_text())["counts"]["pass"] == 1


def test_a_target_that_is_too_slow_to_start_leaves_earlier_reports_as_they_are(tmp_path):
    reports = {option: tmp_path / option[2:] for option in ("--json", "--junit")}
    for report in reports.values():
        report.write_text("earlier")
    options = [f"{option}={report}" for option, report in reports.items()]
    done = conformance("--start", "sleep 60", "--start-timeout", "0.2", *options)

    assert done.exit_code == 2
    assert "within 0.2 s" in done.stderr
    assert [report.read_text() for report in reports.values()] == ["earlier", "earlier"]


def test_a_report_is_refused_at_a_loop_of_links_or_in_the_place_of_the_known_failures(tmp_path):
    loop, known = tmp_path / "loop", tmp_path / "known.txt"
    loop.symlink_to(loop)
    known.write_text("approve\n")
    (link := tmp_path / "link").hardlink_to(known)
    refusals = {loop: "symbolic links", known: "would overwrite", link: "would overwrite"}
    for file, message in refusals.items():
        done = conformance(*START, "--known-failures", known, "--json", file)
        assert done.exit_code == 2
        assert message in done.stderr
    with known.open("r+") as file:
        done = as_a_process(*START, "--known-failures", "-", "--json", "-", stdin=file, stdout=file)
    assert (done.returncode, known.read_text()) == (2, "approve\n")


def test_a_report_that_cannot_be_written_is_named_and_loses_no_other(tmp_path):
    json_file, junit_file = str(tmp_path / "gone" / "out.json"), tmp_path / "out.xml"
    [problem] = outputs.write({json_file: "{}", str(junit_file): "<testsuite/>"})
    assert problem.startswith(f"Cannot write {json_file!r}")
    assert junit_file.read_text() == "<testsuite/>"


def test_known_failures_are_reported_but_do_not_fail_the_run(tmp_path):
    known = tmp_path / "known.txt"
    run = [*START, "--path", "/gives-the-model-the-answer", "--dialect", "interrupt"]
    run += ["--only", "pause", "--only", "approve"]
    assert conformance(*run, "--write-known-failures", known).exit_code == 1
    assert known.read_text().startswith("approve [interrupt]  # the model saw")

    known.write_text(f"# Ours.\n\n{known.read_text()}pause\nreject[confirm_changes]\n")
    reports = ["--json", tmp_path / "out.json", "--junit", tmp_path / "out.xml"]
    done = conformance(*run, "--known-failures", known, *reports)
    assert done.exit_code == 0
    assert "FAIL" not in done.stdout
    assert done.stdout.splitlines()[-2:] == [
        "pause [interrupt] passed, but is listed as a known failure.",
        "1 passed, 0 failed, 1 known to fail, 0 not applicable",
    ]
    written = json.loads((tmp_path / "out.json").read_text())
    assert written["counts"] == {"pass": 1, "fail": 0, "known": 1, "n/a": 0}
    assert [written["results"][1][key] for key in ("verdict", "known")] == ["fail", True]
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("failures", "skipped")] == ["0", "1"]
    assert suite.find("testcase/skipped").get("message").startswith("known failure: the model")

    # It is listed only for the other dialect.
    assert conformance(*run, "--only", "reject", "--known-failures", known).exit_code == 1


def test_a_run_of_some_scenarios_keeps_the_known_failures_of_the_others(tmp_path):
    known = tmp_path / "known.txt"
    known.write_text("# Ours.\npause  # Slow.\nreject\nrenamed\napprove [interrupt]\n")
    run = [*START, "--path", "/gives-the-model-the-answer", "--dialect", "interrupt"]
    conformance(*run, "--only", "pause", "--only", "approve", "--write-known-failures", known)

    *kept, new = known.read_text().splitlines()
    assert kept == ["# Ours.", "pause [confirm_changes]  # Slow.", "reject", "renamed"]
    assert new.startswith("approve [interrupt]  # the model saw")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"approve\naprove", "line 2: 'aprove' is no scenario"),
        (b"approve reject", "line 1: 'approve reject' is no scenario"),
        (b"cancel [confirm_changes]", "cancel runs in interrupt, not in confirm_changes"),
        (b"\xff", "can't decode"),
    ],
)
def test_a_wrong_list_of_known_failures_is_refused(tmp_path, content, message):
    (tmp_path / "known.txt").write_bytes(content)
    done = conformance(*START, "--known-failures", tmp_path / "known.txt")
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_crash_fails_only_the_scenario_that_causes_it(tmp_path):
    known = tmp_path / "known.txt"
    chosen = ["--only", "decisions/approve", "--only", "text-reply", "--dialect", "interrupt"]
    conformance(*START, "--path", "/crashes-on-resume", *chosen, "--write-known-failures", known)
    assert [line.split()[0] for line in known.read_text().splitlines()] == ["approve"]


def test_an_exit_is_reported_and_the_log_is_kept(tmp_path):
    logs = tmp_path / "logs"
    done = conformance(*START, "--path", "/crashes-on-resume", "--only", "approve", "--logs", logs)
    assert done.exit_code == 1
    assert "the target has exited" in done.stdout
    assert "exited with status 7 and wrote:\nout of \\x1b[31mluck" in done.stdout
    assert "luck" in (logs / "worker-1.log").read_text()


def test_a_second_worker_that_cannot_start_fails_only_its_scenario(tmp_path):
    script = f'mkdir "$CONFORMANCE_DATA/lock" || exit 3; exec {shlex.join(SERVER)}'
    only = ["--only", "approve", "--only", "other-worker", "--dialect", "interrupt"]
    start = ["--start", shlex.join(["sh", "-c", script]), "--path", "/none"]
    done = conformance(*start, *only, "--json", tmp_path / "out.json")
    assert done.exit_code == 1
    passed, failed = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (passed["verdict"], failed["reason"]) == ("pass", "a worker could not start")
    assert "status 3" in failed["output"]


def test_a_path_needs_no_slash_and_progress_goes_to_stderr():
    done = conformance(*START, "--path", "none", "--only", "approve", "--dialect", "interrupt")
    assert done.exit_code == 0
    assert done.stderr.endswith("1/1 approve [interrupt]: pass\n")


def test_the_port_is_filled_in():
    launch = Launch(["{port}", "--port=$PORT", "${PORT}", "$PORTAL"])
    assert launch.on(80) == ["80", "--port=80", "80", "$PORTAL"]


def test_a_running_endpoint_is_judged_without_the_process_scenarios(tmp_path):
    port = free_port()
    env = {**reference_env(f"http://127.0.0.1:{port}", tmp_path), "PYTHONPATH": str(ROOT)}
    worker = Worker(Launch(SERVER, env), "/none", tmp_path / "log")
    try:
        asyncio.run(worker.start())
        only = ["--only", "approve", "--only", "processes", "--dialect", "interrupt"]
        done = conformance("--url", worker.url, "--backend-port", port, *only)
    finally:
        worker.kill()
    assert done.exit_code == 0
    assert done.stdout.endswith("1 passed, 0 failed, 5 not applicable\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "exactly one of"),
        ([*START, "--only", "no-such"], "No scenario or group matches no-such"),
        ([*START, "--only", "approve", "--only", "typo"], "No scenario or group matches typo"),
        ([*START, "--path", "/wrong/path"], "HTTP 404: 404: Not Found"),
        ([*START, "--path", "/crashes"], "exited with status 7 and wrote:\nout of \\x1b[31mluck"),
        (["--url", "localhost", "--backend-port", 1, "--logs", "logs"], "--logs needs"),
        ([*START, "--timeout", 0], "not in the range"),
        ([*START, "--start-timeout", "nan"], "nan is not a number of seconds"),
        ([*START, "--known-failures", "no-such-file"], "No such file"),
        ([*START, "--write-known-failures", "no-such/file"], "'no-such/file': No such file"),
        ([*START, "--json", ""], "Cannot write ''"),
        ([*START, "--json", "x" * 300], "name too long"),
        ([*START, "--logs", __file__], "is a file"),
        ([*START, "--junit", "no-such/"], "Cannot write 'no-such/'"),
        ([*START, "--json", "-", "--junit", "-"], "Two reports cannot both go to '-'"),
        (["--url", "localhost"], "needs --backend-port"),
        (["--url", "localhost", "--backend-port", 1], "not an HTTP URL"),
        (["--start", os.devnull], f"Cannot run {os.devnull}"),
        (["--start", shlex.join([sys.executable, "-c", "exit('no settings')"])], "no settings"),
        (
            [*START, "--path", "/none", "--only", "cancel", "--dialect", "confirm_changes"],
            "applies",
        ),
    ],
)
def test_when_nothing_can_be_judged_the_cause_is_named(args, message):
    done = conformance(*args)
    assert done.exit_code == 2
    assert message in done.stderr


def test_every_scenario_is_listed_with_a_rule():
    assert len({scenario.name for scenario in SCENARIOS}) == len(SCENARIOS)
    assert all(scenario.rule for scenario in SCENARIOS)
    listed = as_a_process("--list", check=True).stdout
    assert len(listed.splitlines()) == len(SCENARIOS)


def test_no_rule_leans_on_the_one_before():
    leaning = re.compile(r"(The same (in|when|under)|So|Nor|In that)\b")
    assert [scenario.name for scenario in SCENARIOS if leaning.match(scenario.rule)] == []


def test_the_suite_imports_nothing_of_the_server():
    code = "import sys, conformance.__main__; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "conformance.scenarios.providers" in loaded
    assert [name for name in loaded if name.startswith(("agui_hitl", "conformance.targets"))] == []
