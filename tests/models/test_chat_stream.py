"""The ways in which providers bend a Chat Completions stream."""

import gzip

import pytest
from aiohttp import web

from agui_hitl.core.errors import ModelError
from agui_hitl.core.values import Usage
from tests.models.canned import SSE, ask, delta, finish, fragment, frames

A, B = '{"n": 1}', '{"n": 2}'
FRAMINGS = {
    "standard, interleaved": (
        [
            fragment(0, "a", "f", ""),
            fragment(1, "b", "g", '{"n"'),
            fragment(0, arguments=A),
            fragment(1, arguments=": 2}"),
        ],
        [("f", A), ("g", B)],
    ),
    "no index": (
        [fragment(None, "a", "f", '{"n"'), fragment(arguments=": 1}"), fragment(None, "b", "f", B)],
        [("f", A), ("f", B)],
    ),
    "no index, matched by id": (
        [fragment(None, "a", "f"), fragment(None, "b", "g", B), fragment(None, "a", None, A)],
        [("f", A), ("g", B)],
    ),
    "index 0 for all": (
        [fragment(0, "a", "f", A), fragment(0, "b", "f", ""), fragment(0, arguments=A)],
        [("f", A), ("f", A)],
    ),
    "a new id on each fragment": (
        [fragment(0, "a", "f"), fragment(0, "b", None, '{"n"'), fragment(0, "c", None, ": 1}")],
        [("f", A)],
    ),
    "one id for all": (
        [fragment(0, "call_0", "f", A), fragment(1, "call_0", "f", A)],
        [("f", A), ("f", A)],
    ),
    "no ids": ([fragment(0, None, "f", A), fragment(1, None, "f", B)], [("f", A), ("f", B)]),
    "neither ids nor index": (
        [fragment(name="f", arguments=A), fragment(name="f", arguments=B), fragment(name="g")],
        [("f", A), ("f", B), ("g", "{}")],
    ),
    "id and name on each fragment": (
        [fragment(0, "a", "f", '{"n": '), fragment(0, "a", "f", "{}}"), fragment(0, "a", "f", "")],
        [("f", '{"n": {}}')],
    ),
    "blank id and name on later fragments": (
        [fragment(0, "a", "f", ""), fragment(0, "", "", A)],
        [("f", A)],
    ),
    "the name in pieces": (
        [fragment(0, "a", "get_"), fragment(0, name="value"), fragment(0, arguments=A)],
        [("get_value", A)],
    ),
    "the name after the id": ([fragment(0, "a"), fragment(0, None, "f", A)], [("f", A)]),
    "empty arguments": ([fragment(0, "a", "f", "")], [("f", "{}")]),
    "arguments as an object": ([fragment(0, "a", "f", {"n": 1})], [("f", A)]),
    "pieces, then the whole": (
        [fragment(0, "a", "f", '{"n"'), fragment(0, arguments=":1}"), fragment(0, "a", "f", A)],
        [("f", A)],
    ),
    "a placeholder, then the arguments": (
        [fragment(0, "a", "f", "{}"), fragment(0, arguments=A)],
        [("f", A)],
    ),
    "the arguments, then a placeholder": (
        [fragment(0, "a", "f", A), fragment(0, "a", "f", "{}")],
        [("f", A)],
    ),
    "two objects for one call are not chosen between": (
        [fragment(0, "a", "f", A), fragment(0, arguments=B)],
        [("f", A + B)],
    ),
    "broken arguments are not repaired": ([fragment(0, "a", "f", '{"n": 5')], [("f", '{"n": 5')]),
}


@pytest.mark.parametrize(("fragments", "calls"), FRAMINGS.values(), ids=FRAMINGS)
async def test_calls_are_assembled(canned, model, fragments, calls):
    canned.streams(*fragments, finish("tool_calls"), "[DONE]")
    assert (await ask(model)).calls == calls


@pytest.mark.parametrize("reason", ["stop", "function_call", "end_turn"])
async def test_calls_count_whatever_the_finish_reason(canned, model, reason):
    canned.streams(fragment(0, "a", "f", A), finish(reason), "[DONE]")
    assert (await ask(model)).calls == [("f", A)]


async def test_azure_filter_chunks_and_comments_are_skipped(canned, model):
    canned.streams(
        {"id": "", "choices": [], "prompt_filter_results": [{}]},
        b": OPENROUTER PROCESSING\n\n",
        delta(role="assistant", content=""),
        delta(content="one"),
        {"choices": [{"index": 0, "content_filter_results": {}}]},
        delta(content=" two", tool_calls=None),
        finish(),
        {"choices": [{"index": 0, "delta": None, "finish_reason": None}]},
        "[DONE]",
    )
    assert (await ask(model)).texts == ["one", " two"]


@pytest.mark.parametrize("arguments", ['{"delta": 50', "", '{"delta": 50}'])
async def test_the_call_in_which_room_ran_out_is_marked(canned, model, arguments):
    canned.streams(fragment(0, "a", "f", A), fragment(1, "b", "f", arguments), finish("length"))
    whole, cut = (await ask(model)).reply.calls
    assert (whole.truncated, cut.truncated, cut.arguments) == (False, True, arguments)


async def test_text_that_ran_out_of_room_is_kept(canned, model):
    canned.streams(delta(content="Once upon"), finish("length"), "[DONE]")
    assert (await ask(model)).text == "Once upon"


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ([], "model_incomplete"),
        (["[DONE]"], "model_incomplete"),
        ([b'data: {"choices": [{"finish_re'], "model_incomplete"),
        ([finish("content_filter")], "model_content_filter"),
        ([finish("error")], "model_unavailable"),
        ([{"error": {"code": 429, "message": "Slow down"}}, finish()], "model_rate_limit"),
        ([{"error": "The engine died"}], "model_unavailable"),
        ([finish(), {"error": {"message": "Late"}}], "model_unavailable"),
        (["{not json"], "model_bad_response"),
        ([{"choices": "many"}], "model_bad_response"),
        (['{"usage": ' + "[" * 100_000], "model_bad_response"),
    ],
)
async def test_a_reply_that_does_not_end_well_gives_no_calls(canned, model, ending, code):
    canned.streams(fragment(0, "a", "f", A), *ending)
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert raised.value.code == code


async def test_running_out_of_room_while_reasoning_is_an_error(canned, model):
    canned.streams(delta(reasoning_content="Hmm"), finish("length"), "[DONE]")
    with pytest.raises(ModelError, match="output limit"):
        await ask(model)


async def test_usage_is_read_past_the_finish_reason(canned, model):
    usage = {
        "prompt_tokens": 10,
        "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 8},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }
    canned.streams(delta(content="a"), finish(), {"choices": [], "usage": usage}, "[DONE]")
    assert (await ask(model)).reply.usage == Usage("m", 10, 5, 15, 0, 8)
    assert canned.bodies[0]["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        (None, None),
        ("lots", None),
        ({"prompt_tokens": 3, "completion_tokens": -1, "prompt_tokens_details": 7}, Usage("m", 3)),
    ],
)
async def test_counts_that_are_missing_or_senseless_are_left_out(canned, model, reported, usage):
    canned.streams(delta(content="a"), {**finish(), "usage": reported})
    assert (await ask(model)).reply.usage == usage


async def test_a_refusal_is_shown_as_text(canned, model):
    canned.streams(delta(content=None, refusal="I cannot"), delta(refusal=" help."), finish())
    assert (await ask(model)).text == "I cannot help."


async def test_content_may_come_as_parts(canned, model):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    canned.streams(delta(content=[thinking, {"type": "text", "text": "Yes"}]), finish())
    heard = await ask(model)
    assert (heard.reasoning, heard.text) == ("Hmm", "Yes")


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["a\ud83d", "\ude00b"], "a😀b"),
        (["\ud83d", "b"], "\ufffdb"),
        (["\ude00"], "\ufffd"),
        (["a", "\ud83d"], "a\ufffd"),
    ],
)
async def test_halves_of_a_surrogate_pair_are_joined_or_replaced(canned, model, pieces, text):
    canned.streams(
        *(delta(content=piece, reasoning=piece) for piece in pieces),
        *(fragment(0, "a", "f", piece) for piece in pieces),
        finish(),
    )
    heard = await ask(model)
    assert (heard.text, heard.reasoning, heard.calls) == (text, text, [("f", text)])


async def test_bytes_that_are_not_utf8_are_replaced(canned, model):
    canned.streams(b'data: {"choices": [{"delta": {"content": "a\xffb"}}]}\n\n', finish())
    assert (await ask(model)).text == "a\ufffdb"


async def test_a_stream_that_a_proxy_compressed_is_read(canned, model):
    body = gzip.compress(frames(delta(content="packed"), finish(), "[DONE]"))
    canned.answers.append(web.Response(body=body, headers={**SSE, "Content-Encoding": "gzip"}))
    assert (await ask(model)).text == "packed"
