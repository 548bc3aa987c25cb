import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt
from gaptree._tables.attributes import read_products


@pytest.mark.parametrize(
    ("text", "unit", "size"),
    [
        *[
            (text, "oz", 16)
            for text in ("1 LB", "16 OZ", "16OZ", "2/8 OZ", "2 - 8 OZ", "2 PK 8 OZ", "8 oz x 2", "16 ounces")
        ],
        ("1 LB 4 OZ", "oz", 20),
        ("12 OZ/12 PK", "oz", 144),
        ("1/2 GAL", "floz", 64),
        ("1 1/2 OZ", "oz", 1.5),
        (".5 LT", "ml", 500),
        ("1,5 l", "ml", 1500),
        ("4 x 125g", "kg", 0.5),
        ("2 LTR", "oz", 67.628),
        ("1 lb", "g", 453.592),
        ("12 CT", "ct", 12),
    ],
)
def test_pack_sizes(text, unit, size):
    assert gt.pack_sizes([text], unit=unit) == pytest.approx([size], abs=1e-3)


def test_unreadable_sizes_are_not_dropped_silently():
    with pytest.raises(gt.InputError, match="'FAMILY', '6 CT' in oz"):
        gt.pack_sizes(["8 OZ", "1 OZ", "FAMILY", "6 CT"])
    assert np.isnan(gt.pack_sizes(["FAMILY", None], errors="nan")).all()


@given(st.lists(st.integers(-50, 900), min_size=1, max_size=60), st.integers(1, 6))
def test_bands_are_runs_of_the_sorted_values(values, n_bands):
    names = gt.bands(sorted(values), n_bands=n_bands)
    assert len(set(names)) <= n_bands
    assert sum(a != b for a, b in zip(names, names[1:], strict=False)) == len(set(names)) - 1  # noqa: RUF007
    assert len(set(zip(sorted(values), names, strict=True))) == len(set(values))


def test_attributes_as_they_come():
    n = 24
    products = {
        "product": range(n),
        "brand": ["Acme", "ACME ", "Acme", "Be st", "Best", "Best", None, "None"] * 3,
        "size": ["1 LB", "16 OZ", "2/8 OZ", "8 OZ"] * 6,
        "price": np.arange(n) // 2 + 0.99,
        "maker": np.arange(n) // 2 + 100,
        "name": [f"Item {k}" for k in range(n)],
        "department": ["Grocery"] * n,
    }
    found = read_products(products, "product").attributes([str(k) for k in range(n)])
    states = dict(zip(found.names, found.states, strict=True))
    assert states["brand"] == ("Acme", "Best", "None", "unknown")
    assert set(states["size"]) == {"8 oz", "16 oz"} and len(states["price"]) == 5 and len(states["maker"]) == 12
    notes = " ".join(found.notes)
    assert "'Acme' = 'ACME'" in notes and "Left out 'name'" in notes and "Left out 'department'" in notes
    assert "unknown for 3 of 24" in notes


def test_lost_leading_zeros_are_diagnosed():
    matrix = gt.SwitchingMatrix([[1, 2], [3, 4]], ["0012", "0013"])
    with pytest.raises(gt.InputError, match=r"2 of 2 products.*leading zeros"):
        matrix.by({"product": [12, 13], "brand": ["a", "b"]}, "brand")
