"""Everything that can be measured, by name."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks import cpu, footprint, inboxes, latency, storage, streams
from benchmarks.results import Results
from benchmarks.servers import OURS, Lab, Target

_COMPARED = {"latency": latency.measure, "footprint": footprint.measure}
_ON_REDIS = {"storage": storage.measure, "streams": streams.measure, "inboxes": inboxes.measure}
ROWS = [*cpu.WORKLOADS, *_COMPARED, *_ON_REDIS]


async def measure(
    row: str, lab: Lab, targets: Sequence[Target], results: Results, profiles: Path | None = None
) -> None:
    if row in cpu.WORKLOADS:
        await cpu.measure(row, lab, targets, results, profiles)
    elif row in _COMPARED:
        await _COMPARED[row](lab, targets, results)
    elif OURS in targets:
        await _ON_REDIS[row](lab, results)
