"""Arrays kept in memory up to a budget, and in a temporary file past it."""

import logging
import math
import mmap
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, TypeAlias

import numpy as np

from gaptree._typing import Records

logger = logging.getLogger(__name__)


class Shelf:
    def __init__(self, budget: float = math.inf) -> None:
        self._room = budget
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def put(self, array: Records) -> "Stored":
        with self._lock:
            self._room -= array.nbytes
            if self._room >= 0 or not len(array):
                return array
            if self._file is None:
                logger.info("The log is large, so part of it goes to a file in %s.", tempfile.gettempdir())
                self._file = tempfile.TemporaryFile(prefix="gaptree-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset = self._file.tell()
            self._file.write(array.view(np.uint8).data)
            self._file.flush()
        return OnDisk(self, offset, len(array), array.dtype)

    def view(self, offset: int, count: int, dtype: np.dtype[Any]) -> Records:
        """Mapping has no file position, so threads and forked children can all read at once."""
        assert self._file is not None
        skip = offset % mmap.ALLOCATIONGRANULARITY
        size = skip + count * dtype.itemsize
        pages = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=offset - skip)
        return np.frombuffer(pages, dtype, count, skip)


@dataclass(frozen=True)
class OnDisk:
    """Slicing it gives an array."""

    shelf: Shelf
    offset: int
    count: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, part: slice) -> Records:
        start, stop, _ = part.indices(self.count)
        if stop <= start:
            return np.empty(0, self.dtype)
        return self.shelf.view(self.offset + start * self.dtype.itemsize, stop - start, self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


Stored: TypeAlias = Records | OnDisk


def part(stored: Stored, start: int, stop: int) -> Stored:
    """A slice that stays where it is."""
    if isinstance(stored, OnDisk):
        return replace(stored, offset=stored.offset + start * stored.dtype.itemsize, count=stop - start)
    return stored[start:stop]


def join(parts: Sequence[Records]) -> Records:
    """NumPy copies bytes several times faster than it copies records."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
