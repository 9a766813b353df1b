"""The file in which the tool notes each execution, as the benchmark reads it."""

from collections import defaultdict
from pathlib import Path

from conformance.verdicts import require


class Ledger:
    def __init__(self, path: Path) -> None:
        path.write_text("")
        self.path = path
        self._position = 0
        self._starts: defaultdict[str, list[float]] = defaultdict(list)
        self._approvals: dict[str, float] = {}

    def approve(self, order: str, at: float) -> None:
        self._approvals[order] = at

    def delay(self, order: str) -> float:
        """Seconds from the approval to the start of the tool."""
        self._read()
        self._check(order)
        return self._starts[order][0] - self._approvals[order]

    def audit(self) -> None:
        """Also finds executions that came late, or for orders that nobody approved."""
        self._read()
        for order in {*self._starts, *self._approvals}:
            self._check(order)

    def _check(self, order: str) -> None:
        starts, approved = self._starts[order], self._approvals.get(order, float("inf"))
        require(len(starts) == 1, f"the tool ran {len(starts)} times for one call", order)
        require(starts[0] >= approved, "the tool ran without an approval", order)

    def _read(self) -> None:
        with self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    order, at = line.decode().split()
                    self._starts[order].append(float(at))
