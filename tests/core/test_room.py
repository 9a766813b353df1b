"""How much more a thread takes."""

import pytest

from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import TooLarge
from agui_hitl.core.limits import Limits, Room
from tests.core.making import calls, thread_of

# A thread holds 10,000 bytes, and has a reserve of 10,000 more.
SMALL = {"thread_bytes": 10_000, "body_bytes": 80_000}


def room(chars=1, items=0, **limits):
    thread = thread_of(Message("u1", "x" * chars))
    thread.state.value = [0] * items
    return Room(thread, Limits(**limits))


def refusal(room, answering):
    try:
        room.check(answering)
    except TooLarge as error:
        return error.code
    return None


@pytest.mark.parametrize(
    ("given", "takes_message", "takes_answer"),
    [
        ({"chars": 9_000, **SMALL}, True, True),
        ({"chars": 11_000, **SMALL}, False, True),
        ({"chars": 21_000, **SMALL}, False, False),
        ({"chars": 5_000, "body_bytes": 8_000}, True, True),
        ({"chars": 6_500, "body_bytes": 8_000}, False, True),
        ({"items": 800, "values": 1_000}, True, True),
        ({"items": 940, "values": 1_000}, False, True),
        ({"items": 1_000, "values": 1_000}, False, False),
    ],
)
def test_answers_may_use_the_reserve(given, takes_message, takes_answer):
    for answering, takes in ((False, takes_message), (True, takes_answer)):
        assert refusal(room(**given), answering) == (None if takes else "thread_too_large")


@pytest.mark.parametrize(("count", "code"), [(9, None), (10, "thread_too_large")])
def test_the_last_tenth_of_the_messages_is_for_answers(count, code):
    full = Room(thread_of(*(Message(f"u{n}", "x") for n in range(count))), Limits(messages=10))
    assert (refusal(full, False), refusal(full, True)) == (code, None)


@pytest.mark.parametrize(
    ("turn", "limits", "fits"),
    [
        (Turn("a1", "x" * 14_000), SMALL, True),
        (Turn("a1", "x" * 16_000), SMALL, False),
        (Turn("a1", calls=calls("ready ready")), {"messages": 4}, True),
        (Turn("a1", calls=calls("ready asks")), {"messages": 4}, False),
        (Turn("a1", calls=calls("ready ready"), reasoning="Hm."), {"messages": 4}, False),
        (Turn("a1", echo={"items": [0] * 1_000}), {"values": 1_000}, False),
    ],
)
def test_whether_a_turn_fits(turn, limits, fits):
    assert Room(thread_of(Message("u1", "x")), Limits(**limits)).takes_turn(turn) is fits


@pytest.mark.parametrize(
    ("given", "state", "fits"),
    [
        (SMALL, "x" * 9_000, True),
        (SMALL, "x" * 11_000, False),
        ({"chars": 11_000, "items": 5, **SMALL}, [0], True),
        ({"values": 1_000}, [0] * 700, True),
        ({"values": 1_000}, [0] * 850, False),
    ],
    ids=["small", "large", "shrinks in a full thread", "few values", "many values"],
)
def test_whether_a_state_fits(given, state, fits):
    assert room(**given).takes_state(state) is fits
