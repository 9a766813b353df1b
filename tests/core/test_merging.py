"""Combining the changes that overlapping tools have made to their copies of the state."""

import pytest

from agui_hitl.core.merging import Merge

A, B, TICKED = {"id": "a"}, {"id": "b"}, {"done": True}


@pytest.mark.parametrize(
    ("base", "earlier", "later", "merged"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "c": 3}, {"a": 2, "c": 3}),
        ({}, {"by": {"a": 1}}, {"by": {"b": 2}}, {"by": {"a": 1, "b": 2}}),
        ({"log": None}, {"log": ["a"]}, {"log": ["a"]}, {"log": ["a", "a"]}),
        ([A, B], [A | TICKED, B, 1], [A, B | TICKED, 2], [A | TICKED, B | TICKED, 1, 2]),
        ({"a": 1, "b": "new"}, {"b": "seen"}, {"b": "seen"}, {"b": "seen"}),
        ({"a": 1}, {"a": 1, "b": None}, {"a": True}, {"a": True, "b": None}),
    ],
)
def test_changes_to_different_places_are_both_kept(base, earlier, later, merged):
    merge = Merge()
    assert (repr(merge.of(base, earlier, later)), merge.has_clashed) == (repr(merged), False)


@pytest.mark.parametrize(
    ("base", "earlier", "later"),
    [
        ({}, {"last": "a"}, {"last": "b"}),
        ({"count": 0}, {"count": 1}, {"count": 1}),
        ({"a": {"b": 1}}, {"a": {"b": 2}}, {}),
        ({"a": {}}, {}, {"a": {"b": 2}}),
        ({}, {"a": [1]}, {"a": {"b": 1}}),
        # By index, the tick would land on the wrong item.
        ([A, B], [B, A], [A | TICKED, B]),
        ([A, B], [A | TICKED, B], [{"id": "c"}, A, B]),
        ([A, B], [A, B | TICKED], [B]),
    ],
)
def test_of_two_changes_to_one_place_the_later_stands(base, earlier, later):
    merge = Merge()
    assert (merge.of(base, earlier, later), merge.has_clashed) == (later, True)
