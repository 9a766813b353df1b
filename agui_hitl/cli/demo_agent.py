"""The agent of the demo, and the server that it runs in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import uvicorn

from agui_hitl import Approval, tool
from agui_hitl.agent import Agent
from agui_hitl.cli.app import build_app
from agui_hitl.cli.server import listen, url_of
from agui_hitl.models import Model, ModelCall
from agui_hitl.service import Service
from agui_hitl.testing import ProviderRequest, call

_INSTRUCTIONS = (
    "You look after one number. Change it only with apply_delta, and call that at once: the "
    "system asks the user for approval. Do not retry a declined call. Reply in one short sentence."
)


class Counter:
    def __init__(self) -> None:
        self.value = 10.0
        self.changes = 0

    async def get_value(self) -> str:
        """Return the current value."""
        return f"The value is {self.value:g}."

    @tool(approval=Approval(description="Change the value by {delta:+g}"))
    async def apply_delta(self, delta: float) -> str:
        """Change the value by delta."""
        before, self.value = self.value, self.value + delta
        self.changes += 1
        return f"Changed the value from {before:g} to {self.value:g}."


def script(request: ProviderRequest) -> str | ModelCall:
    """Stands in for a model. Like one, it knows only what the history tells it."""
    last = request.messages[-1]
    text: str = last["content"]
    if last["role"] == "user":
        return call("apply_delta", delta=5) if text.startswith("Add") else call("get_value")
    if text.startswith("Changed"):
        return "Done."
    if text.startswith("The value is"):
        return text.replace("The value is", "It is")
    return "Understood. I left the value as it was."


@contextmanager
def served(model: Model, counter: Counter) -> Iterator[str]:
    """Yields the URL of a server on a free loopback port, with a store that is thrown away."""
    agent = Agent(model, instructions=_INSTRUCTIONS, tools=[counter.get_value, counter.apply_delta])
    with TemporaryDirectory(prefix="agui-hitl-demo-") as folder, listen("127.0.0.1", 0) as sock:
        app = build_app(Service(agent, store=f"sqlite:///{folder}/demo.db"))
        config = uvicorn.Config(app, ws="none", log_level="error", timeout_graceful_shutdown=5)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[sock]], daemon=True)
        url = url_of(sock)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
