"""Combining the changes that overlapping tools have made to their copies of the state."""

import pytest

from agui_hitl.core import merging

A, B, C, TICKED = {"id": "a"}, {"id": "b"}, {"id": "c"}, {"done": True}


def merged(start, *copies, assigned=(), **defaults):
    changes = [merging.changes(start, copy, assigned, defaults) for copy in copies]
    return merging.merge(start, changes)


@pytest.mark.parametrize(
    ("start", "earlier", "later", "both"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "c": 3}, {"a": 2, "c": 3}),
        ({"by": {}}, {"by": {"a": 1}}, {"by": {"b": 2}}, {"by": {"a": 1, "b": 2}}),
        ({"by": {"a": 1}}, {"by": {}}, {"by": {"a": 1, "b": 2}}, {"by": {"b": 2}}),
        ({"log": []}, {"log": ["a"]}, {"log": ["a"]}, {"log": ["a", "a"]}),
        ({"log": [A]}, {"log": [A, B]}, {"log": [A, C]}, {"log": [A, B, C]}),
        ({"a": 1, "b": "new"}, {"b": "seen"}, {"b": "seen"}, {"b": "seen"}),
        ({"a": 1}, {"a": 1, "b": None}, {"a": True}, {"a": True, "b": None}),
        ({}, {"empty": []}, {"none": {}}, {"empty": [], "none": {}}),
    ],
)
def test_changes_to_different_places_are_both_kept(start, earlier, later, both):
    before = repr(start)
    assert repr(merged(start, earlier, later)) == repr((both, False))
    assert repr(start) == before


@pytest.mark.parametrize(
    ("start", "earlier", "later"),
    [
        (None, "a", "b"),
        (0, 1, 1),
        (None, [1], {"b": 1}),
        # By index, the tick would land on the wrong item.
        ([A, B], [B, A], [A | TICKED, B]),
        ([A, B], [A, B | TICKED], [A, C]),
        ([A, B], [A, B | TICKED], [B]),
        # By field, the later customer would get the earlier one's tick.
        (A | {"done": False}, B | TICKED, C | {"done": False}),
        ({"to": A}, {"to": A | TICKED}, {"to": B}),
    ],
)
def test_of_two_changes_to_one_place_the_later_stands_whole(start, earlier, later):
    assert merged({"key": start}, {"key": earlier}, {"key": later}) == ({"key": later}, True)


def test_a_removal_and_a_change_clash_in_either_order():
    start, changed = {"a": {"b": 1}}, {"a": {"b": 2}}
    assert merged(start, changed, {}) == ({}, True)
    assert merged(start, {}, changed) == (changed, True)


def test_a_clash_costs_only_the_change_that_clashed():
    copies = {"by": {"a": 1}}, {"by": {"b": 1, "c": 1}}, {"by": {"b": 2}}
    assert merged({}, *copies, by={}) == ({"by": {"a": 1, "b": 2}}, True)


@pytest.mark.parametrize(
    ("start", "earlier", "later"), [(None, [1, 2], [3, 4]), ({}, A, TICKED), ("C", "F", "C")]
)
def test_an_assigned_value_is_never_combined(start, earlier, later):
    states = [{"key": value} for value in (start, earlier, later)]
    assert merged(*states, assigned={"key"}) == (states[-1], True)


@pytest.mark.parametrize(
    ("default", "earlier", "later", "both"),
    [
        ([4, 1], [4, 1], [4, 1], [4, 1]),
        (["head"], ["head", "a"], ["head", "b"], ["head", "a", "b"]),
        ({"x": 1}, {"x": 1, "a": 2}, {"x": 1, "a": 2, "b": 3}, {"x": 1, "a": 2, "b": 3}),
    ],
)
def test_a_default_counts_once(default, earlier, later, both):
    assert merged({}, {"key": earlier}, {"key": later}, key=default) == ({"key": both}, False)


def test_a_whole_new_state_assigns_the_keys_that_differ():
    start = {"at": [], "by": []}
    copies = start | {"at": [1], "by": [1]}, start | {"at": [2]}
    changes = [merging.changes(start, copy, (), None) for copy in copies]
    assert merging.merge(start, changes) == ({"at": [2], "by": [1]}, True)
