"""Typed access to the workers' native module."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from winnow import _worker

Message = dict[str, Any]
DeviceError = _worker.DeviceError

# Bound now, so that a candidate that replaces json.dumps breaks nothing here.
encode = json.JSONEncoder().encode
_decode = json.JSONDecoder().decode

# The file descriptors that came with the last request, and the one that goes with the next answer.
incoming: list[int] = []
outgoing: list[int] = []


class Span(NamedTuple):
    """Device memory with the contents that it is to get, or should have: a copy of `source`, or else `byte`."""

    address: int
    size: int
    source: int = 0
    byte: int = 0


def operate(name: str, arguments: Any = None) -> Any:
    return _decode(_worker.operate(name, encode(arguments)).decode())


def write(spans: list[Span]) -> None:
    operate("write", spans)


def count_differences(spans: list[Span]) -> list[int]:
    counts: list[int] = operate("count_differences", spans)
    return counts


def synchronize() -> None:
    operate("synchronize")


def send(body: Mapping[str, object]) -> None:
    _worker.send(encode(body), outgoing[0] if outgoing else -1)
    while outgoing:
        os.close(outgoing.pop())


def receive() -> Message | None:
    """The next request. None once the judge has gone."""
    received = _worker.receive()
    if received is None:
        return None
    request: Message = _decode(received[0].decode())
    incoming[:] = received[1]
    return request
