"""`switching_entropy`: does more than the last purchase help to predict the next?"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.households import Lines, Panel
from gaptree._errors import InputError, check_count
from gaptree._kernels.folds import N_FOLDS
from gaptree._result import Result, result
from gaptree._switching.audit import describe
from gaptree._switching.counting import count_log, longest_interval
from gaptree._switching.resampling import bootstrap_sums, check_resampling, percentile_interval
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, counted, facts, p_is
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STATES = 10  # with more, nearly every history of three purchases is seen only once


@result
class SwitchingEntropy(Result):
    """The entropy of the next state given the last 0, 1, 2, ... states, in nats.

    Attributes:
        attribute: What the states are of.
        states: The states; "(other)" pools the smallest, and "(several)" is a basket with more than one.
        orders: How many earlier purchases are known.
        entropy: The entropy at each order, all from the same runs of purchases.
        adjusted: The same, over the logarithm of the number of states.
        intervals: Household-bootstrap intervals for `entropy`.
        pvalues: For the hypothesis that the oldest purchase of each order adds nothing; NaN at order 0.
        pvalue: For the hypothesis that the last purchase alone is enough.
        n_runs: The runs of consecutive occasions used.
    """

    _title = "How far back does switching remember?"

    attribute: str
    states: tuple[str, ...]
    orders: tuple[int, ...]
    entropy: Floats
    adjusted: Floats
    intervals: Floats
    pvalues: Floats
    pvalue: float
    n_runs: int
    confidence: float
    seed: int
    audit: Mapping[str, int]

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        job = f"to predict the next {self.attribute} ({p_is(self.pvalue)})"
        if self.pvalue > 0.05:
            return f"The last purchase is enough {job}: earlier ones add no more than chance."
        return (
            f"The last purchase is not enough {job}: the one before lowers the entropy from {self.entropy[1]:.3f} "
            f"to {self.entropy[2]:.3f}. Lasting differences in taste between households do this, as does habit."
        )

    def to_columns(self) -> dict[str, Any]:
        low, high = self.intervals.T
        return {
            "order": list(self.orders),
            "entropy": self.entropy,
            "low": low,
            "high": high,
            "adjusted": self.adjusted,
            "pvalue": self.pvalues,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The entropy at each order."""
        from gaptree._plots.bars import bar_plot

        labels = [f"knowing {counted(order, 'purchase')}" for order in self.orders]
        return bar_plot(
            labels, self.entropy, f"Entropy of the next {self.attribute}, nats", ".3f", self.intervals, ax=ax
        )

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Entropy by order", self.plot)
        formats = {"order": "d", **dict.fromkeys(("entropy", "low", "high", "adjusted"), ".3f"), "pvalue": "p"}
        yield Sheet(f"Entropy, with {self.confidence:.0%} intervals", self.to_columns(), formats)
        runs = f"{counted(self.n_runs, 'run')} of {len(self.orders)} consecutive occasions."
        yield from (
            Paragraph(f"{runs} {describe(self.audit)}"),
            facts("Settings", {"states": self.states, "seed": self.seed}),
        )


def switching_entropy(
    purchases: TableLike,
    products: TableLike | None = None,
    attribute: str | None = None,
    *,
    max_order: int = 3,
    product: str = "product",
    where: Mapping[str, object] | None = None,
    confidence: float = 0.9,
    n_bootstrap: int = 200,
    n_permutations: int = 999,
    seed: int = _limits.SEED,
    workers: int = 1,
    **reading: Any,
) -> SwitchingEntropy:
    """First-, second- and third-order switching entropy of an attribute, or of the products themselves.

    Each order is tested by reshuffling its oldest purchase among the runs that agree on the later ones.
    Options such as `household`, `time` and `max_interval` are those of `count_switches`.
    """
    check_resampling(n_bootstrap, confidence, seed)
    check_count("max_order", max_order, 2, 3)
    check_count("n_permutations", n_permutations, 19, _limits.REPLICATES)
    panel = Panel(purchases, products, product, where, reading, workers)
    purchased = count_log(panel.log, panel.options, workers)._sales["purchases"]  # also refuses a sorted log
    groups, labels = panel.groups(attribute)
    ranked = np.argsort(-np.bincount(groups, purchased), kind="stable")
    state_of = np.minimum(np.argsort(ranked), _MOST_STATES)[groups]
    states = [*(labels[k] for k in ranked[:_MOST_STATES]), *["(other)"] * (len(labels) > _MOST_STATES), "(several)"]
    shape, longest = (len(states),) * (max_order + 1), longest_interval(panel.log.reading, panel.options)

    weighted, plain = np.zeros((N_FOLDS, len(states) ** (max_order + 1))), np.zeros(shape, np.int64)
    for lines in panel.folds():
        runs, weights = _runs(lines, state_of, shape, longest)
        weighted[lines.fold] = np.bincount(runs, weights, plain.size)
        plain += np.bincount(runs, minlength=plain.size).reshape(shape)
    if not plain.any():
        raise InputError(
            f"No household has {max_order + 1} consecutive occasions; lower `max_order`, or check the log."
        )
    seen = [name for k, name in enumerate(states) if any(plain.take(k, axis).any() for axis in range(plain.ndim))]
    entropy = _entropies(weighted.sum(axis=0).reshape(shape))
    replicates = np.reshape(
        [_entropies(sums.reshape(shape)) for sums in bootstrap_sums(weighted, n_bootstrap, seed)], (-1, len(shape))
    )
    rng = np.random.default_rng(seed)
    tested = [
        _pvalue(plain.sum(axis=tuple(range(max_order - order))), n_permutations, rng) for order in range(1, len(shape))
    ]
    return SwitchingEntropy(
        attribute=attribute or "product",
        states=tuple(seen),
        orders=tuple(range(len(shape))),
        entropy=entropy,
        adjusted=entropy / np.log(max(len(seen), 2)),
        # Resampling repeats runs, which lowers every entropy alike; the intervals are moved back by as much.
        intervals=percentile_interval(
            replicates - replicates.sum(axis=0) / max(len(replicates), 1) + entropy, confidence
        ),
        pvalues=np.array([np.nan, *tested]),
        pvalue=tested[1],
        n_runs=int(plain.sum()),
        confidence=confidence,
        seed=seed,
        audit=dict(+panel.audit),
    )


def _runs(lines: Lines, state_of: Ints, shape: tuple[int, ...], longest: float) -> tuple[Ints, Floats]:
    """The flat index and the weight of every run of consecutive occasions."""
    context, states = lines.detail("context"), state_of[lines.products]
    new_chain = np.append(True, (np.diff(lines.households) != 0) | (context[1:] != context[:-1]))
    elapsed = np.diff(lines.times, prepend=lines.times[0])
    starts = np.flatnonzero(new_chain | (elapsed != 0))
    lowest, highest = np.minimum.reduceat(states, starts), np.maximum.reduceat(states, starts)
    occasions, chain = (
        np.where(lowest == highest, lowest, shape[0] - 1),
        np.cumsum((new_chain | (elapsed > longest))[starts]),
    )
    first = np.arange(max(len(starts) - len(shape) + 1, 0))
    first = first[chain[first] == chain[first + len(shape) - 1]]
    return np.ravel_multi_index([occasions[first + step] for step in range(len(shape))], shape), lines.detail("weight")[
        starts[first]
    ]


def _xlogx(counts: Any) -> Any:
    return counts * np.log(np.where(counts > 0, counts, 1))


def _entropies(counts: Floats) -> Floats:
    """Of the last axis given 0, 1, ... of the axes before it."""
    tables = [counts.sum(axis=tuple(range(older))) for older in range(counts.ndim - 1, -1, -1)]
    return np.asarray(
        np.array([max(_xlogx(table.sum(axis=-1)).sum() - _xlogx(table).sum(), 0) for table in tables]) / counts.sum()
    )


def _pvalue(counts: Ints, n_permutations: int, rng: np.random.Generator) -> float:
    """Whether the first axis and the last are independent, given those between."""
    observed, shuffled = 0.0, np.zeros(n_permutations)
    for table in counts.reshape(len(counts), -1, len(counts)).transpose(1, 0, 2):
        table = table[table.any(axis=1)][:, table.any(axis=0)]
        if min(table.shape) > 1:
            observed += _xlogx(table).sum()
            shuffled += _xlogx(_random_tables(table, n_permutations, rng)).sum(axis=(0, 1))
    return float((1 + np.sum(shuffled >= observed * (1 - 1e-12))) / (1 + n_permutations))


def _random_tables(table: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Rows x columns x count, with the margins of `table`. Importing SciPy's would take longer than the whole job."""
    tables = np.empty((*table.shape, count), np.int64)
    tables[-1] = table.sum(axis=0)[:, None]  # the last row is what the others leave
    for row, size in zip(tables[:-1], table.sum(axis=1), strict=False):
        wanted, others = np.full(count, size), tables[-1].sum(axis=0)
        for column, left in enumerate(tables[-1]):
            others -= left
            row[column] = rng.hypergeometric(left, others, wanted)
            wanted -= row[column]
        tables[-1] -= row
    return tables
