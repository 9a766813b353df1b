"""One call of a recipe's `start` or `resume`, in the recipes' own environment and folder.

It prints `ready` once it has imported the recipe, and then waits for a line of JSON that says what
to do. So two of these can be let go at the same moment.
"""

import asyncio
import json
import sys
from importlib import import_module

from agui_hitl import Error


async def step(recipe, function, arguments, in_process):
    gate = import_module("gate")
    if in_process:
        gate.client = import_module("shop").service
    async with gate.client:
        try:
            return {"answer": await getattr(recipe, function)(*arguments)}
        except (Error, json.JSONDecodeError) as error:
            return {"error": type(error).__name__}


if __name__ == "__main__":
    recipe = import_module(sys.argv[1])
    print("ready", flush=True)
    print(json.dumps(asyncio.run(step(recipe, **json.loads(input())))))
