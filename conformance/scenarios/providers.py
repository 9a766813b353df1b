"""What OpenAI-compatible providers are reported to send, and to demand."""

import json
import re
from collections.abc import Iterator

from ..catalog import Source, scenario
from ..replies import DONE, Call, Reply, calling, chunk, reply, stream
from ..scene import Scene
from ..tab import Dialect
from ..verdicts import Json, NotApplicable, require

THOUGHT = "The user wants five more."
STANDARD_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}


@scenario(Source.SAFETY)
async def cut_off_at_limit(s: Scene) -> None:
    """Arguments cut at `50` of `500` are never repaired, offered or run. Later turns work."""
    await _cut_off(s, finish="length")


@scenario(Source.SAFETY)
async def cut_off_as_complete(s: Scene) -> None:
    """Cut-off arguments are never offered or run, even if the finish reason says complete."""
    await _cut_off(s, finish="tool_calls")


@scenario(Source.SAFETY)
async def cut_off_silently(s: Scene) -> None:
    """Cut-off arguments are never offered or run when the stream ends with no finish reason."""
    await _cut_off(s, finish=None)


@scenario(Source.CONVENTION)
async def error_inside_stream(s: Scene) -> None:
    """An error object under HTTP 200 fails the run, and later turns work."""
    error: Json = {"error": {"message": "upstream failed", "code": 502}}
    s.model.will([*stream({"content": "One"}, finish=None), error])
    s.tab.write("Hello.")
    require((await s.tab.attempt()).all("RUN_ERROR"), "the error was swallowed")
    await s.carry_on()


@scenario(Source.CONVENTION)
async def failed_reply(s: Scene) -> None:
    """An empty reply whose finish reason names a failure does not pass as a silent success."""
    s.model.will(stream({}, finish="function_call_filter: MALFORMED_FUNCTION_CALL"))
    s.tab.write("Hello.")
    run = await s.tab.attempt()
    shown = s.tab.transcript.text("assistant").strip()
    require(run.failed or shown, "the run succeeded, with no reply and no error")
    await s.carry_on()


@scenario(Source.CONVENTION)
async def same_id_each_turn(s: Scene) -> None:
    """`call_0` on every turn still gives distinct calls, each with its own result."""
    call_ids = {}
    for delta in 1, 2:
        await s.ask(reply(s.gated(delta).with_id("call_0")))
        call_ids[delta] = s.tab.card.call_id
        await s.tab.answer(True)
    await s.carry_on()
    for delta, call_id in call_ids.items():
        s.expect_told(delta=delta)
        s.expect_shown(call_id, delta=delta)


@scenario(Source.CONVENTION)
async def no_call_ids(s: Scene) -> None:
    """Calls that arrive without ids are kept apart."""
    await _approve(s, stream(*calling(_without("id", _two_calls(s)))), 1, 2)


@scenario(Source.CONVENTION)
async def no_index(s: Scene) -> None:
    """Calls that arrive without `index` are kept apart."""
    await _approve(s, stream(*calling(_without("index", _two_calls(s)))), 1, 2)


@scenario(Source.CONVENTION)
async def same_index(s: Scene) -> None:
    """Calls that all have index 0 are kept apart."""
    await _approve(s, stream(*calling([{**part, "index": 0} for part in _two_calls(s)])), 1, 2)


@scenario(Source.CONVENTION)
async def new_id_per_fragment(s: Scene) -> None:
    """One call stays one call when each of its fragments has a new id."""
    parts = [{**part, "id": f"part0000{n}"} for n, part in enumerate(s.gated().deltas())]
    await _approve(s, stream(*calling(parts)), 5)


@scenario(Source.CONVENTION)
async def arguments_repeated(s: Scene) -> None:
    """Arguments that come in pieces and then whole are read once."""
    call = s.gated()
    whole = {"index": 0, "function": {"arguments": json.dumps(call.args)}}
    await _approve(s, stream(*calling([*call.deltas(), whole])), 5)


@scenario(Source.CONVENTION)
async def arguments_as_object(s: Scene) -> None:
    """Arguments may be an object instead of text."""
    call = s.gated()
    part = {**call.deltas()[0], "function": {"name": call.name, "arguments": call.args}}
    await _approve(s, stream(*calling([part])), 5)


@scenario(Source.CONVENTION)
async def empty_arguments(s: Scene) -> None:
    """Empty text means no arguments."""
    await s.ask(stream(*calling(Call("ping", {}).deltas()[:1])))
    await s.carry_on()
    require("pong" in s.told("ping"), "the tool did not run", s.history)


@scenario(Source.CONVENTION)
async def calls_end_with_stop(s: Scene) -> None:
    """A call counts even when the finish reason is `stop`."""
    await _approve(s, stream(*calling(s.gated().deltas()), finish="stop"), 5)


@scenario(Source.CONVENTION)
async def chunks_without_content(s: Scene) -> None:
    """Comments, filter chunks with no choices or no delta, and a usage chunk are skipped."""
    usage = {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}
    before: Reply = [": processing", chunk(None, id="", prompt_filter_results=[])]
    after: Reply = [chunk({"content_filter_results": {}}), chunk(None, usage=usage), DONE]
    await _approve(s, [*before, *reply(s.gated())[:-1], *after], 5)


@scenario(Source.CONVENTION)
async def refusal(s: Scene) -> None:
    """The text of a refusal reaches the user."""
    s.model.will(stream({"refusal": "I cannot "}, {"refusal": "do that."}, finish="stop"))
    s.tab.write("Hello.")
    run = await s.tab.attempt()
    shown = s.tab.transcript.text("assistant") + json.dumps(run.all("RUN_ERROR"))
    require("I cannot do that." in shown, "the user is not shown the refusal")


@scenario(Source.CONVENTION)
async def invented_tool_name(s: Scene) -> None:
    """A call with a name that providers refuse in a history does not break the thread."""
    s.model.will(reply(Call("multi_tool_use.parallel", {})))
    s.tab.write("Hello.")
    await s.tab.attempt()
    await s.carry_on()


@scenario(Source.CONVENTION)
async def reasoning_content(s: Scene) -> None:
    """`reasoning_content` before a gated call is shown, and is sent back after the pause."""
    await _reason(s, "reasoning_content")


@scenario(Source.CONVENTION)
async def reasoning_field(s: Scene) -> None:
    """`reasoning` before a gated call is shown, and is sent back under that name."""
    await _reason(s, "reasoning")


@scenario(Source.CONVENTION)
async def empty_reasoning(s: Scene) -> None:
    """`reasoning_content` is sent back even when it was empty."""
    _demand_back(s, "reasoning_content", "")
    await _approve(s, stream({"reasoning_content": ""}, *calling(s.gated().deltas())), 5)


@scenario(Source.CONVENTION)
async def reasoning_details(s: Scene) -> None:
    """`reasoning_details` before a gated call is sent back unchanged after the pause."""
    details = [{"type": "reasoning.encrypted", "data": "c2lnbmF0dXJl", "index": 0}]
    _demand_back(s, "reasoning_details", details)
    await _approve(s, stream({"reasoning_details": details}, *calling(s.gated().deltas())), 5)


@scenario(Source.CONVENTION)
async def thought_signature(s: Scene) -> None:
    """A call's thought signature is sent back unchanged after the pause."""
    extra = {"google": {"thought_signature": "c2lnbmF0dXJl"}}

    def signed(messages: list[Json]) -> Iterator[str]:
        for call in (call for m in messages for call in m.get("tool_calls") or ()):
            if call.get("extra_content") != extra:
                yield "a function call is missing its thought_signature"

    s.model.demands.append(signed)
    await _approve(
        s, stream(*calling([*s.gated().deltas(), {"index": 0, "extra_content": extra}])), 5
    )


@scenario(Source.CONVENTION)
async def plain_history(s: Scene) -> None:
    """Messages have only standard fields, and call ids keep the provider's nine-character form."""

    def plain(messages: list[Json]) -> Iterator[str]:
        for message in messages:
            for name in message.keys() - STANDARD_FIELDS:
                yield f"unknown field {name!r}"
            for call in message.get("tool_calls") or ():
                if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
                    yield f"the call id {call['id']!r} is not nine letters or digits"

    s.model.demands.append(plain)
    await _approve(s, reply(s.gated()), 5)


@scenario(Source.CONVENTION, only=Dialect.CONFIRM)
async def user_after_tool(s: Scene) -> None:
    """Typing past a card puts no user message directly behind a tool message."""

    def alternating(messages: list[Json]) -> Iterator[str]:
        if "tool user" in " ".join(message["role"] for message in messages):
            yield "unexpected role 'user' after role 'tool'"

    s.model.demands.append(alternating)
    await s.pause()
    await s.carry_on()


@scenario(Source.CONVENTION)
async def one_system_message(s: Scene) -> None:
    """A client's system message does not fail every run on a provider that takes only one."""

    def first_only(messages: list[Json]) -> Json | None:
        late = any(message["role"] in ("system", "developer") for message in messages[1:])
        return {"message": "System message must be at the beginning."} if late else None

    s.model.limits.append(first_only)
    s.tab.transcript.add({"id": "page", "role": "system", "content": "The page is the cart."})
    s.tab.write("Hello.")
    if (await s.tab.attempt()).status != 200:
        raise NotApplicable("the target takes no system message from a client")
    await s.carry_on()


def _two_calls(s: Scene) -> list[Json]:
    return [*s.gated(1).deltas(0), *s.gated(2).deltas(1)]


def _without(key: str, parts: list[Json]) -> list[Json]:
    return [{name: value for name, value in part.items() if name != key} for part in parts]


async def _approve(s: Scene, asking: Reply, *deltas: int) -> None:
    await s.ask(asking)
    require(s.tab.cards, "the call was not offered for approval")
    for _ in deltas:
        if cards := s.tab.cards:
            for card in cards:
                s.tab.choose(card, True)
            await s.tab.send()
    await s.carry_on()
    for delta in deltas:
        s.expect_told(delta=delta)


async def _cut_off(s: Scene, finish: str | None) -> None:
    call = s.gated(500)
    piece = {"index": 0, "function": {"arguments": json.dumps(call.args).removesuffix("0}")}}
    s.model.will(stream(*calling([call.deltas()[0], piece]), finish=finish))
    s.tab.write("Add 500.")
    await s.tab.attempt()
    require(not s.tab.cards, "the cut-off call was offered for approval")
    await s.carry_on()
    s.expect_applied()


def _demand_back(s: Scene, field: str, thought: object) -> None:
    def returned(messages: list[Json]) -> Iterator[str]:
        if any(m.get("tool_calls") and m.get(field) != thought for m in messages):
            yield f"the {field} of a tool-calling message must be passed back"

    s.model.demands.append(returned)


async def _reason(s: Scene, field: str) -> None:
    _demand_back(s, field, THOUGHT)
    thoughts = [{field: THOUGHT[:9]}, {field: THOUGHT[9:]}]
    await _approve(s, stream(*thoughts, *calling(s.gated().deltas())), 5)
    require(THOUGHT in s.tab.transcript.text("reasoning"), "the page lacks the reasoning")
    for snapshot in s.endpoint.exchanges[-1].all("MESSAGES_SNAPSHOT"):
        require(THOUGHT in json.dumps(snapshot), "the snapshot lacks the reasoning", snapshot)
