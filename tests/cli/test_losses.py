"""No text of a saved history goes missing without a remark."""

import copy
import itertools
import json
import random

import pytest

from tests.cli import formats
from tests.cli.driving import run
from tests.cli.histories import MESSAGES, OPENAI
from tests.cli.test_event_logs import GO, LOGS, started
from tests.support.chat import assistant, tool_message, user

SAMPLES = formats.SAMPLES | {"ag-ui": MESSAGES, "openai": OPENAI}
TEXTS = {text for _, text, *_ in formats.CONVERSATION} | {
    "A-1",
    "Refunded.",
    MESSAGES[0]["content"],
}
NEW_FIELDS = ["note", "text", "content", "parts", "output", "reasoning", "refusal", "error"]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def is_whole(part, sample):
    said = {text for text in TEXTS if text in str(sample)}
    return isinstance(part, list) and all(text in str(part) for text in said)


def damaged(sample, chance):
    """Drop, repeat and move messages and parts, add fields, and make each text unique."""
    sample, numbers = copy.deepcopy(sample), itertools.count()
    # The messages are the innermost list that holds the first question and the last reply.
    *_, sample = (each for each in containers(sample) if is_whole(each, sample))
    for _ in range(chance.randrange(4)):
        target = chance.choice(list(containers(sample)))
        if isinstance(target, dict):
            if "model_name" not in target:
                target[chance.choice(NEW_FIELDS)] = formats.REPLY
        elif target:
            item = target.pop(chance.randrange(len(target)))
            for _ in range(chance.randrange(3)):
                target.insert(chance.randint(0, len(target)), copy.deepcopy(item))
    sample, marks = json.loads(json.dumps(sample)), []
    for target in list(containers(sample)):
        for key, value in target.items() if isinstance(target, dict) else ():
            if isinstance(value, str) and value in TEXTS:
                target[key] = f"<{next(numbers)}>"
                marks.append(target[key])
    return sample, marks


@pytest.mark.parametrize("form", SAMPLES)
def test_each_text_is_kept_or_named_and_advice_works(form):
    chance = random.Random(form)
    for _ in range(40):
        sample, marks = damaged(SAMPLES[form], chance)
        saved = json.dumps(sample)
        report = run("check", "-", input=saved, code=(0, 1, 2))
        works = "Add --fix" in report.out or ", valid." in report.out
        result = run("check", "-", "--fix", input=saved, code=0 if works else 2)
        if works:
            assert [mark for mark in marks if mark not in result.out + result.err] == [], saved
            run("check", "-", input=result.out)


def remarks(messages):
    errors = run("check", "-", "--fix", input=json.dumps(messages)).err
    return [line for line in errors.splitlines() if line.startswith("Left out")]


def test_each_removal_is_named():
    broken = {"id": "c", "function": {"name": "f", "arguments": '{"cut": '}}
    messages = [
        {"id": "a", "role": "assistant", "toolCalls": [broken]},
        tool_message("c", "Done.", id="first"),
        tool_message("c", "Done.", id="second"),
        tool_message("other", "Stray.", id="third"),
        {"id": "r", "role": "reasoning", "content": "Hm."},
    ]
    assert remarks(messages) == [
        "Left out messages[0].toolCalls[0].function.arguments: '{\"cut\": '",
        "Left out messages[2].content: 'Done.'",
        "Left out messages[3].content: 'Stray.'",
        "Left out messages[4].content: 'Hm.'",
    ]


def test_a_message_that_is_only_moved_or_renamed_is_not_named():
    messages = [user("A", "u"), assistant(("c", "f", {})), user("B", "u"), tool_message("c", "C")]
    assert remarks(messages) == []


def test_no_wrong_value_gives_a_traceback():
    chance = random.Random(0)
    logs = [[started(GO), *events] for events, _ in LOGS.values()]
    for sample in [*SAMPLES.values(), *logs] * 30:
        sample = json.loads(json.dumps(sample))
        target = chance.choice([each for each in containers(sample) if each])
        key = chance.choice(list(target) if isinstance(target, dict) else range(len(target)))
        target[key] = chance.choice([None, 1, True, "", "x", [], [1], [[]], [{}], {}, {"a": []}])
        run("check", "-", "--fix", input=json.dumps(sample), code=(0, 2))
