"""Whatever a provider refuses in a history, the thread goes on and loses nothing else."""

import base64
import json
from collections import deque

import pytest

from agui_hitl import Agent, Service, tool
from agui_hitl.core.entries import Message, Turn
from agui_hitl.core.errors import ModelError, OutcomeUnknown
from agui_hitl.models import OpenAIModel
from agui_hitl.models.base import Blocked
from agui_hitl.models.pydantic_ai import PydanticAIModel
from agui_hitl.runner.refusals import WITHHELD
from agui_hitl.testing import ScriptedModel, call
from tests.models import pydantic_ai_mocks as native
from tests.models.canned import Canned, ask, delta, event, finish, fragment
from tests.support.chat import Chat, calls_in, tool_message, user
from tests.support.serving import serving

FILTERED = ModelError("Filtered.", code="model_content_filter")
REFUSED = ModelError("No.", code="model_bad_request")
MOST_REQUESTS = 27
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
    history = [Message("a", [image(FIRST), *[image(BAD)] * 12])]
    for n in range(4):
        canned.bodies.clear()
        history += [(await ask(model, *history)).turn(f"t{n}"), Message(f"m{n}", "And now?")]
        assert len(canned.bodies) <= MOST_REQUESTS
    assert FIRST in picky.last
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
        (Blocked("Blocked.", code="model_auth"), [], 1),
        (ModelError("Gone.", code="model_not_found"), [], 1),
        (FILTERED, [], 1),
        (FILTERED, ["Well,"], 1),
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


def calling(made, *, faults=(), refusal=FILTERED):
    """Makes a call on "Go.", and refuses "taboo". `faults` are raised first, one a request."""

    def script(request):
        calls = [c for entry in request.history if isinstance(entry, Turn) for c in entry.calls]
        texts = [*(e.text for e in request.history), *(c.arguments + c.told for c in calls)]
        if faults:
            return faults.pop()
        if "taboo" in str([request.instructions, texts]):
            return refusal
        return made if request.history[-1].text == "Go." else "ok"

    return ScriptedModel(script)


def told(model):
    return model.requests[-1].history[1].calls[0].told


@tool(approval=True)
async def wire(to: str) -> str:
    """Send money."""
    return "Receipt 42." if to == "Ada" else "A taboo receipt."


@pytest.mark.parametrize("edits", [True, False])
@pytest.mark.parametrize(
    ("answer", "kept"),
    [({"approved": True}, "Receipt 42."), ({"approved": False, "reason": "Fraud."}, "Fraud.")],
)
async def test_a_result_is_not_blamed_for_a_filtered_message(answer, kept, edits):
    faults = []
    model = calling(call("wire", to="Ada"), faults=faults)
    async with serving(Service(Agent(model, tools=[wire]), store="memory://")) as http:
        chat = Chat(http, "interrupt")
        await chat.say("Go.")
        faults.append(ModelError("No credit.", code="model_quota"))
        await chat.answer(answer)
        assert (await chat.say("taboo")).error == FILTERED.code
        if edits:
            chat.messages[-1]["content"] = "Polite."
        await chat.send()
        assert (await chat.say("Well?")).text == "ok"
    assert kept in told(model)


async def test_a_message_is_not_blamed_for_filtered_context(worker):
    model = refusing(FILTERED)
    async with worker(model) as http:
        chat = Chat(http)
        assert (await chat.say("I am Ada.", context=[{"description": "", "value": "taboo"}])).error
        await chat.say("Who am I?")
    assert shown(model) == ["I am Ada.", "Who am I?"]


@pytest.mark.parametrize(
    ("result", "error"), [("taboo", "Disk full"), ("Half saved", "taboo"), ("taboo", "taboo")]
)
async def test_the_model_learns_that_a_front_end_call_failed(worker, result, error):
    model = calling(call("save"))
    async with worker(model) as http:
        chat = Chat(http)
        chat.defaults["tools"] = [{"name": "save", "description": "", "parameters": {}}]
        await chat.say("Go.")
        [made] = calls_in(chat.messages)
        messages = [*chat.messages, tool_message(made["id"], result, error=error)]
        assert (await chat.send(chat.body(messages=messages))).error
        assert (await chat.say("Saved?")).text == "ok"
    assert all(text in told(model) for text in {result, error, "reported an error"} - {"taboo"})
    assert "has run" not in told(model)


@pytest.mark.parametrize(("to", "kept"), [("Bob", '"Bob"'), ("taboo", "A person changed")])
async def test_the_model_learns_of_an_edit(to, kept):
    model = calling(call("wire", to="Ada"))
    service = Service(Agent(model, tools=[wire]), store="memory://")
    async with serving(service) as http:
        chat = Chat(http, "interrupt")
        await chat.say("Go.")
        assert (await chat.answer({"approved": True, "editedArgs": {"to": to}})).error
        assert (await chat.say("Well?")).text == "ok"
    assert all(text in told(model) for text in (WITHHELD, kept, "The call has run."))


async def test_the_model_learns_an_operators_word():
    @tool(approval=True)
    async def lose() -> str:
        """Lose the connection."""
        raise OutcomeUnknown("Lost.")

    model = calling(call("lose"))
    service = Service(Agent(model, tools=[lose]), store="memory://")
    async with serving(service) as http:
        chat = Chat(http)
        await chat.say("Go.")
        await chat.approve()
        [approval] = (await service.approvals.list()).items
        await service.approvals.resolve(approval.id, status="failed", result="taboo")
        assert (await chat.say("Well?")).error
        assert (await chat.say("And now?")).text == "ok"
    assert all(text in told(model) for text in (WITHHELD, "An operator has since confirmed"))


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (403, 2)])
async def test_a_403_starts_a_search_and_a_401_does_not(picky, canned, worker, status, requests):
    picky.answer = lambda calls: (picky.native or canned).refuses(status, "No.")
    async with worker(picky.model()) as http:
        chat = Chat(http)
        await chat.say("One.")
        canned.bodies.clear()
        assert (await chat.say("Two.")).error == "model_auth"
    assert len(canned.bodies) == requests


@pytest.mark.parametrize(
    "pattern", ["xx.x.xx", "xx.xxxxxxxx", "x." * 30, "xx." * 20, "x.." * 20, "xxx." * 15]
)
async def test_a_fault_that_comes_and_goes_hides_nothing(worker, pattern):
    """Each x is a request that gets a 403, whatever it holds."""
    coming = deque()
    blocked = Blocked("No.", code="model_auth")
    model = ScriptedModel(lambda _: blocked if coming and coming.popleft() == "x" else "ok")
    async with worker(model) as http:
        chat = Chat(http)
        await chat.say("One.")
        await chat.say("Two.")
        coming += "x" + pattern
        while coming:
            await chat.say("Hello?")
        assert (await chat.say("And now?")).text == "ok"
    assert WITHHELD not in shown(model)


@pytest.mark.parametrize("picky", ["chat"], indirect=True)
@pytest.mark.parametrize("status", [400, 403, 500])
async def test_text_and_attachments_share_one_search(picky, canned, worker, status):
    def refuse(_, message):
        is_text = "taboo" in picky.last
        Canned.refuses(canned, *((400, message) if is_text else (status, "A bad image.")))

    picky.filters, canned.refuses = False, refuse
    async with worker(picky.model()) as http:
        chat = Chat(http)
        for n in range(12):
            text = {"type": "text", "text": "taboo" if n == 9 else f"Text {n}."}
            chat.messages.append(user("") | {"content": [text, image(BAD if n == 3 else FIRST)]})
            chat.messages.append({"id": f"a{n}", "role": "assistant", "content": "A"})
        assert (await chat.say("Hello?")).error
        for most in (MOST_REQUESTS, 1):
            canned.bodies.clear()
            assert (await chat.say("Hello?")).text == "ok"
            assert len(canned.bodies) <= most
    assert [picky.last.count(each) for each in (FIRST, "Text ", "was left out")] == [11, 11, 2]


async def test_what_the_trials_did_not_reach_comes_back(worker):
    model = refusing(REFUSED)
    texts = ["taboo" if n % 4 == 3 else f"Q{n}" for n in range(24)]
    async with worker(model) as http:
        chat = Chat(http)
        chat.messages = [user(text) for text in texts]
        for _ in range(4):
            model.requests.clear()
            assert (await chat.say("Hello?")).text == "ok"
            assert len(model.requests) <= MOST_REQUESTS
    assert shown(model)[:24] == [text.replace("taboo", WITHHELD) for text in texts]
    assert len(model.requests) == 1
