"""One market and the settings of one analysis: what every level or node is scored with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, check_count, check_fraction
from gaptree._kernels import entropy
from gaptree._kernels.pool import in_order, spans, thread_count
from gaptree._kernels.status import check
from gaptree._kernels.vector import loyalty
from gaptree._structure.flows import Flows, renumbered
from gaptree._switching.independence import steady_timing, timing
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries, matrix_fold_weights
from gaptree._tables.attributes import Attributes
from gaptree._typing import Floats, Ints

_WORK_PER_TASK = 1 << 22  # cells and products scored, summed over blocks of replicates; some milliseconds


def check_matrix(matrix: object) -> SwitchingMatrix:
    if not isinstance(matrix, SwitchingMatrix):
        raise InputError(f"Expected a SwitchingMatrix, not {type(matrix).__name__}; make one with count_switches().")
    matrix._check_has_pairs()
    return matrix


@dataclass(frozen=True)
class Settings:
    criterion: str
    alpha: float
    n_bootstrap: int
    n_permutations: int
    seed: int

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("loyalty", "adjusted"))
        check_fraction("alpha", self.alpha)
        check_count("n_bootstrap", self.n_bootstrap, 0, _limits.REPLICATES)
        check_count("n_permutations", self.n_permutations, 0, _limits.REPLICATES)
        _limits.check_seed(self.seed)
        if 0 < self.n_permutations < 1 / self.alpha - 1.000001:
            raise InputError(
                f"n_permutations={self.n_permutations} can never reach alpha={self.alpha}; use more, or 0."
            )


@dataclass(frozen=True, eq=False)
class Fit:
    """The loyalty model of each attribute (columns) in each replicate (rows)."""

    gain: Floats
    information: Floats
    loyalty: Floats


class Study:
    def __init__(self, matrix: SwitchingMatrix, attributes: Attributes, settings: Settings, workers: int) -> None:
        self.matrix, self.settings, self.workers = matrix, settings, thread_count(workers)
        self.attributes = attributes.of(matrix.labels)
        self.fold_weights = matrix_fold_weights(matrix, settings.n_bootstrap, settings.seed)
        self.n_permutations = 0 if matrix.shares else settings.n_permutations

    @cached_property
    def timing(self) -> tuple[Floats, Floats] | None:
        return timing(self.matrix._timeline)

    @property
    def notes(self) -> tuple[str, ...]:
        churn = "Products came or went during the period, so each switch is compared with what was selling at the time."
        return (*self.attributes.notes, *[churn] * (self.timing is not None))

    @cached_property
    def flows(self) -> Flows:
        counts, n = self.matrix._counts, len(self.matrix.labels)
        origins, weights = counts.origins, counts.weights * self.matrix._scale
        leaving, arriving = self.timing or steady_timing(n)
        flows = Flows(
            products=np.arange(n),
            partitions=np.zeros(n, np.int32),
            states=self.attributes.codes,
            shares=np.bincount(origins, weights, n) / weights.sum(),
            origins=origins,
            destinations=counts.destinations,
            cells=np.arange(len(weights)),
            weights=weights,
            leaving=leaving,
            arriving=arriving,
        )
        bought = (flows.shares > 0) | (flows.arrivals > 0) | (self.matrix._sales["lines"] > 0)
        return flows if bought.all() else flows.within(bought - 1)

    @cached_property
    def entries(self) -> Entries:
        return Entries.of(self.matrix)

    @cached_property
    def _lane_weights(self) -> Floats:
        """Blocks x folds x lanes."""
        weights = self.fold_weights * self.matrix._scale
        padded = np.pad(weights, ((0, -len(weights) % loyalty.N_LANES), (0, 0)))
        return np.ascontiguousarray(padded.reshape(-1, loyalty.N_LANES, weights.shape[1]).transpose(0, 2, 1))

    def _scorer(self, flows: Flows, states: Ints, *, repeats: bool, by_fold: bool) -> "loyalty.Scorer":
        if by_fold:
            entries = self.entries
            cells = entries.starts[flows.cells], entries.starts[flows.cells + 1], entries.folds, entries.weights
        else:
            positions = np.arange(len(flows.cells) + 1)
            cells = positions[:-1], positions[1:], np.zeros(len(flows.cells), np.int32), flows.weights
        starts = np.searchsorted(flows.partitions, np.arange(flows.partitions[-1] + 2)).astype(np.int32)
        periods = steady_timing(len(flows.products)) if repeats else (flows.leaving, flows.arriving)
        return loyalty.Scorer(repeats, starts, states, flows.row_starts, flows.destinations, *cells, *periods)

    def _tasks(self, flows: Flows, n_attributes: int, n_blocks: int) -> list[tuple[int, int]]:
        work = n_attributes * (len(flows.cells) + 30 * len(flows.products))
        each = -(-n_blocks // self.workers) if work * n_blocks > _WORK_PER_TASK // 16 else n_blocks
        return spans(n_blocks, max(min(_WORK_PER_TASK // work, each), 1))

    def fit(self, flows: Flows, attributes: Ints, *, repeats: bool = False, resampled: bool = False) -> Fit:
        """One row for the data as they are or, if `resampled`, one for each bootstrap replicate."""
        lanes = self._lane_weights if resampled else np.ones((1, 1, loyalty.N_LANES))
        out = np.zeros((len(lanes), 3, len(attributes), loyalty.N_LANES))
        if len(flows.cells):
            scorer = self._scorer(flows, flows.nested_states[attributes], repeats=repeats, by_fold=resampled)

            def score(span: tuple[int, int]) -> None:
                for block in range(*span):
                    check(scorer.reweighted(lanes[block], out[block]))

            list(in_order(score, self._tasks(flows, len(attributes), len(lanes)), self.workers))
        rows = out.transpose(1, 0, 3, 2).reshape(3, -1, len(attributes))
        return Fit(*rows[:, : len(self.fold_weights) if resampled else 1])

    def permuted_gains(self, flows: Flows, attributes: Ints) -> Floats:
        """Permutations x attributes."""
        out = np.zeros((-(-self.n_permutations // loyalty.N_LANES), len(attributes), loyalty.N_LANES))
        if len(flows.cells):
            scorer = self._scorer(flows, flows.nested_states[attributes], repeats=False, by_fold=False)
            ones = np.ones((1, loyalty.N_LANES))

            def score(span: tuple[int, int]) -> None:
                check(scorer.permuted(ones, self.settings.seed, span[0], out[slice(*span)]))

            list(in_order(score, self._tasks(flows, len(attributes), len(out)), self.workers))
        return out.transpose(0, 2, 1).reshape(-1, len(attributes))[: self.n_permutations]


def entropy_order(
    row_starts: Ints, destinations: Ints, weights: Floats, states: Ints, partitions: Ints, n_levels: int
) -> tuple[Ints, Floats, Floats]:
    """The paper's order of the attributes, and their raw and adjusted entropy (levels x attributes)."""
    order = np.arange(n_levels, dtype=np.int32)
    raw, adjusted = np.zeros((2, n_levels, len(states)))
    if len(weights) and (weights[0] > 0 or weights.any()):
        dense = renumbered(states)
        check(
            entropy.order(row_starts, destinations, weights, dense, partitions.astype(np.int32), order, raw, adjusted)
        )
    return order, raw, adjusted
