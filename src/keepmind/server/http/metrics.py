"""Prometheus metrics. Labels come from fixed sets, and never from what a caller sent."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    """The metrics of one application, in a registry of its own."""

    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("keepmind_requests", "Requests answered.", ["method", "route", "status"], registry=own)
        self.seconds = Histogram(
            "keepmind_request_seconds", "Time to the end of the answer.", ["route"], buckets=_SECONDS, registry=own
        )
        self.turns = Counter("keepmind_turns", "Turns that ended.", ["status"], registry=own)
        self.running = Gauge("keepmind_turns_running", "Turns now running.", registry=own, multiprocess_mode="livesum")
        self.model_tokens = Counter("keepmind_model_tokens", "Model tokens used.", ["direction"], registry=own)

    def text(self) -> bytes:
        """The metrics in Prometheus's text format. With several workers, it is the sum over all of them."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        everyone = CollectorRegistry()
        MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
        return generate_latest(everyone)
