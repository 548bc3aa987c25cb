"""The Complete Journey's categories, from a folder with purchases.parquet and products.parquet."""

from pathlib import Path

import polars as pl

import gaptree as gt

COLUMNS = {"time": "timestamp", "basket": "basket", "quantity": "quantity"}


def categories(folder):
    """Each category's name, purchases and products."""
    purchases, products = (pl.read_parquet(Path(folder) / f"{name}.parquet") for name in ("purchases", "products"))
    for (name,), listed in sorted(products.group_by("product_category"), key=lambda group: group[0]):
        yield name, purchases.join(listed, on="product", how="semi"), listed


def halves(purchases):
    """The matrices of the even and of the odd households."""
    parity = pl.col("household").cast(pl.Int64) % 2
    return [gt.count_switches(purchases.filter(parity == side), **COLUMNS) for side in (0, 1)]
