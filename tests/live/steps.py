"""The steps of the live check. They judge the exchange with the provider, not the model's prose."""

import textwrap
from tempfile import TemporaryDirectory

from agui_hitl import Agent, Service, tool
from agui_hitl.models import OpenAIModel
from tests.support.chat import Chat, user
from tests.support.serving import serving

INSTRUCTIONS = "You keep one value. Change it with apply_delta, and read it with get_value."


class Failed(Exception):
    """A step did not end as it should."""


async def verdicts(model, api):
    """Yield (step, verdict, detail) for each step, on a new service."""
    deltas = []
    with TemporaryDirectory() as folder:
        agent = _agent(OpenAIModel(model, api=api, stall_timeout=120), deltas)
        async with serving(Service(agent, store=f"sqlite:///{folder}/live.db")) as http:
            steps = Steps(http, deltas)
            blocked = False
            for step in (steps.pause, steps.approve, steps.replay, steps.replay_paused):
                name = step.__name__.replace("_", " ")
                if blocked:
                    yield name, "NOT RUN", "An earlier step failed."
                    continue
                try:
                    verdict, detail = "PASS", await step()
                except Exception as error:
                    verdict, blocked = "FAIL", True
                    detail = str(error) if isinstance(error, Failed) else repr(error)
                yield name, verdict, detail


def _agent(model, deltas):
    @tool(approval=True)
    async def apply_delta(delta: float) -> dict:
        """Add a number to the value."""
        deltas.append(delta)
        return {"status": "ok", "value": 100 + sum(deltas)}

    async def get_value() -> dict:
        """Read the value."""
        return {"status": "ok", "value": 100 + sum(deltas)}

    # Few turns, so that a model which goes round in circles costs little.
    return Agent(model, instructions=INSTRUCTIONS, tools=[apply_delta, get_value], max_turns=5)


class Steps:
    """Each step returns what it saw, or raises Failed. Each builds on those before it."""

    def __init__(self, http, deltas):
        self.http, self.deltas = http, deltas
        self.chat = Chat(http, "interrupt")
        self.paused = []

    async def pause(self):
        run = _finished(await self.chat.say("Add 5 to the value."))
        if self.deltas:
            raise Failed("The tool ran without approval.")
        if not self.chat.cards:
            raise Failed(f"The model did not call apply_delta. It said {_quoted(run.text)}.")
        self.paused = list(self.chat.messages)
        return "The model called apply_delta, and the call waits."

    async def approve(self):
        approved = len(self.chat.cards)
        run = _finished(await self.chat.approve())
        if len(self.deltas) != approved:
            raise Failed(f"{approved} calls were approved, and {len(self.deltas)} ran.")
        if self.chat.cards:
            raise Failed("The model called the tool again, as if it had not seen the result.")
        return f"The tool ran with {', '.join(f'{d:g}' for d in self.deltas)}. {_reply(run)}"

    async def replay(self):
        return await self._replay(self.chat.messages)

    async def replay_paused(self):
        """This history has a call without a result, which providers refuse unless it is mended."""
        return await self._replay(self.paused)

    async def _replay(self, history):
        before = list(self.deltas)
        chat = Chat(self.http, "interrupt")
        run = _finished(await chat.send(chat.body(messages=[*history, user("What is the value?")])))
        if self.deltas != before:
            raise Failed("The replay ran the tool.")
        reply = "The model made a new call, which waits." if chat.cards else _reply(run)
        return f"No old call ran. {reply}"


def _finished(run):
    if run.types[-1] == "RUN_ERROR":
        raise Failed(f"{run.error}: {run.last['message']}")
    return run


def _reply(run):
    if not run.text.strip():
        raise Failed("The model's reply was empty.")
    return f"The model said {_quoted(run.text)}."


def _quoted(text):
    return repr(textwrap.shorten(text, 80))
