"""python -m tests.faults.chaos --approvals 100000 --seed 1"""

import json
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click
import uvloop

from tests.faults.chaos.fleet import STORES, WORKERS
from tests.faults.chaos.record import Record
from tests.faults.chaos.report import judge, report
from tests.faults.chaos.run import Plan, run
from tests.support.released import released_folder


@click.command()
@click.option("--approvals", type=click.IntRange(min=1), default=2000, help="At least this many.")
@click.option("--seed", type=int, default=1)
@click.option("--store", type=click.Choice(list(STORES)), help="Only this one, instead of both.")
@click.option("--clients", type=click.IntRange(min=1), default=48, help="For each store.")
@click.option("--minutes", type=float, help="Stop the load after this long, and fail.")
@click.option("--folder", type=click.Path(path_type=Path), help="A new folder for the results.")
def main(approvals, seed, store, clients, minutes, folder):
    """Run approvals on both stores under faults, and check the promises against a ledger."""
    if folder:
        folder.mkdir(parents=True)
    folder = (folder or Path(tempfile.mkdtemp(prefix="chaos-"))).resolve()
    stores = [store] if store else list(STORES)
    share, seconds = -(-approvals // len(stores)), 60 * (minutes or 10 + approvals / 1000)
    # The first release has no PostgreSQL.
    plans = [Plan(s, share, seed, clients, WORKERS * (s == "redis"), seconds) for s in stores]
    released_folder()  # A forked process would not remove it.
    # A process for each, since one event loop would be slower than the workers.
    with ProcessPoolExecutor(len(plans), multiprocessing.get_context("fork")) as pool:
        results = list(pool.map(_run_and_judge, plans, [folder / each for each in stores]))
    totals = defaultdict(Counter)
    for result in results:
        for title, counts in result["totals"].items():
            totals[title].update(counts)
    passed = all(result["passed"] for result in results)
    summary = {"passed": passed, "totals": totals, "stores": results}
    (folder / "result.json").write_text(json.dumps(summary, indent=2))
    click.echo(report(totals, [each for result in results for each in result["violations"]]))
    for result in results:
        click.echo(f"{result['plan']['store']}: {result['error'] or result['cost']}")
    click.echo(f"The result is in {folder / 'result.json'}.")
    if not passed:
        sys.exit("The run has failed, and its ledger is kept beside the result.")


def _run_and_judge(plan, folder):
    began, error = time.monotonic(), None

    def say(text):
        click.echo(f"{(time.monotonic() - began) / 60:5.1f} min  {plan.store}: {text}", err=True)

    folder.mkdir()
    with closing(Record(folder)) as record:
        try:
            uvloop.run(run(record, plan, say))
        except Exception:  # What has run so far can still be judged.
            error = traceback.format_exc()
        say("checking the ledger")
        totals, examples = judge(record, is_whole=error is None)
    if (made := totals["Work"]["approvals"]) < plan.approvals:
        error = error or f"It ended after {made} of {plan.approvals} approvals."
    passed = not (error or examples)
    if passed:
        shutil.rmtree(folder)
    own, others = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cost = {
        "seconds": round(time.monotonic() - began),
        "driver CPU seconds": round(own.ru_utime + own.ru_stime),
        "workers' and store's CPU seconds": round(others.ru_utime + others.ru_stime),
        "driver's peak MB": own.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10),
    }
    outcome = {"passed": passed, "error": error, "violations": examples}
    return {"plan": asdict(plan), **outcome, "cost": cost, "totals": dict(totals)}


if __name__ == "__main__":
    main()
