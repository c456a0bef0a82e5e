"""Who may speak to the server. It is decided before a request's body is read."""

from __future__ import annotations

import base64
import hmac
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from winnow._server.refusal import Refusal
from winnow._server.settings import Settings, is_loopback


def _names_loopback(authority: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def _check_origin(request: web.Request, settings: Settings) -> None:
    """Any web page can have its visitor's browser post to loopback, and point its own name there."""
    host = request.headers.get("Host", "localhost").lower()
    if settings.token is None and not _names_loopback(host):
        raise Refusal(HTTPStatus.FORBIDDEN, "without a token, the Host header must name loopback")
    own = {f"{request.scheme}://{host}"} if _names_loopback(host) else set()
    if {origin.lower() for origin in request.headers.getall("Origin", [])} - settings.origins - own:
        raise Refusal(HTTPStatus.FORBIDDEN, "this Origin is not allowed; see --allow-origin")


def _offered_token(request: web.Request) -> bytes:
    """KernelGYM's client can set no header, but it sends the password in its URL as Basic."""
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode(errors="replace")
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def guard(settings: Settings) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        _check_origin(request, settings)
        if settings.token is None or hmac.compare_digest(_offered_token(request), settings.token.encode()):
            return await handler(request)
        if request.path == "/health" and "Authorization" not in request.headers:
            return web.json_response({"status": "healthy"})  # All that a load balancer needs.
        raise Refusal(
            HTTPStatus.UNAUTHORIZED, "the token is missing or wrong; it is the server's WINNOW_TOKEN"
        )

    return check
