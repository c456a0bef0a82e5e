"""A request's name with its types. The build lists them all in protocol.py."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Request = TypeVar("Request")
Reply = TypeVar("Reply")
Handlers = dict[str, Callable[[Any], Any]]


@dataclass
class Operation(Generic[Request, Reply]):
    name: str
    module: str | None = None  # Its handlers(role) serves the request.

    def served_by(self, handler: Callable[[Request], Reply]) -> Handlers:
        return {self.name: handler}
