"""Spans, metrics and logs, by the OpenTelemetry GenAI conventions. None holds message content."""

import logging
import math
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from opentelemetry import context, metrics, trace

from agui_hitl.core.calls import Call
from agui_hitl.core.errors import Error, StrayExit
from agui_hitl.core.thread import Thread
from agui_hitl.core.values import Usage, as_text

logger = logging.getLogger("agui_hitl")

_tracer = trace.get_tracer("agui_hitl")
_meter = metrics.get_meter("agui_hitl")


def _histogram(name: str, unit: str, first: float, factor: int) -> metrics.Histogram:
    """Make a histogram with the conventions' 14 buckets. The default ones suit milliseconds."""
    bounds = [first * factor**step for step in range(14)]
    return _meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=bounds)


_model_seconds = _histogram("gen_ai.client.operation.duration", "s", 0.01, 2)
_tokens = _histogram("gen_ai.client.token.usage", "{token}", 1, 4)
_run_seconds = _histogram("agui_hitl.run.duration", "s", 0.1, 2)
_tool_seconds = _histogram("agui_hitl.tool.duration", "s", 0.01, 2)
_wait_seconds = _histogram("agui_hitl.approval.wait.duration", "s", 1, 3)


class Waiting(NamedTuple):
    """The approvals that wait in one store."""

    store: str
    total: int
    since: float | None
    """When the oldest was asked for."""


_waiting: dict[object, Waiting] = {}
"""The last count of each running service."""


def _observe_waiting(measure: Callable[[Waiting], float]) -> metrics.CallbackT:
    def observe(options: metrics.CallbackOptions) -> list[metrics.Observation]:
        counts = list(_waiting.values())  # This may run on an exporter's thread.
        return [metrics.Observation(measure(w), {"agui_hitl.store": w.store}) for w in counts]

    return observe


_meter.create_observable_gauge(
    "agui_hitl.approvals.waiting",
    [_observe_waiting(lambda waiting: waiting.total)],
    "{approval}",
    "Approvals that wait for a decision, in the whole store",
)
_meter.create_observable_gauge(
    "agui_hitl.approvals.oldest_age",
    [_observe_waiting(lambda waiting: max(0, time.time() - (waiting.since or math.inf)))],
    "s",
    "How long the oldest of them has waited",
)


def has_metrics() -> bool:
    """Whether an SDK has been installed, in place of the API's providers that do nothing."""
    return not type(metrics.get_meter_provider()).__module__.startswith("opentelemetry.metrics")


def set_waiting(source: object, waiting: Waiting | None) -> None:
    """Give the gauges what a service has counted, or take that back."""
    if waiting is None:
        _waiting.pop(source, None)
    else:
        _waiting[source] = waiting


class Operation:
    """A span, and the attributes that it shares with its duration metric."""

    def __init__(self, span: trace.Span, attributes: dict[str, str]) -> None:
        self.span = span
        self.attributes = attributes

    def fail(self, code: str) -> None:
        self.attributes["error.type"] = code
        self.span.set_status(trace.StatusCode.ERROR)

    def count(self, usage: Usage) -> None:
        for kind, count in (("input", usage.input_tokens), ("output", usage.output_tokens)):
            if count is not None:
                self.span.set_attribute(f"gen_ai.usage.{kind}_tokens", count)
                _tokens.record(count, {**self.attributes, "gen_ai.token.type": kind})
        for name, count in (
            ("gen_ai.usage.cache_read.input_tokens", usage.cached_input_tokens),
            ("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens),
        ):
            if count is not None:
                self.span.set_attribute(name, count)


@contextmanager
def run_span(thread: Thread, run_id: str) -> Iterator[Operation]:
    agent = {"gen_ai.agent.name": thread.head.agent}
    with _operation("invoke_agent", agent, thread, _run_seconds) as operation:
        operation.span.set_attribute("agui_hitl.run.id", run_id)
        yield operation


@contextmanager
def model_span(thread: Thread, model: str, provider: object = None) -> Iterator[Operation]:
    # The conventions require a provider, but a user's own model need not name one.
    name = provider if provider and isinstance(provider, str) else "unknown"
    attributes = {"gen_ai.request.model": model, "gen_ai.provider.name": name}
    with _operation("chat", attributes, thread, _model_seconds, trace.SpanKind.CLIENT) as operation:
        yield operation


@contextmanager
def tool_span(thread: Thread, call: Call) -> Iterator[Operation]:
    tool = {"gen_ai.tool.name": call.name}
    with _operation("execute_tool", tool, thread, _tool_seconds) as operation:
        operation.span.set_attribute("gen_ai.tool.call.id", call.id)
        yield operation


def count_approvals(thread: Thread) -> None:
    """Measure the waits whose end has just been committed."""
    proposed = {event.call.id for event in thread.changes.audit if event.type == "proposal"}
    for event in thread.changes.audit:
        call, request = event.call, event.call.approval
        tool = {"gen_ai.tool.name": call.name}
        if event.type == "approval_decision" and request and (decision := request.decision):
            if decision.grant_id and call.id in proposed:
                continue  # It never waited.
            attributes = {**tool, "agui_hitl.approval.status": decision.status}
            _wait_seconds.record(max(0, decision.at - request.at), attributes)
            # The wait may have begun on another worker, so its span is made when it ends.
            _tracer.start_span(
                f"wait_for_approval {call.name}",
                attributes=attributes | _of_thread(thread),
                start_time=int(request.at * 1e9),
            ).end()


def log(level: int, thread: Thread, message: str, *args: Any) -> None:
    if logger.isEnabledFor(level):
        run = thread.last_run
        ids = {"thread_id": thread.id, "run_id": run.id if run else None}
        text = f"{message} thread=%r run=%r"
        if thread.head.tenant is not None:
            text, ids["tenant_id"] = f"{text} tenant=%r", thread.head.tenant
        logger.log(level, text, *args, *ids.values(), extra=ids)


def log_exception(
    thread: Thread, what: str, error: BaseException, is_sensitive: bool = False
) -> None:
    is_sensitive = is_sensitive or any(call.sensitive for call in thread.calls())
    log(logging.ERROR, thread, "%s raised %s", what, describe(error, is_sensitive))


def describe(error: BaseException, is_sensitive: bool = False) -> str:
    """Describe an exception for the log. Its text may quote a message, so only DEBUG has that."""
    error = (isinstance(error, StrayExit) and error.__cause__) or error
    name = type(error).__name__
    is_quoted = logger.isEnabledFor(logging.DEBUG) and not is_sensitive
    text = f"{name}({as_text(error)!r})" if is_quoted else name
    return f"{text} at\n{''.join(traceback.format_tb(error.__traceback__))}"


def _of_thread(thread: Thread) -> dict[str, str]:
    """These are for spans alone, since a metric would get a series for each value."""
    tenant = {} if thread.head.tenant is None else {"agui_hitl.tenant": thread.head.tenant}
    return {"gen_ai.conversation.id": thread.id, **tenant}


@contextmanager
def _operation(
    name: str,
    attributes: dict[str, str],
    thread: Thread,
    seconds: metrics.Histogram,
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
) -> Iterator[Operation]:
    subject = next(iter(attributes.values()))
    attributes["gen_ai.operation.name"] = name
    started = time.monotonic()
    span = _tracer.start_span(f"{name} {subject}", kind=kind)
    # Without an SDK there is no trace to pass on, and making a span current is most of its cost.
    is_traced = span.get_span_context().is_valid
    token = context.attach(trace.set_span_in_context(span)) if is_traced else None
    operation = Operation(span, attributes)
    try:
        yield operation
    except Exception as error:
        operation.fail(error.code if isinstance(error, Error) else type(error).__name__)
        raise
    finally:
        span.set_attributes({**attributes, **_of_thread(thread)})
        seconds.record(time.monotonic() - started, attributes)
        if token:
            context.detach(token)
        span.end()
