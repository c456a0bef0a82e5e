"""The native tools behind their gate, for coroutines."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any

from winnow import _core
from winnow._engine import THREADS_PER_DEVICE, Engine, Send
from winnow._requests import PACKAGE, Source, encode, load_candidate, load_problem, split_kind, tool_for
from winnow._server.metrics import Metrics
from winnow._server.refusal import Refusal, bad_request
from winnow._server.settings import Settings
from winnow.errors import InfrastructureError, UsageError

Fields = dict[str, Any]


class GatedTools:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._metrics = metrics
        self._store = settings.store
        self._library, self.device, self.devices = _core.open_gate(
            os.fsencode(sys.executable), os.fsencode(PACKAGE), encode(settings.gate)
        )
        self._engine = Engine(self._library, self.devices)
        self.at_once = THREADS_PER_DEVICE * self.devices
        # For a client that names none of its own.
        self.options: Fields = {**settings.gate["options"], "device": self.device}

    async def call(self, request: Callable[[], bytes]) -> Fields:
        """From a service::ToolRequest, which is made off the event loop, to its ToolResult."""

        def work(send: Send) -> Fields:
            result: Fields = json.loads(send(request(), False))
            return result

        return await self._counted(self._engine.submit(work))

    async def evaluate(
        self, problem: Source, kernel: str, options: Fields, *, entry: Fields | None = None
    ) -> Fields:
        """What `winnow eval --json` prints, and its text as "text". A fault of the machine is a Refusal."""

        def request() -> bytes:
            kind, rest = split_kind(options)
            loaded = load_problem(problem)
            loaded["entry"] |= entry or {}
            return encode(
                {
                    **tool_for(kind),
                    "problem": loaded,
                    "kernel": load_candidate(Source(kernel), loaded["entry"]),
                    "options": self.options | rest,
                }
            )

        answer = await self.call(request)
        if answer["status"] == "machine_fault":
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"the machine failed: {answer['text'].strip()}")
        return {**answer["result"], "text": answer["text"]}

    def open_mcp(self) -> _core.Mcp:
        return _core.open_mcp(
            self._library, os.fsencode(PACKAGE), os.fsencode(self._store), encode(self.options)
        )

    def close(self) -> None:
        self._engine.close()

    async def _counted(self, call: Future[Fields]) -> Fields:
        try:
            answer = await asyncio.wrap_future(call)
        except UsageError as error:
            raise bad_request(str(error)) from None
        except InfrastructureError as error:
            self._metrics.machine_faults.inc()
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"the machine failed: {error}") from None
        if answer["status"] == "machine_fault":
            self._metrics.machine_faults.inc()
        elif answer["evaluation"] is not None:
            self._metrics.count_verdict(answer["evaluation"]["verdict"])
        return answer
