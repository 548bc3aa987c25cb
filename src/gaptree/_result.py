"""What all results share: printing, frames, JSON and reports."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from html import escape
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

from gaptree._errors import check_choice
from gaptree._tables.blocks import Block, Heading

SCHEMA_VERSION = 1

Instance = TypeVar("Instance")


@dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True)
def result(cls: type[Instance]) -> type[Instance]:
    """A frozen dataclass whose fields, unless they start with an underscore, are the keys of `to_dict`."""
    return dataclass(frozen=True, eq=False, repr=False, kw_only=True)(cls)


class Result(ABC):
    _title: ClassVar[str]

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @abstractmethod
    def to_columns(self) -> dict[str, Any]:
        """The main table, as a dict of columns."""

    @abstractmethod
    def _blocks(self) -> Iterator[Block]:
        """The finding first, then pictures and tables."""

    def to_frame(self, backend: str = "pandas") -> Any:
        """The main table as a "pandas", "polars" or "pyarrow" frame."""
        import narwhals as nw

        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        return nw.from_dict(self.to_columns(), backend=backend).to_native()  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """Everything, in strict JSON types: NaN becomes None."""
        return {"schema_version": SCHEMA_VERSION, **_jsonable(self._contents())}

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained page (.html), a workbook (.xlsx), the main table (.csv) or the plot (.png, .svg)."""
        from gaptree._report import write_report

        write_report(path, self._title, list(self._blocks()), self.to_columns)

    def _contents(self) -> dict[str, Any]:
        verdict = getattr(self, "verdict", None)
        return ({"verdict": verdict} if verdict else {}) | _public_fields(self)

    def __repr__(self) -> str:
        from gaptree._tables.terminal import as_text

        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


@result
class Collection(Result):
    """Several named results, shown one after another."""

    _title = "Results"

    results: Mapping[str, Result]

    def to_columns(self) -> dict[str, Any]:
        tables = {name: part.to_columns() for name, part in self.results.items()}
        sizes = {name: len(next(iter(table.values()))) for name, table in tables.items()}
        columns = dict.fromkeys(column for table in tables.values() for column in table)
        return {
            "group": [name for name, size in sizes.items() for _ in range(size)],
            **{
                key: [value for name, size in sizes.items() for value in tables[name].get(key, [None] * size)]
                for key in columns
            },
        }

    def _blocks(self) -> Iterator[Block]:
        for name, part in self.results.items():
            yield from (Heading(f"{name}: {part._title}"), *part._blocks())


def _public_fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value) if not field.name.startswith("_")}


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "iub" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if finite else _jsonable(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_jsonable(item) for item in value]
    return _jsonable(_public_fields(value)) if hasattr(value, "__dataclass_fields__") else str(value)
