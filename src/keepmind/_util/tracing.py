"""OpenTelemetry spans, by the GenAI conventions. They hold counts and names from the settings, and no user's text.

A program that has set a provider up has imported OpenTelemetry, so this module never has to be the first to.
"""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keepmind
from keepmind.errors import KeepmindError

if TYPE_CHECKING:
    from opentelemetry import trace

_IS_SET_BY_VARIABLE = "OTEL_PYTHON_TRACER_PROVIDER" in os.environ
_FLUSH_MILLISECONDS = 5_000
_GENERATED_ID = re.compile(r"[a-z]{1,8}_[0-9a-f]{24}")


class Span:
    """What an operation may say about itself. Nothing is kept unless a provider records the span."""

    def __init__(self, span: "trace.Span | None" = None) -> None:
        self._span = span

    def set(self, attributes: Mapping[str, Any]) -> None:
        """Add the attributes that are not `None`."""
        if self._span is not None:
            self._span.set_attributes({name: value for name, value in attributes.items() if value is not None})

    def fail(self, error_type: str) -> None:
        """Mark the operation as failed. An error's own words are left out, because they can quote a message."""
        if self._span is not None:
            from opentelemetry.trace import StatusCode

            self._span.set_attribute("error.type", error_type)
            self._span.set_status(StatusCode.ERROR)


_NOTHING = contextlib.nullcontext(Span())


def span(
    operation: str, target: str | None = None, attributes: Mapping[str, Any] | None = None, *, client: bool = False
) -> AbstractContextManager[Span]:
    """A span around a block. It is the parent of those that the block starts, also in its tasks and worker threads.

    Args:
        operation: The `gen_ai.operation.name`.
        target: The agent, model or tool, for the span's name.
        attributes: Those known at the start, which a sampler can see.
        client: The operation is a call to another process.
    """
    tracer = _tracer()
    return _NOTHING if tracer is None else _span(tracer, operation, target, attributes or {}, client)


def continuing(headers: Iterable[tuple[bytes, bytes]]) -> AbstractContextManager[object]:
    """Put a request's spans in its client's trace. `tracestate` and `baggage` are not read: they are free text."""
    if _tracer() is None or not (parent := dict(headers).get(b"traceparent")):
        return _NOTHING
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    if trace.get_current_span().get_span_context().is_valid:
        return _NOTHING  # The application that keepmind is mounted in has a span for the request.
    theirs = trace.get_current_span(TraceContextTextMapPropagator().extract({"traceparent": parent.decode("latin-1")}))
    return trace.use_span(theirs, record_exception=False, set_status_on_exception=False)


def pass_on_to_workers() -> None:
    """`opentelemetry-instrument` takes its hook off `PYTHONPATH` once it has run, so workers would export nothing."""
    hook = Path(getattr(sys.modules.get("sitecustomize"), "__file__", None) or "").parent
    if hook.match("opentelemetry/instrumentation/auto_instrumentation"):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(hook), os.environ.get("PYTHONPATH")]))


def flush() -> None:
    """Send the spans that wait. A worker ends by a signal, so the provider's own exit hook never runs there."""
    if _tracer() is not None:
        from opentelemetry.trace import get_tracer_provider

        if force_flush := getattr(get_tracer_provider(), "force_flush", None):
            force_flush(_FLUSH_MILLISECONDS)


def if_generated(id: str | None) -> str | None:
    """The id, if it has the form of those that keepmind makes. One that somebody chose may be an e-mail address."""
    return id if id and _GENERATED_ID.fullmatch(id) else None


@contextlib.contextmanager
def _span(
    tracer: "trace.Tracer", operation: str, target: str | None, attributes: Mapping[str, Any], client: bool
) -> Iterator[Span]:
    from opentelemetry.trace import SpanKind

    with tracer.start_as_current_span(
        f"{operation} {target}" if target else operation,
        kind=SpanKind.CLIENT if client else SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation} | {k: v for k, v in attributes.items() if v is not None},
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        ours = Span(started)
        try:
            yield ours
        except Exception as error:
            ours.fail(error.code if isinstance(error, KeepmindError) else type(error).__qualname__)
            raise


def _tracer() -> "trace.Tracer | None":
    if "opentelemetry.trace" not in sys.modules and not _IS_SET_BY_VARIABLE:
        return None
    import opentelemetry.trace

    return _tracer_of(opentelemetry.trace.get_tracer_provider())


@functools.lru_cache(maxsize=1)
def _tracer_of(provider: "trace.TracerProvider") -> "trace.Tracer | None":
    from opentelemetry.trace import NoOpTracerProvider, ProxyTracerProvider

    is_unset = isinstance(provider, NoOpTracerProvider | ProxyTracerProvider)
    return None if is_unset else provider.get_tracer("keepmind", keepmind.__version__)
