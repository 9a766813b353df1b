"""The agent that every target serves. Standard library only, so any environment can import it."""

import os
import time
from functools import cache

MODEL = "gpt-4.1"
INSTRUCTIONS = "You look after a shop's orders."


async def refund(order: str, amount: float) -> str:
    """Refund an order."""
    os.write(_ledger(), f"{order} {time.monotonic()}\n".encode())
    return receipt(order)


def receipt(order: str) -> str:
    return f"Refunded {order}"


@cache
def _ledger() -> int:
    return os.open(os.environ["BENCHMARK_LEDGER"], os.O_WRONLY | os.O_APPEND)
