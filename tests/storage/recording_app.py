"""For a released worker: its tools write to the file `ran` in the folder `RECORDS`."""

import asyncio
import os
from pathlib import Path

from agui_hitl.testing import ScriptedModel, call
from tests.storage.office import Office

HELD = 99
"""A tool with this argument returns only once the folder has a file `finish`."""


def reply(request):
    """A message names a tool, and then the argument of each call."""
    last = request.history[-1]
    if hasattr(last, "calls"):
        return "Done."
    name, *numbers = last.content.split()
    key = "order" if name == "ship" else "amount"
    return [call(name, **{key: int(number)}) for number in numbers] or call(name)


class Recording(Office):
    async def work(self, context, name, argument):
        folder = Path(os.environ["RECORDS"])
        with (folder / "ran").open("a") as ran:
            print(context.thread_id, name, argument, file=ran)
        while argument == HELD and not (folder / "finish").exists():
            await asyncio.sleep(0.01)
        return f"{name} {argument}, by the release"


service = Recording().service(ScriptedModel(reply))
