"""Puts the routes together, and listens until a signal comes."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import sys

from aiohttp import web

from winnow._server.access import guard
from winnow._server.bodies import Uploads
from winnow._server.kernelgym_routes import KernelGymRoutes
from winnow._server.mcp_route import McpRoute
from winnow._server.metrics import Metrics
from winnow._server.own_routes import OwnRoutes
from winnow._server.refusal import answer_refusals
from winnow._server.settings import Settings, is_loopback
from winnow._server.task_queue import TaskQueue
from winnow._server.tools import GatedTools
from winnow.errors import UsageError

_BACKLOG = 1024
_SHUTDOWN_SECONDS = 2


def run(settings: Settings) -> None:
    metrics = Metrics()
    with contextlib.closing(GatedTools(settings, metrics)) as tools:
        asyncio.run(_serve(settings, tools, metrics))


async def _serve(settings: Settings, tools: GatedTools, metrics: Metrics) -> None:
    queue = TaskQueue(settings.queue, tools.at_once, settings.deadline, metrics)
    uploads = Uploads(settings.max_request_bytes)
    mcp = McpRoute(tools, queue, uploads, metrics)
    app = web.Application(middlewares=[metrics.counting(), answer_refusals, guard(settings)])
    app.add_routes(KernelGymRoutes(tools, queue, uploads, metrics).routes())
    app.add_routes(
        [*OwnRoutes(tools, queue, uploads).routes(), *mcp.routes(), web.get("/metrics", metrics.page)]
    )
    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )
    stopping = _event_of_signals()
    await runner.setup()
    try:
        await _listen(runner, settings)
        _announce(settings, runner.addresses[0][1], tools)
        await stopping.wait()
    finally:
        queue.close()
        await runner.cleanup()
        await asyncio.to_thread(mcp.close)  # Its calls end as the loop closes their sockets.


def _event_of_signals() -> asyncio.Event:
    event = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As nohup asks.
            asyncio.get_running_loop().add_signal_handler(number, event.set)
    return event


async def _listen(runner: web.AppRunner, settings: Settings) -> None:
    # With port 0, each address of localhost would get another port.
    host = "127.0.0.1" if settings.host == "localhost" else settings.host
    try:
        await web.TCPSite(runner, host, settings.port, ssl_context=settings.tls, backlog=_BACKLOG).start()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None


def _announce(settings: Settings, port: int, tools: GatedTools) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls else 'http'}://{host}:{port}"
    if settings.tls is None and not is_loopback(settings.host):
        print(
            "winnow: warning: without --tls-cert, the token crosses the network in the clear", file=sys.stderr
        )
    facts = {"url": url, "pid": os.getpid(), "device": tools.device, "devices": tools.devices}
    # The command has pointed sys.stdout at standard error.
    print(
        json.dumps(facts) if settings.prints_json else f"listening on {url}", file=sys.__stdout__, flush=True
    )
