"""Spans, metrics and logs."""

import logging

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agui_hitl import tool
from agui_hitl.core.values import Usage
from agui_hitl.models import Reply
from agui_hitl.testing import ScriptedModel, call
from tests.support.chat import Chat
from tests.support.serving import eventually

SECRET = "the card number"


class Counting(ScriptedModel):
    provider = "anthropic"

    async def stream(self, request):
        async for event in super().stream(request):
            if isinstance(event, Reply):
                event.usage = Usage("scripted", 7, 3, reasoning_tokens=2, cached_input_tokens=5)
            yield event


@tool(approval=True)
async def pay(note: str) -> str:
    raise ValueError(note)


@pytest.fixture
def collected():
    spans, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(tracers)
    metrics.set_meter_provider(MeterProvider([reader]))
    yield spans, reader
    # A global provider cannot be unset, and one that is shut down warns of each later span.
    spans.shutdown()


async def test_a_run_is_measured_without_its_content(serve, agent_with, collected, caplog):
    caplog.set_level(logging.INFO, "agui_hitl")
    exporter, reader = collected

    def points():
        [resource] = reader.get_metrics_data().resource_metrics
        found = [metric for scope in resource.scope_metrics for metric in scope.metrics]
        return {metric.name: metric.data.data_points for metric in found}

    def waiting():
        return [point.value for point in points().get("agui_hitl.approvals.waiting", ())]

    def spans():
        found = exporter.get_finished_spans()
        return [span for span in found if span.instrumentation_scope.name == "agui_hitl"]

    model = Counting(call("pay", note=SECRET), SECRET)
    chat = Chat(await serve(agent_with(model=model, tools=[pay])))
    await chat.say(SECRET)
    await eventually(lambda: waiting() == [1])
    run = await chat.answer({"approved": True}, runId="second")
    counts = {"inputTokens": 7, "outputTokens": 3, "reasoningTokens": 2, "cachedInputTokens": 5}
    assert run.last["usage"] == [{"model": "scripted", **counts}]

    await eventually(lambda: len(spans()) == 6)
    _, _, wait, execute, chat_span, agent = spans()
    assert [span.name for span in (wait, execute, chat_span, agent)] == [
        "wait_for_approval pay",
        "execute_tool pay",
        "chat scripted",
        "invoke_agent default",
    ]
    assert execute.parent.span_id == chat_span.parent.span_id == agent.context.span_id
    assert execute.attributes["error.type"] == "failed"
    assert chat_span.attributes["gen_ai.usage.input_tokens"] == 7
    assert chat_span.attributes["gen_ai.usage.cache_read.input_tokens"] == 5
    assert chat_span.attributes["gen_ai.usage.reasoning.output_tokens"] == 2
    assert chat_span.attributes["gen_ai.provider.name"] == "anthropic"
    assert agent.attributes["gen_ai.conversation.id"] == chat.thread_id
    await eventually(lambda: waiting() == [0])
    assert points()["gen_ai.client.operation.duration"][0].explicit_bounds[0] == 0.01
    assert sum(point.sum for point in points()["gen_ai.client.token.usage"]) == 20

    assert (caplog.records[-1].thread_id, caplog.records[-1].run_id) == (chat.thread_id, "second")
    assert "Tool pay raised ValueError" in caplog.text
    assert SECRET not in caplog.text + "".join(span.to_json() for span in spans())
