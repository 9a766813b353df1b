"""What the command line, a fork and an older worker make of live work."""

import pytest

from agui_hitl import ToolContext, tool
from agui_hitl.cli.transcript import Transcript
from agui_hitl.testing import call
from tests.support.released import released_worker


async def job(note: str, ctx: ToolContext) -> str:
    await ctx.progress("Halfway.")
    return "Over."


@pytest.fixture
async def chat(chat_with):
    chat = await chat_with(call("job", note="a b"), "Done.", tools=[job], stream_arguments=True)
    chat.run = await chat.say("Go.")
    return chat


async def test_a_transcript_has_the_whole_call_and_its_progress(chat, capsys):
    transcript = Transcript()
    transcript.skip(chat.messages[0]["id"])
    for event in chat.run.events:
        transcript.event(event)
    printed = capsys.readouterr().out.splitlines()
    assert printed == [
        'call       job {"note": "a b"}',
        "progress   Halfway.",
        "result     Over.",
        "assistant  Done.",
    ]


@pytest.mark.parametrize("at", [1, 2])
async def test_a_fork_keeps_the_result_that_follows_progress(chat, at):
    fork = await chat.service.threads.fork(chat.thread_id, at=chat.messages[at]["id"])
    assert fork.messages[-1]["content"] == "Over."


OLD_APP = """
from agui_hitl import Agent, Service, tool
from agui_hitl.testing import ScriptedModel

@tool(approval=True)
def carry_out(steps: list[str]) -> str:
    return "Over."

service = Service(Agent(ScriptedModel("Done."), tools=[carry_out]))
"""


@pytest.mark.programs
@pytest.mark.parametrize("dialect", ["confirm_changes"])
async def test_a_released_worker_cannot_run_steps_that_were_left_out(
    chat_with, sqlite_url, tmp_path
):
    @tool(approval=True)
    def carry_out(steps: list[str]) -> str:
        return " ".join(steps)

    chat = await chat_with(call("carry_out", steps=["Pack", "Go"]), "Done.", tools=[carry_out])
    await chat.say("Plan.")
    answer = chat.answering({"accepted": True, "steps": ["Go"]})
    (app := tmp_path / "old.py").write_text(OLD_APP)
    async with released_worker(f"{app}:service", sqlite_url) as old:
        assert (await old.post("/", json=answer)).status_code == 500
    await chat.send(answer)
    assert chat.results[0]["content"] == "Go"
