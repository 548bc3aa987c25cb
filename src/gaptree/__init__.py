"""Which tested concepts are really the best, and how a market is structured by what shoppers switch between."""

from gaptree import datasets
from gaptree._concepts.databank import Placement, place_concepts
from gaptree._concepts.gap_test import gap_test
from gaptree._concepts.scores import ConceptScores, read_scores
from gaptree._concepts.scoring import score_concepts, score_subgroups
from gaptree._concepts.verdict import GapTest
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
