from gaptree import datasets
from gaptree._about import __version__, get_include
from gaptree._concepts.databank import Placement, place_concepts
from gaptree._concepts.gap_test import gap_test
from gaptree._concepts.scores import ConceptScores, read_scores
from gaptree._concepts.scoring import score_concepts, score_subgroups
from gaptree._concepts.verdict import GapTest
from gaptree._decisions.cuts import Cuts, safest_cuts
from gaptree._decisions.delisting import Delisting, delist
from gaptree._decisions.duplication import Duplication, duplication
from gaptree._decisions.hendry import HendryTest, hendry_test
from gaptree._decisions.memory import SwitchingEntropy, switching_entropy
from gaptree._decisions.segments import Segments, segment_trees
from gaptree._decisions.volume import SourceOfVolume, source_of_volume
from gaptree._errors import InputError
from gaptree._structure.choice import Choice
from gaptree._structure.clusters import Clusters, cluster
from gaptree._structure.dissimilarity import Dissimilarity, dissimilarity
from gaptree._structure.growth import partition
from gaptree._structure.maps import PerceptualMap, perceptual_map
from gaptree._structure.market import MarketStructure, market_structure
from gaptree._structure.order import AttributeOrder, rank_attributes
from gaptree._structure.tree import Node, Tree
from gaptree._structure.validation import HierarchyComparison, compare_hierarchies
from gaptree._switching.log import count_switches
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.sizes import bands, pack_sizes
from gaptree._tables.sources import File

__all__ = [
    "AttributeOrder",
    "Choice",
    "Clusters",
    "ConceptScores",
    "Cuts",
    "Delisting",
    "Dissimilarity",
    "Duplication",
    "File",
    "GapTest",
    "HendryTest",
    "HierarchyComparison",
    "InputError",
    "MarketStructure",
    "Node",
    "PerceptualMap",
    "Placement",
    "Segments",
    "SourceOfVolume",
    "SwitchingEntropy",
    "SwitchingMatrix",
    "Tree",
    "__version__",
    "bands",
    "cluster",
    "compare_hierarchies",
    "count_switches",
    "datasets",
    "delist",
    "dissimilarity",
    "duplication",
    "gap_test",
    "get_include",
    "hendry_test",
    "market_structure",
    "pack_sizes",
    "partition",
    "perceptual_map",
    "place_concepts",
    "rank_attributes",
    "read_scores",
    "safest_cuts",
    "score_concepts",
    "score_subgroups",
    "segment_trees",
    "source_of_volume",
    "switching_entropy",
]
