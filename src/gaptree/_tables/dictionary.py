"""The labels of a column over many batches, each decoded and judged only once."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from gaptree._kernels.numbering import Numbering
from gaptree._tables.table import Batch, factorize
from gaptree._typing import Ints


class Dictionary:
    """Labels are numbered in the order that threads meet them."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._numbering, self._lock = Numbering(), threading.Lock()
        self._meanings = np.empty(0, np.int32)

    def code(self, batch: Batch, name: str) -> Ints:
        """Each row's position in `labels`; -1 where it is missing."""
        keys = batch.keys(name)
        with self._lock:
            codes, firsts = factorize(keys, self._numbering)
            self.labels += batch.labels_at(name, firsts)
        return codes

    def meanings(self, judge: Callable[[list[str]], Sequence[int]], missing: int) -> Ints:
        """What `judge`, which must always be the same, says of each label; index it with codes."""
        with self._lock:
            self._meanings = np.append(self._meanings, np.array(judge(self.labels[len(self._meanings) :]), np.int32))
            return np.append(self._meanings, np.int32(missing))
