"""`partition`: grow the tree, one branch at a time."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaptree import _limits
from gaptree._errors import check_count, check_fraction
from gaptree._structure.choice import Contest
from gaptree._structure.flows import Flows
from gaptree._structure.study import Settings, Study, check_matrix
from gaptree._structure.tree import Node, Tree
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import Attributes, read_products
from gaptree._tables.labels import as_labels, check_distinct
from gaptree._typing import Bools, Floats, Ints, TableLike

logger = logging.getLogger(__name__)

_Growing = Callable[[], Node]  # waits for the stability of a node and of all below it
_LARGE_SHARE, _LARGE_PRODUCTS = 0.1, 10  # a leaf this big should have had some structure
_KEPT_BRANCHES = 8  # in a fragmented node, as many as this stay out of "Other" however small
_NO_SPLIT: dict[str, Any] = {
    "attribute": None,
    "runner_up": None,
    "margin": None,
    "established": False,
    "stability": None,
}
_NOT_SCORED: dict[str, Any] = {
    **{name: {} for name in ("scores", "gain", "information", "loyalty", "raw_entropy", "adjusted_entropy")},
    "pvalue": None,
}


def partition(
    m: SwitchingMatrix,
    products: TableLike,
    *,
    order: Sequence[str] = (),
    product: str = "product",
    attributes: Sequence[str] | None = None,
    criterion: str = "loyalty",
    max_depth: int | None = 4,
    min_share: float = 0.02,
    alpha: float = 0.05,
    n_bootstrap: int = 200,
    n_permutations: int = 999,
    seed: int = _limits.SEED,
    workers: int = 1,
) -> Tree:
    """Build the consumer decision tree: each branch picks its own attribute until a permutation test stops it.

    The options are those of `rank_attributes`, and:

    Args:
        order: Attributes pinned to the top levels, whatever the data say. Their branches are never pooled.
        max_depth: The most splits from the root to a leaf; None for no limit. Pinned levels are always made.
        min_share: Branches with less than this share of all purchases are pooled as "Other", and a node with
            less than twice this is not split.

    >>> from gaptree.datasets import paper_example
    >>> list(partition(*paper_example()).root.children)
    ['a', 'c', 'b']
    """
    settings, pinned = Settings(criterion, alpha, n_bootstrap, n_permutations, seed), as_labels(order)
    described = read_products(products, product).attributes(check_matrix(m).labels, attributes, pinned)
    return tree_of(Study(m, described, settings, workers), described, pinned, max_depth, min_share)


def tree_of(study: Study, described: Attributes, order: Sequence[str], max_depth: int | None, min_share: float) -> Tree:
    if max_depth is not None:
        check_count("max_depth", max_depth, 0, _limits.ATTRIBUTES)
    check_fraction("min_share", min_share, closed=True)
    pinned = [described.index(name) for name in order]
    check_distinct([described.names[k] for k in pinned], "`order`")
    purchases = study.matrix._sales["purchases"]
    depth = _limits.ATTRIBUTES if max_depth is None else max_depth
    grower = _Grower(
        study, pinned, depth, min_share, purchases / purchases.sum(), np.array(study.matrix.labels, object)
    )
    with study.crew:
        if study.crew.size > 1 and len(study.fold_weights):
            study.crew.start(lambda: study.entries)  # while the other threads have nothing to do
        root = grower.grow(study.flows, np.ones(len(study.flows.products), bool), 0, 0, study.settings.alpha)()
    return Tree(
        root=root,
        criterion=study.settings.criterion,
        notes=study.notes,
        _matrix=study.matrix,
        _attributes=described,
        _settings=study.settings,
        _limits={"order": tuple(order), "max_depth": max_depth, "min_share": min_share},
    )


@dataclass(frozen=True, eq=False)
class _Grower:
    study: Study
    pinned: Sequence[int]
    max_depth: int
    min_share: float
    shares: Floats
    labels: NDArray[np.object_]

    def grow(self, parent: Flows, inside: Bools, depth: int, n_pinned: int, alpha: float) -> _Growing:
        """The products `inside` the parent. `n_pinned` of the pinned attributes are used, or constant there."""
        products = parent.products[inside]
        leaf, candidates = self._leaf(products), _varying(parent.states[:, inside])
        pin = next((k for k in range(n_pinned, len(self.pinned)) if self.pinned[k] in candidates), None)
        if pin is None and not self._may_split(products, depth):
            return partial(replace, leaf, unexplained=_is_large(leaf) and not len(candidates))
        flows = parent.within(inside - 1) if depth else parent
        logger.debug("Scoring %d attributes on %d products at depth %d.", len(candidates), len(leaf.labels), depth)
        contest = Contest(self.study, flows, candidates)
        winner, evidence = contest.evidence(alpha, None if pin is None else candidates.tolist().index(self.pinned[pin]))
        if pin is None and not (evidence["established"] or self._splits_untested(contest, alpha, depth)):
            return partial(replace, leaf, **(evidence | _NO_SPLIT), unexplained=_is_large(leaf))
        stability = self.study.crew.start(partial(contest.stability, winner))
        children = self._children(
            flows, int(candidates[winner]), depth + 1, len(self.pinned) if pin is None else pin + 1, pin is None
        )
        split = replace(leaf, **evidence, pinned=pin is not None)
        return lambda: replace(split, stability=stability(), children={title: get() for title, get in children.items()})

    def _leaf(self, products: Ints) -> Node:
        labels = tuple(self.labels[products].tolist())
        return Node(**_NO_SPLIT, **_NOT_SCORED, labels=labels, share=float(self.shares[products].sum()), children={})

    def _may_split(self, products: Ints, depth: int) -> bool:
        is_large = depth == 0 or self.shares[products].sum() >= 2 * self.min_share
        return bool(depth < self.max_depth and is_large and len(_varying(self.study.attributes.codes[:, products])))

    def _splits_untested(self, contest: Contest, alpha: float, depth: int) -> bool:
        """Where no test could succeed, the split is made on what evidence there is, and marked."""
        if self.study.settings.criterion == "adjusted" and not self.study.n_permutations:
            return True  # the paper never stops
        if self.study.matrix.shares:
            return contest.has_loyalty or not contest.can_reach(alpha)
        if contest.can_reach(alpha):
            return False
        if depth == 0 or contest.has_loyalty:
            return True
        # Repeat buying alone makes any split look good, so below the root it serves only in a tiny market.
        return len(self.study.flows.products) <= 6 and bool(contest.flows.weights.any())

    def _children(self, flows: Flows, attribute: int, depth: int, n_pinned: int, may_pool: bool) -> dict[str, _Growing]:
        codes, branch = np.unique(flows.states[attribute], return_inverse=True)
        shares = np.bincount(branch, self.shares[flows.products])
        ranked = np.argsort(-shares, kind="stable").tolist()
        n_kept = self._count_kept(shares[ranked]) if may_pool else len(ranked)
        titles = [self.study.attributes.states[attribute][codes[k]] for k in ranked]
        n_tested = sum(self._may_split(flows.products[branch == k], depth) for k in ranked[:n_kept])
        # Siblings share alpha, though never below what the permutations can resolve.
        alpha = max(
            self.study.settings.alpha / max(n_tested, 1),
            1 / (self.study.n_permutations + 1) if self.study.n_permutations else 0,
        )

        children = {
            title: self.grow(flows, branch == k, depth, n_pinned, alpha)
            for title, k in zip(titles[:n_kept], ranked, strict=False)
        }
        if n_kept < len(ranked):
            other = self._leaf(flows.products[np.isin(branch, ranked[n_kept:])])
            children["Other (pooled)" if "Other" in titles else "Other"] = partial(
                replace, other, pooled=tuple(titles[n_kept:])
            )
        return children

    def _count_kept(self, shares: Floats) -> int:
        """`shares` are in falling order. "Other" needs two branches, and should not be much of its parent."""
        most = int(np.searchsorted(np.cumsum(shares), 0.75 * shares.sum())) + 1
        kept = max(int(np.count_nonzero(shares >= self.min_share)), min(most, _KEPT_BRANCHES))
        return len(shares) if kept == len(shares) - 1 else kept


def _varying(states: Ints) -> Ints:
    return np.flatnonzero((states != states[:, :1]).any(axis=1))


def _is_large(leaf: Node) -> bool:
    return leaf.share >= _LARGE_SHARE and len(leaf.labels) >= _LARGE_PRODUCTS
