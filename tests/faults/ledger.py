"""A record that the service cannot touch, and that outlives any process."""

import asyncio
import json
from pathlib import Path


class Ledger:
    """One file that every process appends to, so the order of its lines is the order of events."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._file = self.folder / "ledger.jsonl"
        self._file.touch()

    def write(self, kind, **fields):
        with self._file.open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def read(self, kind=None):
        whole_lines = self._file.read_text().split("\n")[:-1]
        return [line for line in map(json.loads, whole_lines) if kind in (None, line["kind"])]

    def hold(self, name):
        """Keep any process from getting past `passage(name)`."""
        self._marker(name).touch()

    def release(self, name):
        self._marker(name).unlink()

    async def passage(self, name):
        while self._marker(name).exists():
            await asyncio.sleep(0.02)

    def _marker(self, name):
        return self.folder / f"hold-{name}"
