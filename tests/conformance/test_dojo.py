"""The dojo's agents in docs/clients.md, behind a provider on a socket and AG-UI's JS client."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from agui_hitl.testing import StrictProvider, call, think
from tests.support.serving import serving

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/clients.md").read_text()
OLDEST, NEWEST = "client-0.0.42", "client-1.0.5"
old_and_new = pytest.mark.parametrize("client", [OLDEST, NEWEST])
pytestmark = pytest.mark.programs


@pytest.fixture
def client():
    return NEWEST


@pytest.fixture
def drive(monkeypatch, client):
    async def drive(agent, *replies, **page):
        with StrictProvider(*replies, "Done.", "Welcome.") as provider:
            monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
            monkeypatch.setenv("OPENAI_API_KEY", "test")
            exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], program := {})
            async with serving(program["service"]) as http:
                page["url"] = str(http.base_url.join(f"/agent/{agent}/run"))
                pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
                command = "node", HERE / "dojo.mjs", client
                node = await asyncio.create_subprocess_exec(*command, **pipes)
                output, errors = await node.communicate(json.dumps(page).encode())
        assert (node.returncode, errors.decode(), provider.refusals) == (0, "", [])
        drive.asked = [json.dumps(each.body) for each in provider.requests]
        return json.loads(output)

    return drive


def of(run, kind):
    return [event for event in run["events"] if event["type"] == kind]


def result(run):
    return next(each["content"] for each in run["messages"] if each["role"] == "tool")


async def test_chat_with_reasoning_and_an_image(drive):
    source = {"type": "data", "value": "aGk=", "mimeType": "image/png"}
    content = [{"type": "text", "text": "Look."}, {"type": "image", "source": source}]
    first, _ = await drive("chat", [think("A cat?"), "A cat."], content=content)
    assert [each["content"] for each in first["messages"][1:]] == ["A cat?", "A cat."]
    assert "data:image/png;base64,aGk=" in drive.asked[0]


@old_and_new
async def test_a_pages_tools_get_their_arguments_in_pieces(drive):
    tools = [{"name": "haiku", "description": "Show a haiku.", "parameters": {"type": "object"}}]
    reply = ["Here.", call("haiku", lines=["An old pond", "A frog"])]
    first, *_ = await drive("chat", reply, tools=tools, answer="Shown.")
    pieces = [event["delta"] for event in of(first, "TOOL_CALL_ARGS")]
    assert len(pieces) > 1
    assert json.loads("".join(pieces)) == {"lines": ["An old pond", "A frog"]}
    assert "Shown." in drive.asked[1]


async def test_a_back_end_tool(drive):
    first, _ = await drive("weather", call("get_weather", location="Oslo"))
    assert json.loads(result(first))["city"] == "Oslo"


@old_and_new
async def test_a_plan(drive):
    steps = [{"description": "Pack", "status": "disabled"}, {"description": "Go"}]
    reply = call("carry_out", steps=["Pack", "Go"])
    *_, last = await drive("planner", reply, answer={"accepted": True, "steps": steps})
    assert result(last) == "Done: Go."


@old_and_new
async def test_steps_are_published_as_they_end(drive):
    first, last = await drive("worker", call("work_through", steps=["Pack", "Go"]))
    assert [e["content"]["progress"] for e in of(first, "ACTIVITY_SNAPSHOT")] == ["Pack", "Go"]
    assert [step["status"] for step in last["state"]["steps"]] == ["completed"] * 2
    roles = ["user", "assistant", "activity", "tool", "assistant", "user", "assistant"]
    assert [each["role"] for each in last["messages"]] == roles


async def test_shared_state(drive):
    recipe = {"title": "Soup", "ingredients": ["Leek", "Salt"]}
    state = {"recipe": {"title": "Stew", "ingredients": []}}
    _, last = await drive("cook", call("update_recipe", recipe=recipe), state=state)
    assert "Stew" in drive.asked[0]
    assert last["state"] == {"recipe": recipe}


@old_and_new
@pytest.mark.parametrize(("accepted", "kept"), [(True, "New, and more."), (False, "Old.")])
async def test_predicted_state(drive, accepted, kept):
    reply = [call("write_document", document="New, and more.")]
    page = {"state": {"document": "Old."}, "answer": {"accepted": accepted}}
    first, second, last = await drive("editor", reply, **page)
    assert of(first, "CUSTOM")[0]["name"] == "PredictState"
    assert first["state"] == {"document": "New, and more."}
    assert second["state"] == last["state"] == {"document": kept}


async def test_an_interrupt_with_a_structured_answer(drive):
    reply = call("schedule_meeting", question="When?")
    *_, last = await drive("scheduler", reply, answer={"chosen_time": "10:00"})
    assert json.loads(result(last)) == {"chosen_time": "10:00"}


@pytest.mark.parametrize("client", [OLDEST, "client-0.0.59", "client-1.0.2", NEWEST])
async def test_a_sub_agent_works_and_asks(drive, client):
    asks = call("get_weather", location="Oslo"), call("ask_user", question="Which?")
    replies = call("hotels", task="Find one."), [think("Hmm."), "Let me see.", *asks], "Booked."
    first, second, last = await drive("travel", *replies, answer={"answer": "The inn."})
    started = [[each["name"] for each in of(run, "SUBAGENT_STARTED")] for run in (first, second)]
    assert started == [["hotels"] if client.startswith("client-1") else []] * 2
    assert "The inn." in drive.asked[2]
    said = [each.get("content") for each in last["messages"] if each["role"] != "activity"]
    assert said == ["Go.", None, "Booked.", "Done.", "Thanks.", "Welcome."]


@pytest.mark.parametrize("client", [OLDEST, NEWEST])
async def test_a_sub_agents_long_work_comes_as_patches(drive, client):
    looks = [call("get_weather", location=f"{number} " * 2_000) for number in range(4)]
    first, _ = await drive("travel", call("hotels", task="Find one."), *looks, "Booked.")
    assert of(first, "ACTIVITY_DELTA")
    [work] = [each["content"] for each in first["messages"] if each["role"] == "activity"]
    assert [step.get("status") for step in work["steps"]] == ["done"] * 4 + [None]


@old_and_new
async def test_the_chat_goes_on_while_a_call_waits(drive):
    _, last = await drive("buyer", call("buy", item="a desk"))
    assert "awaits approval" in result(last)
    assert last["messages"][-1]["content"] == "Welcome."
