"""Results with images, structured data or a failure: from the tool to the model and the client."""

import asyncio
import base64
import json
import subprocess

import pytest
from ag_ui.core import DataSource, ImagePart
from openai import AsyncOpenAI

from agui_hitl import Agent, Limits, OpenAIModel, Service, ToolOutput, tool
from agui_hitl.core.errors import ModelError
from agui_hitl.testing import ScriptedModel, StrictProvider, call
from agui_hitl.tools.output import NotSent
from tests.support.chat import Chat
from tests.support.processes import ROOT
from tests.support.released import released_worker
from tests.support.serving import serving

PIXELS = base64.b64encode(b"pixels").decode()
DRAW = call("draw")


def image(data=PIXELS):
    return {"type": "image", "source": {"type": "data", "value": data, "mimeType": "image/png"}}


def text(words):
    return {"type": "text", "text": words}


def drawing(*args, **options):
    @tool
    async def draw():
        return ToolOutput(*args, **options)

    return draw


CHART = drawing(["Sales:", image()], structured={"total": 5})


async def test_parts_and_data_reach_a_client_and_replay_on_a_new_thread(chat_with):
    typed = ImagePart(source=DataSource(value=PIXELS, mime_type="image/png"))
    draw = drawing(["Sales:", typed], structured={"total": 5})
    chat = await chat_with([draw], DRAW, "Done.", "Again.")
    run = await chat.say("Draw.")
    assert run.of("TOOL_CALL_RESULT")[0]["content"] == "Sales:"
    [result] = chat.results
    assert result["content"] == [text("Sales:"), image()]
    assert result["metadata"] == {"status": "done", "structured": {"total": 5}}

    replay = chat.tab()
    replay.thread_id = "another"
    await replay.say("And?")
    assert replay.results == [result]


async def test_a_client_without_a_version_gets_text_and_the_thread_keeps_the_parts(chat_with):
    chat = await chat_with([CHART], DRAW, "Done.", "Again.")
    chat.dialect = "confirm_changes"
    await chat.say("Draw.")
    assert chat.results[0]["content"].startswith("Sales:\n[An attachment (image) was left out")
    assert not (await chat.say("And?")).of("TOOL_CALL_RESULT")
    chat.dialect = "interrupt"
    await chat.connect()
    assert chat.results[0]["content"] == [text("Sales:"), image()]


@pytest.mark.programs
async def test_real_clients_before_and_after_1_0_take_the_result():
    program = """
    const seen = [];
    for (const version of ["0.0.42", "0.0.59", "1.0.5"]) {
      const { HttpAgent } = await import(`client-${version}`);
      const agent = new HttpAgent({ url: process.argv[1] });
      for (const id of ["first", "second"]) {
        agent.addMessage({ id, role: "user", content: "Draw." });
        await agent.runAgent();
      }
      seen.push(agent.messages.filter((each) => each.role === "tool").map((each) => each.content));
    }
    console.log(JSON.stringify(seen));
    """
    model = ScriptedModel(*[DRAW, "Done.", "Again."] * 3)
    async with serving(Service(Agent(model, tools=[CHART]), store="memory://")) as http:
        command = ["node", "--input-type=module", "-e", program, str(http.base_url)]
        ran = await asyncio.to_thread(
            subprocess.run, command, cwd=ROOT / "conformance/clients", capture_output=True
        )
    assert ran.returncode == 0, ran.stderr
    [oldest], [older], [current] = json.loads(ran.stdout)
    assert oldest == older
    assert "(image) was left out" in older
    assert current == [text("Sales:"), image()]


@pytest.mark.parametrize(
    ("output", "status", "content"),
    [
        (ToolOutput("No funds.", failed=True), "failed", "No funds."),
        (ToolOutput(structured={"at": (1, b"a")}), "done", '{"at":[1,"a"]}'),
        (ToolOutput([]), "done", ""),
        (ToolOutput(image()), "done", [image()]),
        (ToolOutput([image() | {"extra": 1, "id": None}]), "done", [image()]),
    ],
)
async def test_what_an_output_becomes(chat_with, output, status, content):
    chat = await chat_with([drawing(**vars(output))], DRAW, "Done.")
    await chat.say("Draw.")
    assert (chat.statuses, chat.results[0]["content"]) == ([status], content)


async def test_a_part_that_is_not_valid_costs_neither_the_others_nor_the_chat(chat_with):
    bad = [{"type": "image"}, {"type": "text", "text": 5}, {"type": "film"}, None]
    chat = await chat_with([drawing([*bad, "\ud800", image()])], DRAW, "Done.", "Again.")
    await chat.say("Draw.")
    *notes, odd, kept = chat.results[0]["content"]
    assert [note["text"][:20] for note in notes] == ["[A part was left out"] * len(bad)
    assert (odd, kept, chat.statuses) == (text("\ufffd"), image(), ["done"])
    assert (await chat.say("And?")).text == "Again."


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("output", "named", "keeps_image"),
    [
        (ToolOutput([image("A" * 200_000), image()]), "has no room for it", True),
        (ToolOutput([image("A" * 60_000)] * 2 + [image()]), "has no room for it", True),
        (ToolOutput(["a" * 600, image(), "b" * 600]), "Cut here: 200 more characters", True),
        (ToolOutput([image(), *"a" * 1_500]), "Cut here: 502 more parts", True),
        (ToolOutput([image() | {"metadata": nested(61)}]), "has no room for it", False),
        (ToolOutput([image()], structured="a" * 1_000), "was not kept", True),
        (ToolOutput([image()], structured=nested(61)), "was not kept", True),
    ],
)
async def test_what_passes_a_limit_is_named_and_the_chat_goes_on(
    chat_with, output, named, keeps_image
):
    limits = Limits(thread_bytes=100_000, result_chars=1_000)
    chat = await chat_with([drawing(**vars(output))], DRAW, "Done.", "Again.", limits=limits)
    await chat.say("Draw.")
    [result] = chat.results
    assert named in json.dumps(result)
    assert (image() in result["content"], chat.statuses) == (keeps_image, ["done"])
    assert (await chat.say("And?")).text == "Again."


async def converse(name, api, *replies):
    """Gives the provider's requests of two runs."""
    with StrictProvider(*replies) as provider:
        async with AsyncOpenAI(base_url=provider.base_url, api_key="any") as client:
            agent = Agent(OpenAIModel(name, client=client, api=api), tools=[CHART])
            async with serving(Service(agent, store="memory://")) as http:
                chat = Chat(http)
                assert (await chat.say("Draw.")).text == "Done."
                assert (await chat.say("And?")).text == "Again."
    assert not provider.refusals
    return provider.requests


@pytest.mark.parametrize(("name", "bridge"), [("gpt", []), ("mistral", ["assistant"])])
async def test_chat_completions_gets_images_after_all_the_results(name, bridge):
    requests = await converse(name, "chat", [DRAW, DRAW], "Done.", "Again.")
    messages = requests[1].messages
    roles = ["user", "assistant", "tool", "tool", *bridge, "user"]
    assert [message["role"] for message in messages] == roles
    assert messages[2]["content"] == "Sales:\n[An attachment, which follows these results.]"
    origin, picture, *_ = messages[-1]["content"]
    assert messages[2]["tool_call_id"] in origin["text"]
    assert picture["image_url"]["url"] == f"data:image/png;base64,{PIXELS}"
    assert requests[2].messages[: len(messages)] == messages


async def test_responses_gets_images_in_the_output():
    requests = await converse("gpt", "responses", DRAW, "Done.", "Again.")
    words, picture = requests[1].body["input"][-1]["output"]
    assert words == {"type": "input_text", "text": "Sales:"}
    assert picture["image_url"] == f"data:image/png;base64,{PIXELS}"


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_model_that_refuses_images_gets_the_text_and_a_note(api):
    def reply(request):
        if PIXELS in json.dumps(request.body):
            return ModelError("Images are not supported.", code="model_bad_request")
        return next(replies)

    replies = iter([DRAW, "Done.", "Again."])
    requests = await converse("gpt", api, reply)
    told = requests[-1].messages[2]["content"]
    assert told == "Sales:\n[An attachment (image) was left out: it cannot be sent to you.]"


async def test_code_around_a_call_that_was_not_sent_is_not_run_again(chat_with):
    effects = []

    @tool(approval=True)
    async def draw():
        effects.append("paid")
        raise NotSent(print)

    chat = await chat_with([draw], DRAW, "Done.", lease=1)
    await chat.say("Draw.")
    await chat.approve()
    assert (chat.statuses, effects) == (["failed"], ["paid"])


@pytest.mark.programs
async def test_a_released_worker_leaves_only_such_results_alone(chat_with, sqlite_url, tmp_path):
    outputs = [ToolOutput([image()]), ToolOutput("a", structured=1), ToolOutput("a", failed=True)]
    chats = [await chat_with([drawing(**vars(each))], DRAW, "Done.") for each in outputs]
    app = "tests.storage.recording_app:service"
    async with released_worker(app, sqlite_url, env={"RECORDS": tmp_path}) as released:
        is_served = []
        for chat in chats:
            await chat.say("Draw.")
            answer = await released.get(f"/threads/{chat.thread_id}", headers={"x-caller": "a"})
            is_served.append(answer.status_code < 500)
    assert is_served == [False, False, True]
