"""The command's options, and what must hold of them before anything listens."""

from __future__ import annotations

import ipaddress
import json
import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any

from winnow.errors import UsageError

_USUAL_HOST = "127.0.0.1"
_USUAL_PORT = 10907  # KernelGYM's.
_ADDRESS = re.compile(
    r"(?:(?:\[(?P<six>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})", re.ASCII
)


def is_loopback(host: str) -> bool:
    """Without asking DNS, whose answer may change."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_and_port(address: str) -> tuple[str, int]:
    if not address:
        return _USUAL_HOST, _USUAL_PORT
    match = _ADDRESS.fullmatch(address)
    if match is None or int(match["port"]) >= 1 << 16:
        raise UsageError(f"--http takes HOST:PORT, [IPV6]:PORT or PORT, not {address!r}")
    return match["six"] or match["host"] or _USUAL_HOST, int(match["port"])


def _token(waived: bool, host: str) -> str | None:
    # Taken out, so that nothing which this process starts can inherit it.
    token = os.environ.pop("WINNOW_TOKEN", "").strip()
    if waived and not is_loopback(host):
        raise UsageError(f"--no-token is for loopback alone, not for {host}: a client runs code here")
    if waived:
        return None
    if not token:
        raise UsageError(
            "set WINNOW_TOKEN to a secret that clients must send, or on loopback pass --no-token"
        )
    if not re.fullmatch("[!-~]+", token):
        raise UsageError("WINNOW_TOKEN must be ASCII, without spaces or control characters")
    return token


def _tls(certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # Or else OpenSSL would prompt for one.
    except OSError as error:
        files = " and ".join(filter(None, [certificate, key]))
        raise UsageError(
            f"cannot load a PEM certificate and its unencrypted key from {files}: {error}"
        ) from None
    return context


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    token: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    origins: frozenset[str]
    queue: int
    max_request_bytes: int
    deadline: float
    store: str
    gate: dict[str, Any]  # service::GateSettings
    prints_json: bool

    @classmethod
    def read(cls, text: bytes) -> Settings:
        """From HttpSettings, in src/cli/serve_command.cpp."""
        given = json.loads(text)
        host, port = _host_and_port(given["address"])
        return cls(
            host=host,
            port=port,
            token=_token(given["no_token"], host),
            tls=_tls(given["certificate"], given["key"]),
            origins=frozenset(origin.lower().rstrip("/") for origin in given["origins"]),
            queue=given["queue"],
            max_request_bytes=given["max_request_mb"] << 20,
            deadline=given["deadline"],
            store=os.path.abspath(given["store"]),
            gate=given["gate"],
            prints_json=given["json"],
        )
