"""What the provider says, and how it fails."""

import asyncio
import itertools
import json
import re

from agui_hitl.core.errors import ModelError
from agui_hitl.testing import call

STALL_SECONDS = 4
"""Past the adapter's `stall_timeout`."""
_STAND_IN = re.compile("will take the place of this text|joined an identical one")


class Script:
    """A user message is a JSON list of steps.

    A tool's name makes a call with an order of its own. An object with `tool` and `args` repeats a
    call. A list of steps is a task for the sub-agent.
    """

    def __init__(self, ledger, random):
        self.faulty = True
        self._ledger = ledger
        self._random = random
        self._orders = itertools.count()

    async def reply(self, request):
        luck = self._random.random() if self.faulty else 1
        if luck < 0.02:
            self._ledger.write("fault", name="provider error")
            return ModelError(
                "Overloaded.", code=self._random.choice(["model_rate_limit", "other"])
            )
        if luck < 0.04:
            self._ledger.write("fault", name="provider error in mid-reply")
            return ["Let me see.", ModelError("Broke off.")]
        if luck < 0.05:
            self._ledger.write("fault", name="provider stall")
            await asyncio.sleep(STALL_SECONDS)
        last = request.messages[-1]
        is_notice = last["role"] == "user" and "notice from the system" in last["content"]
        asked = json.loads(last["content"]) if last["role"] == "user" and not is_notice else []
        task, steps = (asked["task"], asked["steps"]) if isinstance(asked, dict) else (None, asked)
        ended = _ended(request.messages, is_notice)
        words = " ".join(["One moment." if steps else "That is all.", *ended])
        return [words, *(self._call(step, task, at) for at, step in enumerate(steps))]

    def _call(self, step, task, position):
        if isinstance(step, list):
            handed = {"task": f"task-{next(self._orders)}", "steps": step}
            return call("billing", task=json.dumps(handed))
        if isinstance(step, dict):
            return call(step["tool"], **step["args"])
        order, amount = f"order-{next(self._orders)}", self._random.randrange(1, 1000)
        place = task and f"{task}/{position}"
        self._ledger.write("proposed", tool=step, order=order, amount=amount, place=place)
        return call(step, order=order, amount=amount, seconds=self._random.choice([0, 0.1, 0.3, 1]))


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
