"""The tools of the reference agent. Standard library only, so that any environment can use them."""

import asyncio
import json
import os
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

MODEL = "gpt-4.1"
INSTRUCTIONS = "You look after counters."
REBUILD_SECONDS = 1

_opener = build_opener(ProxyHandler({}))


def data_file(name: str) -> Path:
    """A file that all workers share and that outlives them."""
    return Path(os.environ["CONFORMANCE_DATA"]) / name


async def ping() -> str:
    """Check that the tools can be reached."""
    return "pong"


async def get_value(counter: str) -> Any:
    """Read a counter."""
    return await _execute("get_value", counter=counter)


if os.environ.get("CONFORMANCE_OLDER"):

    async def apply_delta(counter: str, delta: int) -> Any:
        """Change a counter."""
        return await _execute("apply_delta", counter=counter, delta=delta)

else:

    async def apply_delta(counter: str, delta: int, unit: str = "points") -> Any:  # type: ignore[misc]
        """Change a counter."""
        return await _execute("apply_delta", counter=counter, delta=delta, unit=unit)


async def pay(counter: str, amount: Decimal) -> Any:
    """Pay into a counter."""
    return await _execute("pay", counter=counter, amount=str(amount))


async def export(counter: str) -> Any:
    """Export a counter."""
    return {"receipt": await _execute("export", counter=counter), "data": b"\xff"}


async def rebuild(counter: str) -> Any:
    """Rebuild a counter."""
    return await _execute("rebuild", counter=counter)


async def rebuild_in_time(counter: str) -> Any:
    """Rebuild a counter."""
    # For frameworks that have no time limit for a tool.
    return await asyncio.wait_for(rebuild(counter), REBUILD_SECONDS)


async def _execute(tool: str, **args: object) -> Any:
    url = f"{os.environ['CONFORMANCE_TOOLS_URL']}/{tool}"
    request = Request(url, json.dumps(args).encode(), {"Content-Type": "application/json"})
    outcome = await asyncio.to_thread(_post, request)
    if outcome.get("fault") == "raise":
        raise RuntimeError("The counter is locked.")
    return object() if outcome.get("fault") == "not-json" else outcome["result"]


def _post(request: Request) -> Any:
    with _opener.open(request) as response:
        return json.load(response)
