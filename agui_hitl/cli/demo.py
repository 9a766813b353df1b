"""`agui-hitl demo`, which shows a pause, an approval and a replay as three POSTs to a server."""

import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryDirectory

import click
import uvicorn

from agui_hitl import Approval, tool
from agui_hitl.agent import Agent
from agui_hitl.cli import cards
from agui_hitl.cli.app import build_app
from agui_hitl.cli.client import ServiceClient, user_message
from agui_hitl.cli.server import listen, url_of
from agui_hitl.cli.terminal import Failed, fitted, one_line
from agui_hitl.cli.transcript import as_text
from agui_hitl.core.jsontext import Json
from agui_hitl.core.values import CONFIRM_TOOL, new_id
from agui_hitl.models import Model, ModelCall, OpenAIModel
from agui_hitl.service import Service
from agui_hitl.testing import ProviderRequest, StrictProvider, call

_COLOURS = {"+": "green", "-": "red"}
_INSTRUCTIONS = (
    "You look after one number. Change it only with apply_delta, and call that at once: the "
    "system asks the user for approval. Do not retry a declined call. Reply in one short sentence."
)


class Counter:
    """The number that the demo's agent looks after, with the two tools that use it."""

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
    """Reply in place of a model. Like a model, it knows only what the history tells it."""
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
    """Serve the agent on a free loopback port with a temporary store, and yield its URL."""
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


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Approve without asking.")
@click.option("--model", default="gpt-4.1", show_default=True, help="Used if there is a key.")
def demo(yes: bool, model: str) -> None:
    """See a pause, an approval and a replay, on a real server.

    With OPENAI_API_KEY set it uses a real model, and otherwise a scripted one.
    """
    if not model.strip():
        raise click.UsageError("--model needs a name.")
    # Silence the log, since the step that meets a failure reports it.
    logging.getLogger("agui_hitl").addHandler(logging.NullHandler())
    counter = Counter()
    with ExitStack() as stack:
        if os.environ.get("OPENAI_API_KEY"):
            about = f"{one_line(model)}, since OPENAI_API_KEY is set"
        else:
            provider = stack.enter_context(StrictProvider(script))
            os.environ.update(
                OPENAI_BASE_URL=provider.base_url, OPENAI_API_KEY="scripted", no_proxy="127.0.0.1"
            )
            about = "scripted, since OPENAI_API_KEY is not set, and as strict as OpenAI"
        url = stack.enter_context(served(OpenAIModel(model), counter))
        click.secho(
            "agui-hitl: a tool call waits for a person, and the history stays valid", bold=True
        )
        _say(f"\n{_dim('server')}  {url}, on a temporary SQLite file")
        _say(f"{_dim('model')}   {about}")
        _say(f"{_dim('tools')}   get_value, and apply_delta, which needs approval")
        _tour(stack.enter_context(closing(ServiceClient(url))), counter, yes)


def _tour(client: ServiceClient, counter: Counter, yes: bool) -> None:
    thread_id = new_id()

    _step(1, "Pause", 'POST / with "Add 5 to the value."')
    snapshot = _post(client, thread_id, [], user_message("Add 5 to the value."))
    if not _cards(snapshot):
        raise Failed("The model did not call apply_delta, so there is nothing to approve.")
    _say(f"\nThe run has ended, and the pause waits in the store.\n{_status(counter)}")

    # A real model may ask more than once.
    while waiting := _cards(snapshot):
        answers = [_answer(card, yes) for card in waiting]
        is_yes = any(json.loads(answer["content"])["accepted"] for answer in answers)
        _step(2, "Approve" if is_yes else "Reject", "POST / with that snapshot and the answer")
        snapshot = _post(client, thread_id, [*snapshot, *answers])
        result = "its real result" if is_yes else "the refusal"
        _say(f"\nThe card and its answer are gone, and the call is followed by {result}.")
        _say(_status(counter))

    _step(3, "Replay", 'POST / to a new thread with that snapshot and "What is the value now?"')
    _post(client, new_id(), snapshot, user_message("What is the value now?"))
    _say(f"\nThe provider accepted the history, and nothing in it ran again.\n{_status(counter)}")

    click.secho("\nNext", bold=True)
    _say(f"agui-hitl serve app:service   {_dim('serve your own agent')}")
    _say(f"agui-hitl chat                {_dim('talk to it')}")
    _say(f"agui-hitl check history.json  {_dim('find out why a saved history gets a 400')}")


def _post(client: ServiceClient, thread_id: str, held: list[Json], *new: Json) -> list[Json]:
    """Make one run, show how its snapshot differs from the `held` messages, and return it."""
    sent = [*held, *new]
    empty: Json = {"tools": [], "context": [], "state": {}}
    body = {"threadId": thread_id, "runId": new_id(), "messages": sent, **empty}
    snapshot: list[Json] = []
    for frame in client.frames("POST", "/", body):
        match json.loads(frame.data):
            case {"type": "MESSAGES_SNAPSHOT", "messages": messages}:
                snapshot = messages
            case {"type": "RUN_ERROR", "message": message}:
                raise Failed(f"{message}\nWithout OPENAI_API_KEY, the demo uses a scripted model.")
    _say(_dim("The MESSAGES_SNAPSHOT that came back (+ new, - gone):") + "\n")
    for mark, message in _changes(held, snapshot):
        for role, text in _lines(message):
            start = f"{mark} {role:<10} "
            _say(click.style(start + fitted(one_line(text), len(start) + 2), fg=_COLOURS.get(mark)))
    return snapshot


def _changes(before: list[Json], after: list[Json]) -> Iterator[tuple[str, Json]]:
    old, kept = {each["id"] for each in before}, {each["id"] for each in after}
    yield from ((" " if each["id"] in kept else "-", each) for each in before)
    yield from (("+", each) for each in after if each["id"] not in old)


def _lines(message: Json) -> Iterator[tuple[str, str]]:
    role = message["role"]
    if message.get("content") and role != "reasoning":
        yield role, as_text(message["content"])
    for function in (each["function"] for each in message.get("toolCalls", ())):
        name, arguments = function["name"], json.loads(function["arguments"])
        if name == CONFIRM_TOOL:
            yield role, f"{name}(...), the card for {arguments['function_name']}"
        else:
            listed = ", ".join(f"{key}={json.dumps(value)}" for key, value in arguments.items())
            yield role, f"{name}({listed})"


def _cards(snapshot: list[Json]) -> list[Json]:
    calls = [call for message in snapshot for call in message.get("toolCalls", ())]
    return [call for call in calls if call["function"]["name"] == CONFIRM_TOOL]


def _answer(card: Json, yes: bool) -> Json:
    steps = json.loads(card["function"]["arguments"])["steps"]
    question = "\n  " + click.style(f"{one_line(steps[0]['description'])}?", fg="yellow", bold=True)
    if yes or not sys.stdin.isatty():
        why = "--yes was given" if yes else "there is no terminal to ask"
        click.echo(f"{question} Yes. {_dim(f'The demo answers itself, since {why}.')}")
        accepted = True
    else:
        cards.discard_typeahead()
        accepted = click.confirm(question, default=None, prompt_suffix=" ")
    content = json.dumps({"accepted": accepted, "steps": steps})
    return {"id": new_id(), "role": "tool", "toolCallId": card["id"], "content": content}


def _step(number: int, title: str, request: str) -> None:
    click.echo(f"\n{click.style(f'{number}. {title}', bold=True, fg='cyan')}")
    _say(request)


def _status(counter: Counter) -> str:
    times = {0: "has not run", 1: "ran once"}.get(counter.changes, f"ran {counter.changes} times")
    return click.style(f"apply_delta {times}, and the value is {counter.value:g}.", bold=True)


def _say(text: str) -> None:
    click.echo("\n".join(line and f"  {line}" for line in text.split("\n")))


def _dim(text: str) -> str:
    return click.style(text, dim=True)
