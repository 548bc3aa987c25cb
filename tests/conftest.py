import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import gaptree as gt

matplotlib.use("Agg")
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def market():
    return gt.datasets.simulate_market(n_products=48)


@pytest.fixture(scope="session")
def matrix(market):
    return gt.count_switches(market.purchases, quantity="quantity", revenue="revenue")


@pytest.fixture(scope="session")
def tree(market, matrix):
    return gt.partition(matrix, market.products)


@pytest.fixture
def example():
    return gt.datasets.paper_example()


@pytest.fixture(scope="session")
def public_data():
    """Public data sets whose licences keep them out of the repository; docs/contributing.md lists them."""
    if not os.environ.get("GAPTREE_DATA"):
        pytest.skip("GAPTREE_DATA is not set")
    return Path(os.environ["GAPTREE_DATA"])
