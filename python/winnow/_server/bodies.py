"""Reads requests within their limits, and their fields by type."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NoReturn, TypeVar

from aiohttp import web

from winnow._server.refusal import Refusal, bad_request

T = TypeVar("T")

_UPLOAD_SECONDS = 120
_LARGEST_UPLOADS_AT_ONCE = 16
_MOST_SOURCE_BYTES = 4 << 20
_KINDS = {str: "a string", int: "an integer", bool: "true or false", list: "a list", dict: "an object"}


class Uploads:
    """Bounds each body, and the sum of those that are on their way."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._room = _LARGEST_UPLOADS_AT_ONCE * most_bytes

    async def read(self, request: web.Request) -> bytes:
        self._check_size(request.content_length or 0)
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send the body without a Content-Encoding")
        body = bytearray()
        try:
            await asyncio.wait_for(self._read_into(body, request), _UPLOAD_SECONDS)
            return bytes(body)
        except asyncio.TimeoutError:
            raise Refusal(
                HTTPStatus.REQUEST_TIMEOUT, f"the body took more than {_UPLOAD_SECONDS} s"
            ) from None
        except web.RequestPayloadError as error:
            raise bad_request(f"the body is malformed: {error}") from None
        finally:
            self._room += len(body)

    async def _read_into(self, body: bytearray, request: web.Request) -> None:
        async for chunk in request.content.iter_any():
            self._check_size(len(body) + len(chunk))
            if len(chunk) > self._room:
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "too many large requests are on their way")
            self._room -= len(chunk)
            body += chunk

    def _check_size(self, size: int) -> None:
        if size > self.most_bytes:
            message = f"the request is larger than the limit of {self.most_bytes >> 20} MiB"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def parse(body: bytes) -> Any:
    try:
        return json.loads(body, parse_constant=_refuse_constant)
    except RecursionError:
        raise bad_request("the body is nested too deeply") from None
    except ValueError as error:
        raise bad_request(f"the body is not JSON: {error}") from None


def as_object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise bad_request(f"{what} must be a JSON object")
    return value


def optional(fields: Mapping[str, Any], name: str, kind: type[T]) -> T | None:
    value: T | None = fields.get(name)
    if value is not None and type(value) is not kind:
        raise bad_request(f"{name} must be {_KINDS[kind]}")
    if isinstance(value, str) and len(value.encode(errors="replace")) > _MOST_SOURCE_BYTES:
        message = f"{name} is larger than the limit of {_MOST_SOURCE_BYTES >> 20} MiB"
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return value


def required(fields: Mapping[str, Any], name: str, kind: type[T]) -> T:
    if (value := optional(fields, name, kind)) is None:
        raise bad_request(f"{name} is missing")
    return value
