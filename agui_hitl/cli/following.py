"""Following a stream of the service across restarts."""

import time
from collections.abc import Iterator
from typing import Any, TypeVar

from agui_hitl.cli.client import Client
from agui_hitl.cli.exits import Failed, Unreachable
from agui_hitl.cli.terminal import note
from agui_hitl.core.errors import NotFound
from agui_hitl.operations.schemas import Problem

T = TypeVar("T")

_RETRY_SECONDS = 1.0


def follow(
    client: Client, path: str, kind: type[T], after: str | None, **query: Any
) -> Iterator[T]:
    """Goes on after the last event seen. Only a service that never answered is given up on."""
    was_up = is_up = False
    while True:
        try:
            for frame in client.frames("GET", path, after=after, **query):
                if not is_up:
                    note(f"Watching {client.url}. Ctrl-C ends it.")
                was_up = is_up = True
                after = frame.id or after
                if frame.event == "error":
                    problem = client.parse(Problem, frame.data)
                    if problem.code == NotFound.code:
                        raise Failed(problem.detail)
                elif frame.data:
                    yield client.parse(kind, frame.data)
            was_up = True
        except Unreachable:
            if not was_up:
                raise
        if is_up:
            note("The connection was lost. Reconnecting.")
        is_up = False
        time.sleep(_RETRY_SECONDS)
