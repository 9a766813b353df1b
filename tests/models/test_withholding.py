"""Whatever a provider refuses in a history, the thread goes on and loses nothing else."""

import base64
import json
from collections import deque

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError
from agui_hitl.models import OpenAIModel
from agui_hitl.models.pydantic_ai import PydanticAIModel
from agui_hitl.runner.refusals import WITHHELD
from agui_hitl.testing import ScriptedModel, call
from tests.models import pydantic_ai_mocks as native
from tests.models.canned import ask, delta, event, finish, fragment
from tests.support.chat import Chat, user
from tests.support.serving import serving

FILTERED = ModelError("Filtered.", code="model_content_filter")
REFUSED = ModelError("No.", code="model_bad_request")
BAD, FIRST, SECOND = (base64.b64encode(data).decode() for data in (b"broken", b"first!", b"second"))


class Picky(deque):
    """A Canned server's answers. It refuses "taboo" and a BAD image, and calls `pay` on "Pay"."""

    def __init__(self, api, canned):
        self.api, self.canned, self.filters = api, canned, True
        self.native = native.Provider(api, canned) if api in native.MODELS else None

    def model(self):
        if self.native:
            return PydanticAIModel(native.MODELS[self.api])
        return OpenAIModel("m", api=self.api)

    @property
    def last(self):
        return json.dumps(self.canned.bodies[-1])

    def popleft(self):
        if "taboo" in self.last and self.filters:
            self.filter()
        elif "taboo" in self.last or BAD in self.last:
            (self.native or self.canned).refuses(400, "Invalid argument.")
        else:
            self.answer(calls="Pay now" in self.last and "theirs" not in self.last)
        return super().popleft()

    def filter(self):
        if self.native:
            self.native.says(end="filter")
        else:
            self.canned.refuses(400, "The prompt was filtered.", "content_filter")

    def answer(self, calls):
        item = {"type": "function_call", "call_id": "theirs", "name": "pay", "arguments": "{}"}
        if self.native:
            self.native.says(**{"arguments": "{}"} if calls else {"text": "ok"})
        elif self.api == "chat":
            said = fragment(0, "theirs", "pay", "{}") if calls else delta(content="ok")
            self.canned.streams(said, finish(), "[DONE]")
        elif calls:
            self.canned.streams(event("completed", response={"output": [item]}))
        else:
            self.canned.streams(event("output_text.delta", delta="ok"), event("completed"))


@pytest.fixture(params=["chat", "responses", *native.MODELS])
def picky(request, canned, monkeypatch):
    native.point_at(monkeypatch, canned.base_url.removesuffix("/v1"))
    canned.answers = Picky(request.param, canned)
    return canned.answers


@pytest.fixture
def paid():
    return []


@pytest.fixture
def worker(sqlite_url, paid):
    @tool(approval=True)
    async def pay() -> str:
        """Pay the bill."""
        paid.append(True)
        return "A taboo receipt."

    return lambda model: serving(Service(Agent(model, tools=[pay]), store=sqlite_url))


def image(value):
    return {"type": "image", "source": {"type": "data", "value": value, "mimeType": "image/png"}}


def shown(model):
    return [entry.text for entry in model.requests[-1].history]


@pytest.mark.parametrize("code", ["model_content_filter", "model_bad_request"])
async def test_a_refused_message_is_reported_once(picky, canned, worker, code):
    picky.filters = code == "model_content_filter"
    async with worker(picky.model()) as http:
        chat = Chat(http)
        await chat.say("I am Ada.")
        assert (await chat.say("Something taboo.")).error == code
    async with worker(picky.model()) as http:
        chat = chat.tab(http)
        assert (await chat.say("Sorry.")).text == "ok"
    assert all(text in picky.last for text in ("I am Ada.", WITHHELD, "Sorry."))

    canned.bodies.clear()
    async with worker(picky.model()) as http:
        chat, replay = chat.tab(http), Chat(http)
        assert (await chat.say("And now?")).text == "ok"
        replay.messages = chat.messages
        assert (await replay.say("And here?")).text == "ok"
    assert len(canned.bodies) == 2
    assert "Something taboo." in str(chat.messages)


@pytest.mark.parametrize("filters", [True, False])
async def test_the_model_knows_that_the_tool_of_a_refused_result_ran(picky, worker, paid, filters):
    picky.filters = filters
    async with worker(picky.model()) as http:
        chat = Chat(http)
        await chat.say("Pay now.")
        assert (await chat.approve()).error
        assert (await chat.say("Well?")).text == "ok"
    assert all(text in picky.last for text in ("Pay now.", "The call has run."))
    assert picky.last.count("theirs") == 2
    assert (paid, chat.results[0]["content"]) == ([True], "A taboo receipt.")


async def test_a_refused_image_hides_no_other(picky, canned, worker):
    async with worker(picky.model()) as http:
        chat = Chat(http)
        for content in ([image(FIRST)], [image(BAD)], [image(SECOND), image(BAD)]):
            assert (await chat.say(content)).text == "ok"
    canned.bodies.clear()
    async with worker(picky.model()) as http:
        assert (await chat.tab(http).say("Compare them.")).text == "ok"
    assert [picky.last.count(each) for each in (FIRST, SECOND, "was left out")] == [1, 1, 2]
    assert len(canned.bodies) == 1


async def test_a_lone_refused_image_is_tried_again(canned, model):
    canned.refuses(400, "Timeout while downloading the image.")
    canned.says()
    canned.says()
    pictured = Message("a", [image(FIRST)])
    await ask(model, pictured, (await ask(model, pictured)).turn(), Message("b", "Again?"))
    assert [FIRST in str(body) for body in canned.bodies] == [True, False, True]


@pytest.mark.parametrize("picky", ["chat"], indirect=True)
async def test_the_search_is_bounded_and_holds_for_one_model(picky, canned, model, make_model):
    history = [Message("a", [image(BAD)] * 100)]
    history += [(await ask(model, *history)).turn(), Message("b", "And now?")]
    assert len(canned.bodies) <= 27
    for each, is_offered in [(model, False), (make_model("other"), True)]:
        canned.bodies.clear()
        await ask(each, *history)
        assert (BAD in str(canned.bodies[0])) == is_offered


@pytest.mark.parametrize("marks", [5, "x", [1, None, {}], {"a": 1}])
async def test_marks_of_any_shape_from_a_client(canned, model, marks):
    canned.says()
    await ask(model, Message("a", [image(FIRST)]), Turn("t", echo={"refused_attachments": marks}))
    assert FIRST in str(canned.bodies[0])


def refusing(refusal, before=()):
    return ScriptedModel(lambda request: [*before, refusal] if "taboo" in repr(request) else "ok")


@pytest.mark.parametrize("role", ["user", "assistant", "system"])
@pytest.mark.parametrize(
    ("refusal", "before", "failures"),
    [
        (REFUSED, [], 1),
        (ModelError("Blocked.", code="model_auth"), [], 1),
        (ModelError("Gone.", code="model_not_found"), [], 1),
        (FILTERED, [], 1),
        (FILTERED, ["Well,"], 2),
    ],
    ids=["400", "403", "404", "filtered", "stopped midway"],
)
async def test_something_old_is_found(worker, role, refusal, before, failures):
    model = refusing(refusal, before)
    async with worker(model) as http:
        chat = Chat(http)
        for n in range(20):
            chat.messages += [user(f"Q{n}"), {"id": f"a{n}", "role": "assistant", "content": "A"}]
        chat.messages.insert(10 + (role == "assistant"), user("taboo") | {"role": role})
        chat.messages.append({"id": "last", "role": "assistant", "content": "A"})
        errors = [(await chat.say("Hello?")).error for _ in range(4)]
    assert errors == [refusal.code] * failures + [None] * (4 - failures)
    assert shown(model).count(WITHHELD) == 1


async def test_an_imported_history_with_a_refused_message_is_answered_at_once(worker):
    async with worker(refusing(FILTERED)) as http:
        chat = Chat(http)
        chat.messages = [user("taboo")]
        assert (await chat.say("Sorry.")).text == "ok"


@pytest.mark.parametrize("before", [[], ["Well,"]])
async def test_each_refused_message_is_reported(worker, before):
    model = refusing(FILTERED, before)
    async with worker(model) as http:
        chat = Chat(http)
        said = ["taboo", "More taboo", "Sorry.", "taboo", "Sorry again."]
        errors = [bool((await chat.say(text)).error) for text in said]
    assert errors == [True, True, False, True, False]
    assert shown(model) == [WITHHELD, WITHHELD, "Sorry.", "ok", WITHHELD, "Sorry again."]
    assert not any(isinstance(e, Turn) and e.echo for e in model.requests[-1].history)


async def test_a_refusal_is_remembered_beyond_the_window(sqlite_url):
    async with serving(Service(Agent(refusing(REFUSED), window=3), store=sqlite_url)) as http:
        chat = Chat(http)
        chat.messages = [user("taboo") | {"role": "system"}]
        errors = [(await chat.say("Hello?")).error for _ in range(6)]
    assert errors == [REFUSED.code, *[None] * 5]


async def test_an_edited_message_is_sent(worker):
    model = refusing(FILTERED)
    async with worker(model) as http:
        chat = Chat(http)
        await chat.say("taboo")
        chat.messages[0]["content"] = "Harmless."
        await chat.send()
        await chat.say("More.")
    assert shown(model) == ["Harmless.", "ok", "More."]


async def test_a_fault_that_is_not_in_the_history_costs_one_trial_and_hides_nothing(worker):
    model = ScriptedModel("Hi.", REFUSED, REFUSED, REFUSED, "ok")
    async with worker(model) as http:
        chat = Chat(http)
        errors = [(await chat.say(text)).error for text in "ABCD"]
    assert errors == [None, REFUSED.code, REFUSED.code, None]
    assert shown(model) == ["A", "Hi.", "B", "C", "D"]


async def test_a_trials_call_never_runs(sqlite_url):
    ran = []

    async def note(text: str) -> str:
        """Take a note."""
        ran.append(text)
        return "Noted."

    def script(request):
        if "taboo" in repr(request.history):
            return REFUSED
        return "ok" if isinstance(request.history[-1], Turn) else call("note", text="Once.")

    async with serving(
        Service(Agent(ScriptedModel(script), tools=[note]), store=sqlite_url)
    ) as http:
        chat = Chat(http)
        await chat.say("taboo")
        assert (await chat.say("Note it.")).text == "ok"
    assert ran == ["Once."]


async def test_a_call_with_refused_arguments_keeps_its_outcome(worker, paid):
    replies = deque([call("pay", reason="taboo")])

    def script(request):
        return REFUSED if "taboo" in repr(request.history) else replies.pop() if replies else "ok"

    model = ScriptedModel(script)
    async with worker(model) as http:
        chat = Chat(http)
        assert (await chat.say("Pay.")).error == REFUSED.code
        assert (await chat.say("Well?")).text == "ok"
    [made] = model.requests[-1].history[1].calls
    assert (made.name, made.status, paid) == ("pay", "failed", [])
    assert "left out" in made.arguments
