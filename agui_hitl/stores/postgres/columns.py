"""Turning commits into the arrays that `apply_commits` in sql/writing.sql takes."""

from collections.abc import Iterable, Sequence
from typing import Any

from agui_hitl.stores.base import Commit, encode, size_of

_BATCH_BYTES = 4 * 2**20


def fitting(commits: Sequence[Commit]) -> int:
    """Count the commits that can go first as one batch: of distinct documents, and not too big."""
    keys: set[str] = set()
    size = 0
    for commit in commits:
        if commit.key in keys or size > _BATCH_BYTES:
            break
        keys.add(commit.key)
        size += size_of(commit)
    return len(keys)


def columns_of(commits: Sequence[Commit]) -> list[list[Any]]:
    """Make one table for each kind of change, and return all their columns.

    A row names its commit by its number in the batch, which starts at 1.
    """
    documents: list[tuple[Any, ...]] = []
    parts: list[tuple[Any, ...]] = []
    events: list[tuple[Any, ...]] = []
    records: list[tuple[Any, ...]] = []
    entries: list[tuple[Any, ...]] = []
    for number, commit in enumerate(commits, 1):
        expected = None if commit.expected is None else encode(commit.expected)
        wake_at = None if commit.wake_at is None else float(commit.wake_at)
        key, version, count = encode(commit.key), encode(commit.version), len(commit.events)
        documents.append((key, expected, version, commit.head, wake_at, count))
        parts += ((number, *part) for part in commit.parts.items())
        events += ((number, *event) for event in enumerate(commit.events, -count))
        records += (
            (number, encode(record.id), encode(record.order), _array(record.tags), record.body)
            for record in commit.records
        )
        entries += ((number, body) for body in commit.journal)
    tables = (documents, 6), (parts, 3), (events, 3), (records, 5), (entries, 2)
    return [[row[column] for row in rows] for rows, width in tables for column in range(width)]


def _array(tags: Iterable[str]) -> str:
    """Write tags as the text of a bytea[], since an array cannot hold arrays of unequal length."""
    return "{" + ",".join([rf"\\x{encode(tag).hex()}" for tag in dict.fromkeys(tags)]) + "}"
