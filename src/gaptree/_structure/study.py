"""One market and the settings of one analysis: what every level or node is scored with."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, check_count, check_fraction
from gaptree._kernels import entropy
from gaptree._kernels.crew import Crew
from gaptree._kernels.status import check
from gaptree._kernels.vector import loyalty
from gaptree._structure.flows import Flows, renumbered
from gaptree._switching.independence import steady_timing, timing
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries, matrix_fold_weights
from gaptree._tables.attributes import Attributes
from gaptree._typing import Floats, Ints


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


class Study:
    def __init__(self, matrix: SwitchingMatrix, attributes: Attributes, settings: Settings, workers: int) -> None:
        self.matrix, self.settings, self.crew = matrix, settings, Crew(workers)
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
        weights = counts.weights * self.matrix._scale
        leaving, arriving = self.timing or steady_timing(n)
        flows = Flows(
            products=np.arange(n),
            partitions=np.zeros(n, np.int32),
            states=self.attributes.codes,
            shares=np.bincount(counts.origins, weights, n) / weights.sum(),
            row_starts=counts.row_starts,
            destinations=counts.destinations,
            cells=np.arange(len(weights)),
            weights=weights,
            leaving=leaving,
            arriving=arriving,
        )
        bought = self.matrix._sales["lines"] > 0
        return flows if bought.all() else flows.within(bought - 1)

    @cached_property
    def entries(self) -> Entries:
        return Entries.of(self.matrix)

    @cached_property
    def draws_in_blocks(self) -> Ints:
        """`fold_weights` as blocks x folds x lanes."""
        lanes, (count, n_folds) = loyalty.N_REPLICATES, self.fold_weights.shape
        padded = np.vstack([self.fold_weights, np.zeros((-count % lanes, n_folds), np.uint8)])
        return np.ascontiguousarray(padded.reshape(-1, lanes, n_folds).transpose(0, 2, 1))


def entropy_order(
    row_starts: Ints, destinations: Ints, weights: Floats, states: Ints, partitions: Ints, n_levels: int, crew: Crew
) -> tuple[Ints, Floats, Floats]:
    """The paper's order of the attributes, and their raw and adjusted entropy (levels x attributes)."""
    order = np.arange(n_levels, dtype=np.int32)
    raw, adjusted = np.zeros((2, n_levels, len(states)))
    if len(weights) and (weights[0] > 0 or weights.any()):
        market = row_starts, destinations, weights, renumbered(states), partitions.astype(np.int32)
        ordering = entropy.Ordering(*market, order, raw, adjusted)
        while ordering.advance(crew.size > 1):
            crew.map(partial(ordering.part, crew.size), range(crew.size))
        check(ordering.status)
    return order, raw, adjusted
