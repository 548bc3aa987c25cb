from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaptree._errors import check_count, check_fraction
from gaptree._tables.labels import as_labels, positions
from gaptree._typing import Floats, Ints

_STATES = {
    "form": ("Ground", "Instant", "Pods"),
    "brand": ("Alder", "Birch", "Cedar", "Store"),
    "roast": ("Dark", "Light", "Medium"),
    "pack": ("Large", "Small"),
    "label": ("Blue", "Green", "Red"),
}


@dataclass(frozen=True, eq=False)
class SimulatedMarket:
    """A coffee-like category.

    Attributes:
        purchases: The log: household, time, product, quantity and revenue.
        products: The product table: form, brand, roast, pack, and a label colour that nobody cares about.
        hierarchy: For each form, the attributes that its buyers hold to next; empty if there is no structure.
        transitions: The true chance of each product (column) after each product (row), before any change of range.
    """

    purchases: dict[str, Any]
    products: dict[str, Any]
    hierarchy: Mapping[str, tuple[str, ...]]
    transitions: Floats


def simulate_market(
    *,
    households: int = 1500,
    trips: int = 12,
    n_products: int = 72,
    loyalty: float = 0.7,
    mixed: bool = True,
    launched: Iterable[object] = (),
    delisted: Iterable[object] = (),
    seed: int = 0,
    shopper_seed: int | None = None,
) -> SimulatedMarket:
    """Shoppers who walk down a planted tree from their last purchase, with form at the top.

    Args:
        households: How many shoppers there are.
        trips: Purchases by each, spread over a year.
        n_products: The size of the range; products are "P1", "P2" and so on.
        loyalty: The chance of holding to each level in turn; 0 gives a market with no structure.
        mixed: Whether each form's buyers have their own second attribute. If not, all go by brand, then roast.
        launched: Products that are on the shelf only in the second half of the year.
        delisted: Products that are there only in the first half. Their buyers choose again among the rest.
        seed: Fixes the range and, unless `shopper_seed` is set, the shoppers.
        shopper_seed: Draws other shoppers in the same market.
    """
    check_count("households", households, 1, 10**8)
    check_count("trips", trips, 1, 365)
    check_count("n_products", n_products, 2, 5000)
    check_fraction("loyalty", loyalty, closed=True)
    rng = np.random.default_rng(seed)
    labels = [f"P{number + 1}" for number in range(n_products)]
    codes = {name: rng.permutation(n_products) % len(states) for name, states in _STATES.items()}
    below = [("brand", "roast"), ("pack", "brand"), ("roast", "brand")] if mixed else [("brand", "roast")] * 3
    appeal, prices = (
        rng.lognormal(0, 0.7, n_products),
        np.round(rng.uniform(3, 6, n_products) + 3 * (1 - codes["pack"]), 2),
    )
    transitions = _transitions(codes, below, appeal, loyalty)

    rng = np.random.default_rng([seed, 0 if shopper_seed is None else shopper_seed + 1])
    days = (np.arange(trips) * 365 // trips) + rng.integers(0, 365 // trips, (households, trips))
    # The last row is a first purchase; each half of the year has its own shelf.
    chances = np.repeat(np.vstack([transitions, appeal / appeal.sum()])[None], 2, axis=0) + 1e-12
    for half, absent in enumerate((launched, delisted)):
        chances[half][:, positions(as_labels(absent), labels, "products", "the market")] = 0
    cumulative = np.cumsum(chances, axis=2)
    ladder = (cumulative / cumulative[..., -1:] + np.arange(2 * (n_products + 1)).reshape(2, -1, 1)).ravel()
    bought, last = np.empty((households, trips), int), np.full(households, n_products)
    for trip in range(trips):
        row = (days[:, trip] >= 183) * (n_products + 1) + last
        bought[:, trip] = last = np.searchsorted(ladder, row + rng.random(households), "right") % n_products
    quantity = 1 + rng.poisson(0.2, bought.size)
    purchases = {
        "household": np.repeat(np.arange(households) + 1, trips),
        "time": np.datetime64("2025-01-01") + days.ravel().astype("m8[D]"),
        "product": np.array(labels)[bought.ravel()],
        "quantity": quantity,
        "revenue": np.round(quantity * prices[bought.ravel()], 2),
    }
    products = {"product": labels, **{name: [_STATES[name][k] for k in states] for name, states in codes.items()}}
    return SimulatedMarket(
        purchases, products, dict(zip(_STATES["form"], below, strict=True)) if loyalty else {}, transitions
    )


def _transitions(codes: Mapping[str, Ints], below: list[tuple[str, str]], appeal: Floats, loyalty: float) -> Floats:
    form, n = codes["form"], len(appeal)
    levels = [form, *(np.choose(form, [codes[order[depth]] for order in below]) for depth in range(2)), np.arange(n)]
    transitions, allowed, holding = np.zeros((n, n)), np.ones((n, n), bool), 1.0
    for depth, states in enumerate(levels):
        stay = loyalty * (1, 0.85, 0.7, 0.5)[depth]
        transitions += holding * (1 - stay) * allowed * appeal / (allowed @ appeal)[:, None]
        allowed &= states[:, None] == states
        holding *= stay
    return transitions + holding * np.eye(n)
