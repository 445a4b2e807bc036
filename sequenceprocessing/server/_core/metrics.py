"""What a server counts. No label comes from a request, so clients cannot add series."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_TOKENS = tuple(2**power for power in range(4, 15))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "sequenceprocessing_request_seconds",
            "From a request's first byte to its answer",
            ["route", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.batches = Histogram(
            "sequenceprocessing_batch_tokens",
            "The tokens of each batch",
            ["model"],
            registry=registry,
            buckets=_TOKENS,
        )
        self.queued = Gauge(
            "sequenceprocessing_queued_tokens",
            "What unanswered requests count for in the queue",
            ["model"],
            registry=registry,
        )
        self.truncated = Counter(
            "sequenceprocessing_truncated_inputs",
            "Inputs that were cut to what the model reads",
            ["model"],
            registry=registry,
        )
