"""KernelGYM's tasks by their ids. Its client posts one, and then asks for its status and its result."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from winnow._requests import Source
from winnow._server.kernelgym_forms import Order, Submission, response_of, without_verdict
from winnow._server.refusal import Refusal, bad_request, timestamp
from winnow._server.task_queue import TaskQueue
from winnow._server.tools import Fields, GatedTools

_LEAST_KEPT = 1024
_MOST_KEPT_BYTES = 256 << 20


@dataclass(eq=False)
class Task:
    task_id: str
    digest: bytes
    submitted_at: str = field(default_factory=timestamp)
    since: float = field(default_factory=time.monotonic)
    started: bool = False
    clients: int = 0
    work: asyncio.Task[Fields] | None = None  # Until it has ended.
    # These are for afterwards. Text takes a fraction of the memory that its objects would.
    response: bytes = b""
    refusal: tuple[HTTPStatus, str] | None = None


class Tasks:
    def __init__(self, tools: GatedTools, queue: TaskQueue) -> None:
        self._tools = tools
        self._queue = queue
        self._open: dict[str, Task] = {}
        self._ended: dict[str, Task] = {}  # The oldest first.
        self._ended_bytes = 0
        self._most_ended = max(_LEAST_KEPT, 2 * queue.capacity)

    def find(self, task_id: str) -> Task:
        if (task := self._open.get(task_id) or self._ended.get(task_id)) is None:
            raise Refusal(HTTPStatus.NOT_FOUND, f"there is no task {task_id[:200]!r}, or no longer")
        return task

    async def judge(self, submissions: Sequence[Submission]) -> list[Task]:
        """Admits all or none, and gives them when all have ended. A task ends when its last client leaves."""
        if len({each.task_id for each in submissions}) < len(submissions):
            raise bad_request("two tasks of the batch have the same task_id")
        known = [self._known(each) for each in submissions]
        if new := known.count(None):
            self._queue.require_room(new)
        tasks = [task or self._start(each) for task, each in zip(known, submissions, strict=True)]
        for task in tasks:
            task.clients += 1
        try:
            while pending := [task.work for task in tasks if task.work is not None]:
                await asyncio.wait(pending)
            return tasks
        finally:
            for task in tasks:
                task.clients -= 1
                if task.clients == 0:
                    self.cancel(task)

    def cancel(self, task: Task) -> bool:
        if task.work is None or self._open.get(task.task_id) is not task:
            return False
        del self._open[task.task_id]  # At once, so that a client that asks again does not join it.
        return task.work.cancel()

    def _known(self, submission: Submission) -> Task | None:
        """A client that asks again gets the same answer. An id alone never stands for a kernel."""
        digest = submission.digest
        if task := self._open.get(submission.task_id):
            if task.digest != digest:
                raise bad_request(f"task_id {task.task_id!r} belongs to another task, which has not ended")
            return task
        task = self._ended.get(submission.task_id)
        return task if task and task.digest == digest and not task.refusal and not submission.afresh else None

    def _start(self, submission: Submission) -> Task:
        task = self._open[submission.task_id] = Task(submission.task_id, submission.digest)
        self._forget(task.task_id)
        task.work = self._queue.start(lambda: self._evaluate(task, submission.order))
        task.work.add_done_callback(lambda work: self._end(task, work))
        return task

    async def _evaluate(self, task: Task, order: Order) -> Fields:
        task.started = True
        evaluation = await self._tools.evaluate(
            Source(order.reference), order.kernel, order.options, entry=order.entry()
        )
        return response_of(evaluation, order)

    def _end(self, task: Task, work: asyncio.Task[Fields]) -> None:
        task.work = None
        if self._open.get(task.task_id) is task:
            del self._open[task.task_id]
        error = self._queue.why_cancelled() if work.cancelled() else work.exception()
        if error is None:
            outcome = work.result()
        else:
            refusal = error if isinstance(error, Refusal) else _as_internal_error(error)
            task.refusal = refusal.status, str(refusal)
            outcome = without_verdict(str(refusal), refusal.code)
        times = {"submitted_at": task.submitted_at, "completed_at": timestamp()}
        whole = {
            "task_id": task.task_id,
            **outcome,
            **times,
            "processing_time": time.monotonic() - task.since,
        }
        task.response = json.dumps(whole).encode()
        if task.task_id not in self._open and task.task_id not in self._ended:
            self._keep(task)

    def _keep(self, task: Task) -> None:
        self._ended[task.task_id] = task
        self._ended_bytes += len(task.response)
        while len(self._ended) > self._most_ended or self._ended_bytes > _MOST_KEPT_BYTES:
            self._forget(next(iter(self._ended)))

    def _forget(self, task_id: str) -> None:
        if task := self._ended.pop(task_id, None):
            self._ended_bytes -= len(task.response)


def _as_internal_error(error: BaseException) -> Refusal:
    """A bug of the server's. It is logged, and the task's clients must still get an answer."""
    asyncio.get_running_loop().call_exception_handler({"message": "a task has failed", "exception": error})
    return Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, f"the server has failed: {type(error).__name__}")
