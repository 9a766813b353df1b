import pytest

from agui_hitl.models.openai.validity import problems

USER = {"role": "user", "content": "Hi"}


def calling(*ids, name="f", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id):
    return {"role": "tool", "tool_call_id": id, "content": ""}


def test_results_may_come_in_any_order_and_a_later_turn_may_use_an_id_again():
    history = [USER, calling("a", "b"), result("b"), result("a"), calling("a"), result("a"), USER]
    assert problems(history) == []


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([USER, calling("a", "b", "c"), result("b")], [(1, "response messages: a, c")]),
        ([USER, result("a")], [(1, "No earlier call has the id 'a'")]),
        (
            [calling("a"), USER, result("a")],
            [(0, "response messages: a"), (2, "directly follow its call in messages[0]")],
        ),
        ([calling("a"), result("a"), result("a")], [(2, "already has its result in messages[1]")]),
        ([calling("a", "a"), result("a")], [(0, "Two of its calls have the id 'a'")]),
        ([{**calling(), "content": "Hi"}], [(0, "non-empty array")]),
        ([{"role": "assistant"}], [(0, "needs 'content' or 'tool_calls'")]),
        ([{"role": "user", "content": []}], [(0, "empty array")]),
        ([{"role": "user", "content": 5}], [(0, "string or an array")]),
        ([{**calling("a"), **USER}], [(0, "Only an assistant")]),
        ([calling("x" * 41), result("x" * 41)], [(0, "41 characters")]),
        ([calling("a", name="a.b"), result("a")], [(0, "'a.b'")]),
        ([calling("a", arguments='{"a": 1'), result("a")], [(0, "JSON object")]),
        ([calling("a", arguments="[]"), result("a")], [(0, "JSON object")]),
        ([calling([])], [(0, "needs an 'id'")]),
        ([result({})], [(0, "needs a 'tool_call_id'")]),
        ([{"role": "assistant", "tool_calls": [None]}], [(0, "with a 'function'")]),
        ([{"role": ["robot"]}, None], [(0, "'role' must be"), (1, "must be an object")]),
    ],
)
def test_each_fault_is_placed_and_explained(messages, expected):
    for problem, (index, words) in zip(problems(messages), expected, strict=True):
        assert problem.index == index
        assert words in problem.explanation
        assert str(problem).startswith(f"messages[{index}]: ")
