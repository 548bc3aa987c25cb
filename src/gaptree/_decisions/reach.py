"""The products that demand can move to, and how much each pulls now."""

from collections.abc import Iterable, Mapping

import numpy as np

from gaptree._errors import InputError
from gaptree._structure.tree import Tree
from gaptree._tables.blocks import counted
from gaptree._tables.labels import as_labels, positions
from gaptree._tables.times import DAY, duration
from gaptree._typing import Floats, Ints

_RECENT_DAYS = 56


def check_tree(tree: object) -> Tree:
    if not isinstance(tree, Tree):
        raise InputError(f"Expected the result of partition(), not {type(tree).__name__}.")
    if len(tree._matrix.labels) < 2:
        raise InputError("There is only one product, so its demand has nowhere to go.")
    return tree


def product_rows(tree: Tree, products: object) -> Ints:
    return np.unique(positions(as_labels(products), tree._matrix.labels, "products", "the switching matrix"))


def availability(
    tree: Tree, recent: object, scope: Mapping[str, object] | None, active: Iterable[object] | None
) -> tuple[Floats, list[str]]:
    """A factor on each product's pull, 0 if it is out of reach, and notes that say so."""
    matrix, timeline = tree._matrix, tree._matrix._timeline
    pull, notes = (matrix._sales["purchases"] > 0).astype(float), []
    if isinstance(recent, str) and recent == "auto":
        recent = _RECENT_DAYS if timeline and timeline.is_dated else None
    if recent is not None:
        if timeline is None:
            raise InputError("`recent` needs a matrix counted from a log; this one has no times.")
        window = duration(recent, timeline.is_dated, "recent")
        pull *= timeline.recency(window)
        span = counted(window / DAY, "day") if timeline.is_dated else f"{window:g} time steps"
        notes.append(f"Destinations are weighted by their sales in the last {span}.")
    if scope:
        pull *= tree._attributes.of(matrix.labels).matching(scope)
    if active is not None:
        listed = as_labels(active)
        positions(listed, tree._attributes.products, "active products", "the product table")
        pull *= np.isin(matrix.labels, listed)
    if scope or active is not None:
        notes.append(f"Demand may move only to the {counted(int(np.count_nonzero(pull)), 'product')} in scope.")
    return pull, notes
