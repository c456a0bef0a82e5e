"""What /metrics shows. Every label comes from a list of the server's own, and none from a client."""

from __future__ import annotations

import asyncio
from typing import get_args

import prometheus_client as prometheus
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from winnow._records import Verdict

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
_CLIENT_LEFT = 499  # As nginx logs it.
_VERDICTS = [verdict for verdict in get_args(Verdict) if verdict != "infrastructure_error"]


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._requests = prometheus.Counter(
            "winnow_requests", "Requests that have ended.", ["route", "status"], registry=registry
        )
        self._verdicts = prometheus.Counter("winnow_verdicts", "Verdicts.", ["verdict"], registry=registry)
        for verdict in _VERDICTS:
            self._verdicts.labels(verdict)
        self.machine_faults = prometheus.Counter(
            "winnow_machine_faults", "Tasks that the machine has failed.", registry=registry
        )
        self.cancelled = prometheus.Counter(
            "winnow_tasks_cancelled", "Tasks that their clients have left or cancelled.", registry=registry
        )
        self.tasks = prometheus.Gauge("winnow_tasks", "Tasks in the queue.", ["state"], registry=registry)
        self.capacity = prometheus.Gauge("winnow_queue_capacity", "The most tasks.", registry=registry)
        self.wait_seconds = prometheus.Histogram(
            "winnow_wait_seconds",
            "From admission until the judge has a task.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.task_seconds = prometheus.Histogram(
            "winnow_task_seconds", "How long the judge has had a task.", buckets=_SECONDS, registry=registry
        )

    def count_verdict(self, verdict: object) -> None:
        if verdict in _VERDICTS:
            self._verdicts.labels(verdict).inc()

    def resident_bytes(self) -> float | None:
        return self._registry.get_sample_value("process_resident_memory_bytes")

    def counting(self) -> Middleware:
        @web.middleware
        async def count(request: web.Request, handler: Handler) -> web.StreamResponse:
            resource, status = request.match_info.route.resource, 500
            try:
                response = await handler(request)
                status = int(response.status)
                return response
            except (asyncio.CancelledError, ConnectionResetError):
                status = _CLIENT_LEFT
                raise
            finally:
                self._requests.labels("other" if resource is None else resource.canonical, status).inc()

        return count

    async def page(self, request: web.Request) -> web.Response:
        kind = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=prometheus.generate_latest(self._registry), headers={"Content-Type": kind})
