"""Every move that a call can make, and every one that it cannot."""

from itertools import product
from typing import get_args

import pytest

from agui_hitl.core.calls import MOVES, Status
from agui_hitl.core.errors import IllegalMove
from tests.core.making import plain

LEGAL = [
    ("waiting", "ready"),
    ("waiting", "rejected"),
    ("waiting", "expired"),
    ("waiting", "cancelled"),
    ("waiting", "done"),
    ("ready", "running"),
    ("ready", "delegated"),
    ("ready", "cancelled"),
    ("delegated", "done"),
    ("delegated", "failed"),
    ("delegated", "cancelled"),
    ("running", "done"),
    ("running", "failed"),
    ("running", "unknown"),
    ("running", "running"),
    ("running", "ready"),
    ("unknown", "done"),
    ("unknown", "failed"),
    ("unknown", "cancelled"),
    ("failed", "done"),
]
ILLEGAL = [pair for pair in product(get_args(Status), repeat=2) if pair not in LEGAL]


def test_the_table_holds_the_legal_moves_alone():
    assert {(start, end) for start, ends in MOVES.items() for end in ends} == set(LEGAL)


@pytest.mark.parametrize(("start", "end"), LEGAL)
def test_a_legal_move(start, end):
    call = plain(start, attempt="token")
    call.move(end, "result")
    assert (call.status, call.result) == (end, "result")
    assert call.is_open == (end in ("ready", "running", "delegated"))
    # A worker that reports late is known by the attempt.
    assert call.attempt == ("token" if end == "unknown" else None)


@pytest.mark.parametrize(("start", "end"), ILLEGAL)
def test_an_illegal_move_changes_nothing(start, end):
    call = plain(start, result="before", attempt="token")
    with pytest.raises(IllegalMove):
        call.move(end, "after")
    assert (call.status, call.result, call.attempt) == (start, "before", "token")
