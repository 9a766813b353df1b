"""What the provider says."""

import itertools
import json
import re

from agui_hitl.models import TextDelta
from agui_hitl.testing import call
from tests.faults.chaos import mix

_STAND_IN = re.compile("will take the place of this text|joined an identical one")


class Script:
    """A user message is a JSON object with its `story` and a list of `steps`.

    A tool's name makes a call with an order of its own. An object with `tool` and `args` repeats a
    call. A list of steps is a task for the sub-agent.
    """

    def __init__(self, record, random):
        self._record = record
        self._random = random
        self._numbers = itertools.count()

    def reply(self, messages, tools, release):
        asked = requests_in(messages[-1:])
        is_notice = messages[-1]["role"] == "user" and not asked
        steps = asked[0]["steps"] if asked else []
        words = ["One moment." if steps else "That is all.", *_ended(messages, is_notice)]
        calls = [self._call(asked[0], at, tools, release) for at in range(len(steps))]
        return [TextDelta(" ".join(words)), *calls]

    def _call(self, asked, position, tools, release):
        story, task, step = asked["story"], asked.get("task"), asked["steps"][position]
        if isinstance(step, list):
            handed = {"story": story, "task": f"task-{next(self._numbers)}", "steps": step}
            return call("billing", task=json.dumps(handed))
        if isinstance(step, dict):
            return call(step["tool"], **step["args"])
        tool = "pay_later" if step == "pay_remotely" and step not in tools else step
        order = f"{story}#{next(self._numbers)}"
        args = mix.arguments(self._random, tool, order)
        place = task and f"{task}/{position}"
        self._record.write(
            "proposed", story, order=order, tool=tool, args=args, place=place, release=release
        )
        return call(tool, **args)


def requests_in(messages):
    """What users and parents have asked for. The service's notices are in the user's role too."""
    said = [each["content"] for each in messages if each["role"] == "user"]
    return [json.loads(text) for text in said if "notice from the system" not in text]


def _ended(messages, is_notice):
    """Name the calls that a reply speaks of: after a notice, all that have a real result."""
    turns = [each for each in messages if each["role"] == "assistant"]
    results = [each for each in messages if each["role"] == "tool"]
    real = {each["tool_call_id"] for each in results if not _STAND_IN.search(each["content"])}
    calls = [c for turn in (turns if is_notice else turns[-1:]) for c in turn.get("tool_calls", ())]
    return [name_of(each) for each in calls if each["id"] in real]


def name_of(tool_call):
    """Its order, or its task's name. The provider and the clients know a call by different ids."""
    args = json.loads(tool_call["function"]["arguments"])
    return args.get("order") or json.loads(args["task"])["task"]
