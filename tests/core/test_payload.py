"""Reading an answer. Only a clear yes is a yes."""

import pytest

from agui_hitl.agui import payload

YES = {"approved": True}


@pytest.mark.parametrize(
    "given",
    [
        *(True, "yes", " Approve ", "APPROVED", "accept", "accepted"),
        *(YES, {"accepted": True}, YES | {"accepted": True}),
        YES | {"steps": [{"status": "enabled"}, "Pay"]},
    ],
)
def test_a_yes(given):
    answer = payload.read("id", given, 3)
    assert (answer.approval_id, answer.says, answer.reason, answer.round) == ("id", "yes", None, 3)


UNCLEAR = 'The answer was not a clear yes, such as {"approved": true}.'
OFF = "The call's step was switched off."


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (False, None),
        ({"approved": False}, None),
        (YES | {"accepted": False}, None),
        ({"approved": False, "reason": "Too much."}, "Too much."),
        ({"approved": False, "reason": {"a": 1}}, '{"a":1}'),
        *((each, UNCLEAR) for each in (None, 1, "", "ok", "yes, but less", [True], {})),
        *(({"approved": each}, UNCLEAR) for each in (1, "true", "yes", None, [True])),
        *((YES | {"steps": each}, OFF) for each in ([], "all", [{"enabled": False}])),
        (YES | {"steps": [{}, {"status": "disabled"}]}, OFF),
    ],
)
def test_a_no(given, reason):
    answer = payload.read("id", given)
    assert (answer.says, answer.reason) == ("no", reason)


@pytest.mark.parametrize(
    ("given", "field", "value"),
    [
        (YES | {"editedArgs": {"a": 1}}, "edited_args", {"a": 1}),
        (YES | {"edited_args": {}}, "edited_args", {}),
        (YES | {"editedArgs": None, "function_arguments": {"a": 1}}, "edited_args", {"a": 1}),
        (YES | {"remember": True}, "remember", True),
        (YES | {"remember": "true"}, "remember", False),
        (YES | {"context": {"code": 1}}, "context", {"code": 1}),
        (YES | {"editArgs": 1, "reason": "Fine."}, "unknown", {"editArgs": 1}),
        ({"answer": "red"}, "text", "red"),
        ("red", "text", "red"),
        ({"approved": False, "answer": "red"}, "text", None),
    ],
)
def test_the_other_fields(given, field, value):
    assert getattr(payload.read("id", given), field) == value


@pytest.mark.parametrize(
    ("text", "says", "reply"),
    [
        ('{"approved": true}', "yes", None),
        ('"yes"', "yes", "yes"),
        ('{"approved": true', "no", '{"approved": true'),
        ("1.50", "no", "1.50"),
    ],
)
def test_the_text_of_a_tool_message(text, says, reply):
    answer = payload.read_text("id", text)
    assert (answer.says, answer.text) == (says, reply)
