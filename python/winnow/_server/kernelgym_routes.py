"""The routes that KernelGYM's clients use."""

from __future__ import annotations

import json
import time
from http import HTTPStatus

from aiohttp import web

from winnow._server.bodies import Uploads, as_object, parse, required
from winnow._server.kernelgym_forms import Submission, identifier
from winnow._server.kernelgym_tasks import Task, Tasks
from winnow._server.metrics import Metrics
from winnow._server.refusal import Refusal, bad_request, timestamp
from winnow._server.task_queue import TaskQueue
from winnow._server.tools import Fields, GatedTools

_MOST_IN_A_BATCH = 100  # As in KernelGYM.
_ANY_ID = r"{task_id:[\s\S]+}"


def _answer(task: Task) -> web.Response:
    if task.refusal is not None:
        raise Refusal(*task.refusal)
    return web.Response(body=task.response, content_type="application/json")


class KernelGymRoutes:
    def __init__(self, tools: GatedTools, queue: TaskQueue, uploads: Uploads, metrics: Metrics) -> None:
        self._tools = tools
        self._queue = queue
        self._uploads = uploads
        self._metrics = metrics
        self._tasks = Tasks(tools, queue)
        self._since = time.monotonic()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/evaluate", self._evaluate),
            web.post("/evaluate/batch", self._evaluate_batch),
            web.get(f"/status/{_ANY_ID}", self._status),
            web.get(f"/results/{_ANY_ID}", self._result),
            web.delete(f"/tasks/{_ANY_ID}", self._cancel),
            web.get("/health", self._health),
            web.get("/queue/status", self._queue_status),
        ]

    async def _evaluate(self, request: web.Request) -> web.Response:
        (task,) = await self._tasks.judge([Submission.read(parse(await self._uploads.read(request)))])
        return _answer(task)

    async def _evaluate_batch(self, request: web.Request) -> web.Response:
        fields = as_object(parse(await self._uploads.read(request)), "the request")
        batch_id, listed = identifier(fields, "batch_id"), required(fields, "tasks", list)
        if not listed:
            raise bad_request("tasks is empty")
        if len(listed) > _MOST_IN_A_BATCH:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a batch may have {_MOST_IN_A_BATCH} tasks at most"
            )
        submitted_at = timestamp()
        tasks = await self._tasks.judge([Submission.read(each) for each in listed])
        results = [json.loads(task.response) for task in tasks]
        failed = sum(result["status"] == "failed" for result in results)
        return web.json_response(
            {
                "batch_id": batch_id,
                "total_tasks": len(results),
                "completed_tasks": len(results) - failed,
                "failed_tasks": failed,
                "results": results,
                "batch_status": "completed",
                "submitted_at": submitted_at,
                "completed_at": timestamp(),
            }
        )

    async def _status(self, request: web.Request) -> web.Response:
        task = self._tasks.find(request.match_info["task_id"])
        unknown = dict.fromkeys(["progress", "estimated_completion", "queue_position", "assigned_device"])
        known: Fields = {"status": "processing" if task.started else "pending"}
        if task.work is None:
            # Of a task that has failed, KernelGYM's client reads the message here, and never the result.
            response = json.loads(task.response)
            known = {name: response[name] for name in ("status", "error_message", "error_code")}
        return web.json_response({"task_id": task.task_id, **unknown, **known})

    async def _result(self, request: web.Request) -> web.Response:
        task = self._tasks.find(request.match_info["task_id"])
        if task.work is not None:
            raise Refusal(HTTPStatus.NOT_FOUND, "the task has no result yet")
        return _answer(task)

    async def _cancel(self, request: web.Request) -> web.Response:
        if not self._tasks.cancel(self._tasks.find(request.match_info["task_id"])):
            raise Refusal(HTTPStatus.NOT_FOUND, "the task has ended already")
        return web.json_response({"message": "the task is cancelled"})

    def _counts(self) -> Fields:
        return {
            "pending": self._queue.waiting,
            "processing": self._queue.running,
            "capacity": self._queue.capacity,
        }

    async def _queue_status(self, request: web.Request) -> web.Response:
        return web.json_response(self._counts())

    async def _health(self, request: web.Request) -> web.Response:
        return web.json_response(
            {
                "status": "healthy",
                "timestamp": timestamp(),
                "gpu_status": {"device": self._tools.device, "devices": self._tools.devices},
                "queue_status": self._counts(),
                "memory_usage": {"resident_bytes": self._metrics.resident_bytes()},
                "active_tasks": self._queue.waiting + self._queue.running,
                "total_processed": self._queue.ended,
                "uptime": time.monotonic() - self._since,
            }
        )
