"""The chaos run's ledger, which may grow larger than memory."""

import os
import time
import zlib
from collections import defaultdict
from contextlib import ExitStack
from tempfile import TemporaryFile

from msgspec import json

from tests.faults.ledger import Ledger

PILE_BYTES = 8 * 2**20


class Record(Ledger):
    """Each line has a time, on a clock that all processes share, and belongs to a story.

    A story is one conversation or one keyed call. The fleet's lines have the story "".
    """

    def __init__(self, folder):
        super().__init__(folder)
        self._descriptor = os.open(self._file, os.O_WRONLY | os.O_APPEND)

    def write(self, kind, story="", **fields):
        line = {"kind": kind, "story": story, "at": round(time.monotonic(), 4), **fields}
        os.write(self._descriptor, json.encode(line) + b"\n")

    def close(self):
        os.close(self._descriptor)

    def is_held(self, name):
        return self._marker(name).exists()

    def stories(self, pile_bytes=PILE_BYTES):
        """Yield the fleet's lines, and then each story's, with one pile in memory at a time."""
        with ExitStack() as stack:
            count = self._file.stat().st_size // pile_bytes + 1
            piles = [stack.enter_context(TemporaryFile(dir=self.folder)) for _ in range(count)]
            fleet = []
            for text in stack.enter_context(self._file.open("rb")):
                if (line := json.decode(text))["story"]:
                    piles[zlib.crc32(line["story"].encode()) % count].write(text)
                else:
                    fleet.append(line)
            yield fleet
            for pile in piles:
                pile.seek(0)
                stories = defaultdict(list)
                for line in map(json.decode, pile):
                    stories[line["story"]].append(line)
                yield from stories.values()


def story_of(order):
    return order.partition("#")[0]
