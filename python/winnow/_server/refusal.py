"""Every answer that is no result. None of them has a field that could be taken for a verdict."""

from __future__ import annotations

from datetime import datetime, timezone
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "5"},
}
# KernelGYM's. Any other status means that the request is at fault.
_CODES = {
    HTTPStatus.CONFLICT: "SYSTEM_ERROR",
    HTTPStatus.TOO_MANY_REQUESTS: "RESOURCE_ERROR",
    HTTPStatus.INTERNAL_SERVER_ERROR: "SYSTEM_ERROR",
    HTTPStatus.SERVICE_UNAVAILABLE: "SYSTEM_ERROR",
    HTTPStatus.GATEWAY_TIMEOUT: "SYSTEM_ERROR",
}


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = _CODES.get(status, "VALIDATION_ERROR")

    def response(self) -> web.Response:
        body = {"error": self.status.phrase, "message": str(self), "error_code": self.code}
        return web.json_response(
            {**body, "timestamp": timestamp()}, status=self.status, headers=_HEADERS.get(self.status)
        )


def bad_request(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, message)


@web.middleware
async def answer_refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return refusal.response()
    except web.HTTPNotFound:
        return Refusal(HTTPStatus.NOT_FOUND, f"there is no route {request.path[:200]}").response()
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        response = Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"this route takes {allowed}").response()
        response.headers["Allow"] = allowed
        return response
