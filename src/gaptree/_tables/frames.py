"""Tables that are already in memory: dicts of columns, and pandas, Polars and Arrow frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gaptree._errors import InputError
from gaptree._kernels.arrow import Stream
from gaptree._kernels.folds import MISSING_KEY
from gaptree._kernels.pool import spans
from gaptree._kernels.text import Text
from gaptree._tables.labels import cell_text, label
from gaptree._tables.table import BATCH_ROWS, Column, Table


def as_column(values: Any) -> Column:
    if isinstance(values, np.ndarray) and not np.ma.isMaskedArray(values):
        kind = values.dtype.kind
        if kind in "iu" and (values.dtype != np.uint64 or values.max() < 2**63):
            return np.ascontiguousarray(values, np.int64)
        if kind == "f":
            return np.ascontiguousarray(values, np.float64)
        if kind == "m":
            return np.asarray(values / np.timedelta64(1, "D"))
        if kind == "M":
            return np.ascontiguousarray(values)
    # Through text, so that None beside a long integer id does not round it to a float.
    values = values.tolist() if isinstance(values, np.ndarray) else values
    return Text.of([value if type(value) is str else cell_text(value) for value in values])


class DictTable(Table):
    def __init__(self, data: Mapping[Any, Any], name: str) -> None:
        self.name = name
        self.columns = tuple(label(key) for key in data)
        self._data = {label(key): self._sliceable(key, values) for key, values in data.items()}
        lengths = {key: len(values) for key, values in self._data.items()}
        if len(set(lengths.values())) > 1:
            raise InputError(f"The columns of {name} differ in length: {lengths}.")
        self.n_rows: int = max(lengths.values(), default=0)

    def _sliceable(self, key: object, values: Any) -> Any:
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
            raise InputError(f"{self.name}, column {key!r}: expected a list or array with one value for each row.")
        if isinstance(values, np.ndarray | list | tuple):
            return values
        if isinstance(getattr(values, "dtype", None), np.dtype):
            return np.asarray(values)
        return values.to_pylist() if hasattr(values, "to_pylist") else list(values)

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        for start, stop in spans(self.n_rows, BATCH_ROWS):
            yield [as_column(self._data[name][start:stop]) for name in columns]


class FrameTable(Table):
    def __init__(self, native: Any, name: str) -> None:
        import narwhals as nw

        try:
            frame = nw.from_native(_with_index(native))
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"{name} has duplicate column names. {error}") from error
        except TypeError as error:
            raise InputError(
                f"{name} must be a pandas, Polars or Arrow frame, a dict of columns or a path, "
                f"not {type(native).__name__}."
            ) from error
        self.name = name
        self._frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        self._names = {label(column): column for column in self._frame.columns}
        self.columns = tuple(label(column) for column in self._frame.columns)
        self.n_rows: int = len(self._frame)

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        series = [self._frame.get_column(self._names[name]) for name in columns]
        for start, stop in spans(self.n_rows, BATCH_ROWS):
            yield [_series_column(column[start:stop]) for column in series]


def _with_index(native: Any) -> Any:
    """pandas keeps labels in the index, which is a column to everyone else; an Arrow batch is a table."""
    if type(native).__name__ == "RecordBatch":
        import pyarrow

        return pyarrow.table(native)
    if not hasattr(native, "reset_index") or not hasattr(native, "columns"):
        return native
    names = [name for name in native.index.names if name is not None]
    return native.reset_index(names) if names and not set(names) & set(native.columns) else native


def _series_column(series: Any) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_integer() and (dtype != nw.UInt64 or (series.max() or 0) < 2**63):
        whole = series.cast(nw.Int64).fill_null(MISSING_KEY) if series.null_count() else series
        return as_column(whole.to_numpy())
    if dtype.is_float():
        return as_column(np.asarray(series.to_numpy(), np.float64))
    if dtype == nw.Date and not series.implementation.is_pandas_like():
        return as_column(series.cast(nw.Datetime("ms")).to_numpy())
    if dtype == nw.Duration:
        return as_column(series.to_numpy())
    if dtype == nw.Datetime:
        naive = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else series
        return as_column(naive.to_numpy())
    if dtype in (nw.Categorical, nw.Enum) and series.implementation.is_polars():
        series, dtype = series.cast(nw.String), nw.String
    native = series.to_native()
    in_arrow = not series.implementation.is_pandas_like() or getattr(native.dtype, "storage", "") == "pyarrow"
    if dtype == nw.String and in_arrow:
        return Text.join([chunk.text(0) for chunk in Stream(native)])
    return as_column(series.to_list())
