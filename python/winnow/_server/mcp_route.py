"""MCP over Streamable HTTP. The protocol is src/mcp's: each message goes to it over a socket pair of its own."""

from __future__ import annotations

import asyncio
import base64
import functools
import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from aiohttp import web

from winnow import _core
from winnow._server.bodies import Uploads, parse
from winnow._server.metrics import Metrics
from winnow._server.refusal import Refusal
from winnow._server.task_queue import TaskQueue
from winnow._server.tools import Fields, GatedTools

_STATELESS_VERSION = "2026-07-28"
_HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_VERSION_WITHOUT_HEADER = "2025-03-26"
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SESSION = "Mcp-Session-Id"
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMETERS = -32700, -32600, -32601, -32602
_HEADER_MISMATCH, _UNSUPPORTED_VERSION = -32020, -32022
_KEEP_ALIVE_SECONDS = 15
_LONGEST_LINE = 1 << 30
_SPARE_THREADS = 8  # For the messages that call no tool.
_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}

Lines = asyncio.Queue[bytes]  # An empty one is the end.


def _member(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _error(message: Any, code: int, text: str, data: Fields | None = None) -> Fields:
    reply: Fields = {
        "jsonrpc": "2.0",
        "error": {"code": code, "message": text, **({"data": data} if data else {})},
    }
    return {**reply, "id": known} if isinstance(known := _member(message, "id"), str | int) else reply


def _header(request: web.Request, name: str) -> str | None:
    value = request.headers.get(name)
    if value is None or not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value.removeprefix("=?base64?").removesuffix("?=")).decode()
    except ValueError:
        return None


def _fault_of_headers(request: web.Request, message: Any, version: str) -> Fields | None:
    stated = _member(message, "params", "_meta", _VERSION_KEY)
    if "id" in message and (stated is not None or version == _STATELESS_VERSION):
        mirrored = {"MCP-Protocol-Version": stated, "Mcp-Method": _member(message, "method")}
        if mirrored["Mcp-Method"] == "tools/call":
            mirrored["Mcp-Name"] = _member(message, "params", "name")
        for name, value in mirrored.items():
            if value is not None and _header(request, name) != value:
                return _error(
                    message, _HEADER_MISMATCH, f"the {name} header is missing, or differs from the body"
                )
    if version not in (supported := [_STATELESS_VERSION, *_HANDSHAKE_VERSIONS]):
        data = {"supported": supported, "requested": version}
        return _error(message, _UNSUPPORTED_VERSION, "unsupported protocol version", data)
    return None


def _status_of(reply: Fields, stateless: bool) -> HTTPStatus:
    code = _member(reply, "error", "code")
    if code in (_PARSE_ERROR, _INVALID_REQUEST, _UNSUPPORTED_VERSION) or (
        stateless and code == _INVALID_PARAMETERS
    ):
        return HTTPStatus.BAD_REQUEST
    return HTTPStatus.NOT_FOUND if stateless and code == _NO_SUCH_METHOD else HTTPStatus.OK


class McpRoute:
    def __init__(self, tools: GatedTools, queue: TaskQueue, uploads: Uploads, metrics: Metrics) -> None:
        self._tools = tools
        self._queue = queue
        self._uploads = uploads
        self._metrics = metrics
        self._threads = ThreadPoolExecutor(tools.at_once + _SPARE_THREADS, "winnow mcp")
        # A session is only a name under which its client's ids differ from another's. Nothing is kept for it.
        self._calls: dict[tuple[str, str], asyncio.Task[None]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/mcp", self._post)]

    def close(self) -> None:
        self._threads.shutdown()
        vars(self).pop("_service", None)

    @functools.cached_property
    def _service(self) -> _core.Mcp:
        """Not before it is needed, since it makes the store."""
        return self._tools.open_mcp()

    async def _post(self, request: web.Request) -> web.StreamResponse:
        body = await self._uploads.read(request)
        try:
            message = parse(body)
        except Refusal as refusal:
            return web.json_response(_error(None, _PARSE_ERROR, str(refusal)), status=refusal.status)
        if not isinstance(message, dict):
            # A batch would take one place in the queue for many calls.
            reply = _error(None, _INVALID_REQUEST, "over HTTP, a request holds one JSON-RPC message")
            return web.json_response(reply, status=HTTPStatus.BAD_REQUEST)
        version = request.headers.get("MCP-Protocol-Version", _VERSION_WITHOUT_HEADER)
        if fault := _fault_of_headers(request, message, version):
            return web.json_response(fault, status=HTTPStatus.BAD_REQUEST)

        agreed = "" if version == _STATELESS_VERSION else version
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        if message.get("method") == "tools/call" and "id" in message:
            return await self._call(request, message, line, agreed)
        if message.get("method") == "notifications/cancelled":
            key = request.headers.get(_SESSION, ""), repr(_member(message, "params", "requestId"))
            if call := self._calls.get(key):
                call.cancel()
        lines: Lines = asyncio.Queue()
        await self._relay(line, agreed, lines)
        if lines.empty():
            return web.Response(status=HTTPStatus.ACCEPTED)
        response = self._whole_reply(lines.get_nowait(), agreed)
        if message.get("method") == "initialize":
            response.headers[_SESSION] = secrets.token_urlsafe()
        return response

    async def _call(
        self, request: web.Request, message: Fields, line: bytes, agreed: str
    ) -> web.StreamResponse:
        lines: Lines = asyncio.Queue()
        call = self._queue.start(lambda: self._relay(line, agreed, lines))
        call.add_done_callback(lambda _: lines.put_nowait(b""))
        key = request.headers.get(_SESSION, ""), repr(message["id"])
        if key[0]:
            self._calls[key] = call
        stream = web.StreamResponse(headers=_STREAM_HEADERS)
        try:
            reply = await self._pass_on_progress(request, lines, stream)
            await asyncio.wait([call])
            if not reply:
                reply = json.dumps(self._why_unanswered(call, message)).encode()
            self._count(json.loads(reply))
            if not stream.prepared:
                return self._whole_reply(reply, agreed)
            await stream.write(b"data: " + reply.strip() + b"\n\n")
            return stream
        except ConnectionResetError:
            return stream  # The client has left.
        finally:
            call.cancel()
            self._calls.pop(key, None)

    @staticmethod
    async def _pass_on_progress(request: web.Request, lines: Lines, stream: web.StreamResponse) -> bytes:
        """Gives the reply, which is empty if none came. The stream begins only if something precedes that."""
        takes_stream = "text/event-stream" in request.headers.get("Accept", "")
        while True:
            try:
                line = await asyncio.wait_for(lines.get(), _KEEP_ALIVE_SECONDS)
                if not line or "method" not in json.loads(line):
                    return line
                event = b"data: " + line + b"\n"
            except asyncio.TimeoutError:
                event = b":\n\n"
            if takes_stream:
                await stream.prepare(request)
                await stream.write(event)

    def _why_unanswered(self, call: asyncio.Task[None], message: Fields) -> Fields:
        """The stream may have begun, so the status is the error's code."""
        try:
            self._queue.result_of(call)
        except Refusal as refusal:
            return _error(message, refusal.status, str(refusal))
        return _error(message, HTTPStatus.SERVICE_UNAVAILABLE, "the call was interrupted")

    def _count(self, reply: Fields) -> None:
        verdict = _member(reply, "result", "structuredContent", "verdict")
        if verdict == "infrastructure_error":
            self._metrics.machine_faults.inc()
        self._metrics.count_verdict(verdict)

    @staticmethod
    def _whole_reply(line: bytes, agreed: str) -> web.Response:
        status = _status_of(json.loads(line), stateless=not agreed)
        return web.Response(body=line, status=status, content_type="application/json")

    async def _relay(self, line: bytes, agreed: str, lines: Lines) -> None:
        service = self._service
        ours, theirs = socket.socketpair()

        def serve() -> None:
            with theirs:
                _core.serve_mcp(service, theirs.fileno(), agreed)

        with ours:
            served = self._threads.submit(serve)
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_LINE)
            try:
                writer.write(line)
                writer.write_eof()
                async for answer in reader:
                    lines.put_nowait(answer)
            finally:
                writer.transport.abort()  # Which cancels a call that still runs.
        await asyncio.wrap_future(served)
