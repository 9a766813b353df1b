"""python -m tests.faults.chaos --approvals 2000 --seed 1"""

import asyncio
import shutil
import sys
import tempfile

import click

from tests.faults.chaos.checker import violations
from tests.faults.chaos.fleet import STORES
from tests.faults.chaos.report import report
from tests.faults.chaos.run import run
from tests.faults.ledger import Ledger


@click.command()
@click.option("--approvals", type=click.IntRange(min=1), default=2000, help="At least this many.")
@click.option("--seed", type=int, default=1)
@click.option("--store", type=click.Choice(list(STORES)), default="redis")
def main(approvals, seed, store):
    """Run approvals over three workers under faults, and check the promises against a ledger."""
    ledger = Ledger(tempfile.mkdtemp(prefix="chaos-"))
    asyncio.run(run(ledger, approvals, seed, store))
    lines = ledger.read()
    click.echo(report(lines))
    if violations(lines):
        sys.exit(f"The ledger is kept in {ledger.folder}.")
    shutil.rmtree(ledger.folder)


if __name__ == "__main__":
    main()
