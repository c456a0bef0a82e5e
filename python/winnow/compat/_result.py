"""KernelBench's result type. There it is a pydantic model, so this has the methods that scripts call on one."""

from __future__ import annotations

import copy
import dataclasses
import json
from collections.abc import Container, Iterator, Mapping
from typing import Any

Fields = dict[str, Any]


@dataclasses.dataclass
class KernelExecResult:
    """Times are means in milliseconds, or -1 if there is none. From `source_runtime` on, it is PopcornBench's."""

    compiled: bool = False
    correctness: bool = False
    metadata: Fields = dataclasses.field(default_factory=Fields)
    runtime: float = -1.0
    runtime_stats: Fields = dataclasses.field(default_factory=Fields)
    ref_runtime: float = -1.0
    ref_runtime_stats: Fields = dataclasses.field(default_factory=Fields)

    source_runtime: float = -1.0
    source_runtime_stats: Fields = dataclasses.field(default_factory=Fields)
    source_backend: str | None = None
    speedup_vs_source: float = -1.0
    memory_stats: Fields = dataclasses.field(default_factory=Fields)
    numerical_precision: Fields = dataclasses.field(default_factory=Fields)
    kernel_launch_stats: Fields = dataclasses.field(default_factory=Fields)
    sol_stats: Fields = dataclasses.field(default_factory=Fields)
    energy_stats: Fields = dataclasses.field(default_factory=Fields)
    roofline_stats: Fields = dataclasses.field(default_factory=Fields)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((field.name, getattr(self, field.name)) for field in dataclasses.fields(self))

    def __str__(self) -> str:
        """Scripts print results, and show them to models. winnow's whole evaluation would drown the rest."""
        shown = {**self.model_dump(), "metadata": {k: v for k, v in self.metadata.items() if k != "winnow"}}
        return " ".join(f"{name}={value!r}" for name, value in shown.items())

    def model_dump(
        self,
        *,
        mode: str = "python",
        include: Container[str] | None = None,
        exclude: Container[str] | None = None,
        exclude_none: bool = False,
    ) -> Fields:
        """Both modes give the same, since every value that winnow puts here is JSON."""
        return {
            name: copy.deepcopy(value)
            for name, value in self
            if (include is None or name in include)
            and name not in (exclude or ())
            and not (exclude_none and value is None)
        }

    def model_dump_json(self, *, indent: int | None = None, **choices: Any) -> str:
        return json.dumps(self.model_dump(**choices), indent=indent, default=str)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> KernelExecResult:
        return dataclasses.replace(copy.deepcopy(self) if deep else self, **(update or {}))

    @classmethod
    def model_validate(cls, fields: Mapping[str, Any] | KernelExecResult) -> KernelExecResult:
        """Leaves out keys that are no field, such as the sample_id in eval_results.json."""
        known = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in dict(fields).items() if name in known})

    @classmethod
    def model_validate_json(cls, text: str | bytes) -> KernelExecResult:
        return cls.model_validate(json.loads(text))

    # Their names before pydantic 2.
    dict = model_dump
    json = model_dump_json
    copy = model_copy
