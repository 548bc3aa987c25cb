"""The loyalty model of some attributes on one set of flows: fitted, resampled and permuted by the kernels."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gaptree._kernels import margins
from gaptree._kernels.folds import N_FOLDS
from gaptree._kernels.pool import spans
from gaptree._kernels.status import check
from gaptree._kernels.vector import loyalty, permutations
from gaptree._structure.flows import Flows
from gaptree._switching.independence import steady_timing
from gaptree._switching.resampling import Entries
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from gaptree._structure.study import Study

_WORK_PER_TASK = 1 << 19  # cells and products scored, summed over blocks of replicates; about a millisecond


@dataclass(frozen=True, eq=False)
class Fit:
    """The loyalty model of each attribute (columns) in each replicate (rows)."""

    gain: Floats
    information: Floats
    loyalty: Floats


class LoyaltyModel:
    """`fit` has one row, for the data as they are. With `repeats`, the diagonal is part of the model."""

    def __init__(self, study: "Study", flows: Flows, attributes: Ints, *, repeats: bool = False) -> None:
        self.study, self.flows, self.repeats, self.states = study, flows, repeats, flows.nested_states[attributes]
        self.timing = steady_timing(len(flows.products)) if repeats else (flows.leaving, flows.arriving)
        self.fit = self._observed()

    def _observed(self) -> Fit:
        out, self._baseline = np.zeros((3, len(self.states))), np.empty((4, len(self.flows.products)))
        if len(self.flows.cells):
            market = self.repeats, self.flows.partitions, self.states, *self._margins(None)
            check(loyalty.observed(*market, *self.timing, out, self._baseline))
        return Fit(*out[:, None])

    def resampled(self) -> Fit:
        """One row for each bootstrap replicate."""
        draws = self.study.draws_in_blocks
        out = np.zeros((len(draws), 3, len(self.states), loyalty.N_REPLICATES), np.float32)
        if len(self.flows.cells):
            starts, folds, weights = self._margins(self.study.entries)
            sums = starts, folds, _single(weights * self.study.matrix._scale)
            timing = _single(self.timing[0]), _single(self.timing[1])
            market = self.repeats, self.flows.partitions, self.states, *sums, *timing

            def score(blocks: slice) -> None:
                check(loyalty.reweighted(*market, draws[blocks], out[blocks]))

            self.study.crew.map(score, self._tasks(len(weights), len(out)))
        columns = out.transpose(1, 2, 0, 3).reshape(3, len(self.states), -1)[..., : len(self.study.fold_weights)]
        return Fit(*columns.astype(float).transpose(0, 2, 1))  # stored by column: NumPy is slow along short rows

    def permuted_gains(self) -> Floats:
        """For each attribute: its gain as the data are, rounded as the others are, and then in each permutation.

        Where there are no more permutations than were asked for, each is taken once and the test is exact.
        """
        flows, asked, lanes = self.flows, 1 + self.study.n_permutations, loyalty.N_REPLICATES
        possible = math.prod(math.factorial(min(size, 10)) for size in np.bincount(flows.partitions).tolist())
        count = min(asked, possible)
        out = np.zeros((-(-count // lanes), len(self.states), lanes), np.float32)
        _, _, pull, inverse_reach = self._baseline[..., None]
        view, mass = _single(flows.leaving * inverse_reach), _single(flows.arriving * pull)
        cells = flows.row_starts, flows.destinations, _single(flows.weights)
        market = possible <= asked, flows.partitions, self.states, *cells, view, mass

        def score(blocks: slice) -> None:
            check(permutations.gains(*market, self.study.settings.seed, blocks.start, out[blocks]))

        self.study.crew.map(score, self._tasks(len(self.states) * len(flows.cells), len(out)))
        return out.transpose(1, 0, 2).reshape(len(self.states), -1)[:, :count].astype(float)

    def _margins(self, entries: Entries | None) -> tuple[Ints, Ints, Floats]:
        """Fold by fold or, without `entries`, as one fold."""
        flows, n = self.flows, len(self.flows.products)
        n_sums = (2 + len(self.states)) * n
        cells: tuple[Ints | None, Ints | None, Ints | None, Floats] = None, None, None, flows.weights
        room = n_sums
        if entries is not None:
            cells = flows.cells, entries.starts, entries.folds, entries.weights
            room = (2 + len(self.states)) * min(n * N_FOLDS, len(entries.weights))
        starts, folds, weights = np.empty(n_sums + 1, np.int64), np.empty(room + 1, np.uint8), np.empty(room + 1)
        check(margins.write(flows.row_starts, flows.destinations, self.states, *cells, starts, folds, weights))
        return starts, folds, weights[: starts[-1]]

    def _tasks(self, n_terms: int, n_blocks: int) -> list[slice]:
        work = n_terms + 30 * self.states.size
        return [slice(*span) for span in spans(n_blocks, max(_WORK_PER_TASK // work, 1))]


def _single(values: Floats) -> Floats:
    """In single precision, and starting on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 16, np.float32)
    aligned = room[-room.ctypes.data % 64 // 4 :][: values.size].reshape(values.shape)
    aligned[...] = values
    return aligned
