"""winnow's own routes: any tool for `--remote`, and one evaluation for any HTTP client."""

from __future__ import annotations

from pathlib import Path

from aiohttp import web

from winnow import _core
from winnow._requests import PACKAGE, Source, encode
from winnow._server.bodies import Uploads, as_object, optional, parse, required
from winnow._server.refusal import bad_request
from winnow._server.task_queue import TaskQueue
from winnow._server.tools import Fields, GatedTools

_KEYS = ("problem", "problem_code", "kernel_code", "options")


class OwnRoutes:
    def __init__(self, tools: GatedTools, queue: TaskQueue, uploads: Uploads) -> None:
        self._tools = tools
        self._queue = queue
        self._uploads = uploads
        self._shipped = {path.stem: path for path in sorted(Path(PACKAGE, "problems").glob("*.py"))}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/server", self._describe),
            web.post("/v1/server", self._describe),
            web.post("/v1/call", self._call),
            web.post("/v1/evaluate", self._evaluate),
        ]

    async def _describe(self, request: web.Request) -> web.Response:
        limits = {name: self._tools.options[name] for name in ("timeout", "timeout_scale", "ranks")}
        limits |= {"deadline": self._queue.deadline, "max_request_mb": self._uploads.most_bytes >> 20}
        offer = {"device": self._tools.device, "devices": self._tools.devices, "queue": self._queue.capacity}
        return web.json_response({"winnow": _core.version(), **offer, **limits})

    async def _read(self, request: web.Request) -> Fields:
        self._queue.require_room()
        return as_object(parse(await self._uploads.read(request)), "the request")

    async def _call(self, request: web.Request) -> web.Response:
        fields = await self._read(request)
        return web.json_response(await self._queue.run(lambda: self._tools.call(lambda: encode(fields))))

    async def _evaluate(self, request: web.Request) -> web.Response:
        fields = await self._read(request)
        if unknown := fields.keys() - set(_KEYS):
            raise bad_request(f"there is no key {min(unknown)[:80]!r}; there are {', '.join(_KEYS)}")
        problem, kernel = self._problem(fields), required(fields, "kernel_code", str)
        options = optional(fields, "options", dict) or {}
        return web.json_response(
            await self._queue.run(lambda: self._tools.evaluate(problem, kernel, options))
        )

    def _problem(self, fields: Fields) -> Source:
        name, code = optional(fields, "problem", str), optional(fields, "problem_code", str)
        if code is not None and name is not None:
            raise bad_request("problem and problem_code exclude each other")
        if code is not None:
            return Source(code)
        if name not in self._shipped:
            raise bad_request(f"give problem_code, or else as problem one of {', '.join(self._shipped)}")
        return Source(self._shipped[name].read_text(), f"{name}.py")
