"""Which attribute comes next, how sure that is, and whether any attribute matters at all."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gaptree._kernels.folds import N_AT_ONCE
from gaptree._kernels.pool import spans
from gaptree._structure.flows import Flows
from gaptree._structure.model import Fit, LoyaltyModel
from gaptree._structure.study import Study, entropy_order
from gaptree._typing import Bools, Floats, Ints

_PENALTY = 2.0  # the log-likelihood that one fitted weight must earn
_NESTED = 0.05  # a finer attribute leaves at most this share of a coarser one's entropy
_DOMINANT = 0.9
_ROUNDING = 1e-4  # replicates are scored in single precision


@dataclass(frozen=True, eq=False, kw_only=True)
class Choice:
    """The evidence for one level of an order, or one node of a tree.

    Attributes:
        attribute: The attribute chosen.
        scores: Each candidate's score: under "loyalty" the highest wins unless a coarser attribute is promoted,
            and under "adjusted" the lowest does.
        gain: Each candidate's log-likelihood gain G from loyalty.
        information: Each candidate's H: the switches times the entropy of the state switched to.
        loyalty: Each candidate's w: the share of switchers who hold to its state, beyond chance.
        raw_entropy: The paper's switching entropy.
        adjusted_entropy: The same, over the logarithm of the number of states.
        runner_up: The best of the other candidates.
        margin: How far the choice's score is ahead of the runner-up's; negative if promoted or pinned.
        pvalue: From permuting the attributes among the products; None if not tested.
        established: Whether the data show that the split is real.
        stability: The share of household-bootstrap replicates that make the same choice; None if not resampled.
    """

    attribute: str | None
    scores: Mapping[str, float]
    gain: Mapping[str, float]
    information: Mapping[str, float]
    loyalty: Mapping[str, float]
    raw_entropy: Mapping[str, float]
    adjusted_entropy: Mapping[str, float]
    runner_up: str | None
    margin: float | None
    pvalue: float | None
    established: bool
    stability: float | None


class Contest:
    """The `candidates` (positions among the study's attributes), scored inside the partitions of `flows`."""

    def __init__(self, study: Study, flows: Flows, candidates: Ints) -> None:
        self.study, self.flows, self.candidates = study, flows, candidates
        self.penalty = 1e-9 if study.matrix.shares else _PENALTY
        self.model = LoyaltyModel(study, flows.switches, candidates)
        self.fit = self.model.fit
        self.has_loyalty = bool((self.fit.gain > self.penalty).any())
        self._is_nested = cache(self._nesting)

    def by_loyalty(self, *, resampled: bool = False) -> tuple[Ints, Floats]:
        """Each replicate's winner, as a position among the candidates, and the scores."""
        fit = _fit_of(self.model, resampled)
        scores, earned = _per_entropy(fit, self.penalty), fit.gain > self.penalty
        winners = self._promoted(_first_best(np.where(earned, scores, -np.inf)), scores, earned, resampled)
        undecided = ~earned.any(axis=1)
        if undecided.any():  # too little switching to go on, so repeat purchases have to decide
            fallback = _fit_of(LoyaltyModel(self.study, self.flows, self.candidates, repeats=True), resampled)
            scores[undecided] = _per_entropy(fallback, 0)[undecided]
            winners[undecided] = _first_best(np.where(fallback.information > 1e-9, scores, -1))[undecided]
        return winners, scores

    def _promoted(self, winners: Ints, scores: Floats, earned: Bools, resampled: bool) -> Ints:
        """Move up to a coarser attribute that has loyalty of its own, as often as there is one."""

        @cache
        def allowed(fine: int, coarse: int) -> Bools:
            if not self._is_nested(fine, coarse)[1]:
                return np.ones(len(winners), bool)
            collapsed = self.flows.switches.collapsed(*self.candidates[[fine, coarse]])
            return _fit_of(LoyaltyModel(self.study, collapsed, np.array([0])), resampled).gain[:, 0] > self.penalty

        moving = earned.any(axis=1)
        while moving.any():
            offers = np.full_like(scores, -np.inf)
            for fine in np.flatnonzero(np.bincount(winners[moving])).tolist():
                rows = moving & (winners == fine)
                for coarse in range(len(self.candidates)):
                    if self._is_nested(fine, coarse)[0] and (open_to := rows & earned[:, coarse]).any():
                        np.copyto(offers[:, coarse], scores[:, coarse], where=open_to & allowed(fine, coarse))
            moving = np.isfinite(offers).any(axis=1)
            winners = np.where(moving, _first_best(offers), winners)
        return winners

    def _nesting(self, fine: int, coarse: int) -> tuple[bool, bool]:
        """Whether `coarse` merges the states of `fine`, and whether it mixes them enough to be tested alone."""
        information = self.fit.information[0]
        if information[coarse] >= information[fine] * (1 - 1e-9):
            return False, False
        switches = self.flows.switches
        small, large = switches.nested_states[self.candidates[[fine, coarse]]].astype(np.int64)
        pairs, pair = np.unique(large * len(small) + small, return_inverse=True)
        joint, largest = np.bincount(pair, switches.arrivals), np.zeros(large.max() + 1)
        np.maximum.at(largest, pairs // len(small), joint)
        left = _sum_xlogx(np.bincount(small, switches.arrivals)) - _sum_xlogx(joint)
        mixed = np.count_nonzero(largest < _DOMINANT * np.bincount(large, switches.arrivals))
        return bool(left <= _NESTED * information[coarse] + 1e-9), bool(mixed >= 2)

    def by_entropy(self, resampled: Floats | None = None) -> tuple[int, Floats, Floats]:
        """The paper's choice, and each candidate's raw and adjusted entropy. `resampled` has every cell's weight."""
        flows, partitions = self.flows, self.flows.partitions
        # One partition is scored by itself. Several are weighted by their shares, which takes the whole matrix.
        if partitions[-1] > 0:
            by_product = np.zeros(len(self.study.matrix.labels), np.int32)
            by_product[flows.products] = partitions
            flows, partitions = self.study.flows, by_product[self.study.flows.products]
        weights = flows.weights if resampled is None else resampled[flows.cells]
        states = flows.states[self.candidates]
        cells = flows.row_starts, flows.destinations, weights
        order, raw, adjusted = entropy_order(*cells, states, partitions, 1, self.study.crew)
        return int(order[0]), raw[0], adjusted[0]

    def pvalues(self) -> Floats | None:
        """Each candidate against the largest standardised gain of all candidates, under the same permutations."""
        if not self.study.n_permutations:
            return None
        if not self.fit.gain.any():
            return np.ones(len(self.candidates))
        gains = self.model.permuted_gains()
        mean, spread = gains.mean(axis=1, keepdims=True), gains.std(axis=1, keepdims=True)
        varies = spread > _ROUNDING * (1 + mean)
        z = np.where(varies, (gains - mean) / np.where(varies, spread, 1), -np.inf)
        pvalues: Floats = (z.max(axis=0) >= z[:, :1] - 10 * _ROUNDING).mean(axis=1)
        return pvalues

    def can_reach(self, alpha: float) -> bool:
        """Whether the products can be regrouped in enough ways for a p-value this small."""
        ways = []
        for states in self.flows.nested_states[self.candidates]:
            groups = zip(
                self.flows.partitions[np.unique(states, return_index=True)[1]], np.bincount(states), strict=True
            )
            alike = Counter(groups)
            repeats = sum(count * math.lgamma(size + 1) + math.lgamma(count + 1) for (_, size), count in alike.items())
            ways.append(sum(math.lgamma(size + 1) for size in np.bincount(self.flows.partitions)) - repeats)
        return max(ways) >= math.log(max(sum(way > 1e-9 for way in ways), 1) / alpha) - 1e-9

    def stability(self, winner: int) -> float | None:
        if not len(self.study.fold_weights):
            return None
        if len(self.candidates) == 1:
            return 1.0
        if self.study.settings.criterion == "loyalty":
            return float(np.mean(self.by_loyalty(resampled=True)[0] == winner))
        entries, draws = self.study.entries, self.study.fold_weights

        def count_wins(span: tuple[int, int]) -> int:
            return sum(self.by_entropy(weights)[0] == winner for weights in entries.reweighted(draws[slice(*span)]))

        return sum(self.study.crew.map(count_wins, spans(len(draws), N_AT_ONCE))) / len(draws)

    def evidence(self, alpha: float, pinned: int | None = None) -> tuple[int, dict[str, Any]]:
        """The winner, and the fields of its `Choice` apart from stability."""
        names = [self.study.attributes.names[k] for k in self.candidates]
        lowest, raw, adjusted = self.by_entropy()
        if self.study.settings.criterion == "loyalty":
            (winner,), (scores,) = self.by_loyalty()
            merit = scores
        else:
            winner, scores, merit = lowest, adjusted, -adjusted
        winner = int(winner if pinned is None else pinned)
        rivals = [k for k in np.argsort(-merit, kind="stable") if k != winner]
        pvalues = self.pvalues()
        # The default rule picked the most loyal attribute, so the question is whether any has loyalty.
        is_free = self.study.settings.criterion == "loyalty" and pinned is None
        pvalue = None if pvalues is None else float(pvalues.min() if is_free else pvalues[winner])
        earned = self.fit.gain[0, winner] > self.penalty and not self.study.matrix.shares
        per_candidate = {
            "scores": scores,
            **{name: getattr(self.fit, name)[0] for name in ("gain", "information", "loyalty")},
            "raw_entropy": raw,
            "adjusted_entropy": adjusted,
        }
        return winner, {
            "attribute": names[winner],
            **{field: dict(zip(names, values.tolist(), strict=True)) for field, values in per_candidate.items()},
            "runner_up": names[rivals[0]] if rivals else None,
            "margin": float(merit[winner] - merit[rivals[0]]) if rivals else None,
            "pvalue": pvalue,
            "established": bool(earned and (pvalue is None or pvalue <= alpha)),
        }


def _fit_of(model: LoyaltyModel, resampled: bool) -> Fit:
    return model.resampled() if resampled else model.fit


def _per_entropy(fit: Fit, penalty: float) -> Floats:
    return np.divide(fit.gain - penalty, fit.information, out=np.zeros_like(fit.gain), where=fit.information > 1e-9)


def _first_best(scores: Floats) -> Ints:
    """Along each row. Rounding must not break a tie, which goes to the first and so the coarsest attribute."""
    best = scores.max(axis=1, keepdims=True)
    first: Ints = np.argmax(scores >= best - _ROUNDING / 10 * np.abs(best), axis=1)
    return first


def _sum_xlogx(values: Floats) -> float:
    positive = values[values > 0]
    return float(positive @ np.log(positive))
