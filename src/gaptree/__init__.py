"""Which tested concepts are really the best, and how a market is structured by what shoppers switch between."""

from importlib import import_module

# Each module loads on first use, so that importing gaptree costs next to nothing. __init__.pyi has the types.
_EXPORTS = {
    "_about": ["__version__", "get_include"],
    "_concepts.databank": ["Placement", "place_concepts"],
    "_concepts.gap_test": ["gap_test"],
    "_concepts.scores": ["ConceptScores", "read_scores"],
    "_concepts.scoring": ["score_concepts", "score_subgroups"],
    "_concepts.verdict": ["GapTest"],
    "_decisions.cuts": ["Cuts", "safest_cuts"],
    "_decisions.delisting": ["Delisting", "delist"],
    "_decisions.duplication": ["Duplication", "duplication"],
    "_decisions.hendry": ["HendryTest", "hendry_test"],
    "_decisions.memory": ["SwitchingEntropy", "switching_entropy"],
    "_decisions.segments": ["Segments", "segment_trees"],
    "_decisions.volume": ["SourceOfVolume", "source_of_volume"],
    "_errors": ["InputError"],
    "_structure.choice": ["Choice"],
    "_structure.clusters": ["Clusters", "cluster"],
    "_structure.dissimilarity": ["Dissimilarity", "dissimilarity"],
    "_structure.growth": ["partition"],
    "_structure.maps": ["PerceptualMap", "perceptual_map"],
    "_structure.market": ["MarketStructure", "market_structure"],
    "_structure.order": ["AttributeOrder", "rank_attributes"],
    "_structure.tree": ["Node", "Tree"],
    "_structure.validation": ["HierarchyComparison", "compare_hierarchies"],
    "_switching.log": ["count_switches"],
    "_switching.matrix": ["SwitchingMatrix"],
    "_tables.sizes": ["bands", "pack_sizes"],
    "_tables.sources": ["File"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted([*_HOMES, "datasets"])


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'gaptree' has no attribute {name!r}")
    module = import_module(f"gaptree.{_HOMES.get(name, name)}")
    return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


def __dir__() -> list[str]:
    return __all__
