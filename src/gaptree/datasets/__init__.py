"""The paper's example, and simulated markets and concept tests whose truth is known."""

from gaptree.datasets._concepts import simulate_ratings
from gaptree.datasets._markets import SimulatedMarket, simulate_market
from gaptree.datasets._paper import paper_example

__all__ = ["SimulatedMarket", "paper_example", "simulate_market", "simulate_ratings"]
