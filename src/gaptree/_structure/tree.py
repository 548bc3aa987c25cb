"""The consumer decision tree: its nodes, its predictions and how it is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree._errors import InputError, check_choice
from gaptree._result import Result, result
from gaptree._structure.choice import Choice
from gaptree._structure.descent import Descent, Switches
from gaptree._structure.study import Settings, check_matrix
from gaptree._switching.independence import size_index
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import Attributes
from gaptree._tables.blocks import Block, Outline, Paragraph, Picture, Sheet, counted, facts, names, p_is
from gaptree._tables.labels import positions
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEAT_PRODUCTS = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Node(Choice):
    """A set of products and, unless it is a leaf, the attribute that splits it. See `Choice` for the evidence.

    Attributes:
        labels: Its products.
        share: Their share of all purchases.
        children: {state: node}, largest first; empty at a leaf, where `attribute` is None.
        pinned: Whether `order` dictated the split.
        pooled: For an "Other" branch, the small states in it.
        unexplained: A large leaf that no attribute splits: an attribute may be missing from the table.
    """

    labels: tuple[str, ...]
    share: float
    children: Mapping[str, "Node"]
    pinned: bool = False
    pooled: tuple[str, ...] = ()
    unexplained: bool = False

    def __repr__(self) -> str:
        return f"Node({self._describe()})"

    def walk(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Node"]]:
        """This node and all below it, each with the states that lead to it."""
        yield path, self
        for state, child in self.children.items():
            yield from child.walk((*path, state))

    def _confidence(self) -> list[str]:
        parts = ["pinned"] if self.pinned else [] if self.established else ["not established"]
        parts += [] if self.pvalue is None or self.pinned else [p_is(self.pvalue)]
        return parts if self.stability is None or self.pinned else [*parts, f"{self.stability:.0%} stable"]

    def _describe(self) -> str:
        text = f"{self.share:.0%}, {counted(len(self.labels), 'product')}"
        if self.attribute is not None:
            return f"{text}; split by {self.attribute} ({', '.join(self._confidence()) or 'not tested'})"
        if self.pooled:
            return f"{text}; {len(self.pooled)} small branches"
        return f"{text}; no attribute explains it" if self.unexplained else text

    def _outline(self, title: str) -> Outline:
        children = [child._outline(f"{self.attribute}: {state}") for state, child in self.children.items()]
        return Outline(title, self._describe(), children)


@result
class Tree(Result):
    """A market's partitions, each branch split by the attribute that its own shoppers hold to.

    Attributes:
        root: The whole market.
        criterion: "loyalty", or the paper's "adjusted" entropy.
        notes: How the attributes were read.
    """

    _title = "Consumer decision tree"

    root: Node
    criterion: str
    notes: tuple[str, ...]
    _matrix: SwitchingMatrix
    _attributes: Attributes  # of every listed product, bought or not
    _settings: Settings
    _limits: Mapping[str, Any]

    @property
    def leaves(self) -> dict[tuple[str, ...], Node]:
        """The partitions, by the states that lead to them."""
        return {path: node for path, node in self.root.walk() if not node.children}

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        root = self.root
        if root.attribute is None:
            tested = "" if root.pvalue is None else f" ({p_is(root.pvalue)})"
            return f"No structure: shoppers hold to none of these attributes more than chance would have it{tested}."
        if root.pinned:
            said = [f"The market is split first by {root.attribute}, as pinned."]
        elif root.established:
            said = [
                f"Shoppers hold first to {root.attribute}"
                + ("." if root.pvalue is None else f" ({p_is(root.pvalue)}).")
            ]
        else:
            said = [f"The data point to {root.attribute} as the first split, but cannot establish it."]
        if root.stability is not None and root.runner_up and not root.pinned:
            close = f", so {root.runner_up} may be as important" if root.stability < 0.8 else ""
            said.append(f"It comes first in {root.stability:.0%} of resamples{close}.")
        following: dict[str, list[str]] = {}
        for state, child in root.children.items():
            if child.attribute is not None:
                following.setdefault(child.attribute, []).append(state)
        if following:
            parts = [f"{attribute} within {names(states, 3)}" for attribute, states in list(following.items())[:3]]
            said.append(f"Next comes {'; '.join(parts)}.")
        if vague := [node.share for node in self.leaves.values() if node.unexplained]:
            where = f"{counted(len(vague), 'large partition')} with {sum(vague):.0%} of purchases"
            said.append(f"No attribute in the table explains the switching inside {where}.")
        return " ".join(said)

    def log_loss(self, other: SwitchingMatrix) -> float:
        """Nats per switch with which the tree predicts where another matrix's switchers go; lower is better."""
        losses, switches = self._losses(check_matrix(other))
        if not switches.any():
            raise InputError("The other matrix has no switches between different products to predict.")
        return float(np.average(losses, weights=switches))

    def _losses(self, other: SwitchingMatrix) -> tuple[Floats, Floats]:
        """For each of its cells: the loss, and the weight of switches."""
        labels = list(dict.fromkeys([*self._matrix.labels, *other.labels]))
        model = Descent.fit(self._paths(labels), switches_of(self._matrix))
        moved, counts = positions(other.labels, labels, "", ""), other._counts
        is_switch = counts.origins != counts.destinations
        probability = model.probability(moved[counts.origins], moved[counts.destinations])
        return -np.log(np.where(is_switch, probability, 1)), counts.weights * is_switch

    def _paths(self, labels: Sequence[str]) -> Ints:
        """Depths x products: each one's node, or -1. A pooled or unseen state is a leaf of its own."""
        attributes = self._attributes.of(labels)
        paths = np.full((1 + max(map(len, self.leaves)), len(labels)), -1)
        paths[0], count = 0, 1
        pending = [(self.root, np.arange(len(labels)), 1)]
        while pending:
            node, members, depth = pending.pop()
            if node.attribute is None:
                continue
            attribute = attributes.index(node.attribute)
            found, branch = np.unique(attributes.codes[attribute, members], return_inverse=True)
            paths[depth, members], count = count + branch, count + len(found)
            for position, code in enumerate(found):
                child = node.children.get(attributes.states[attribute][code])
                if child is not None and child.children:
                    pending.append((child, members[branch == position], depth + 1))
        return paths

    def to_columns(self) -> dict[str, Any]:
        walked = list(self.root.walk())
        nodes = [node for _, node in walked]
        numbers = {name: [getattr(node, name) for node in nodes] for name in ("margin", "pvalue", "stability")}
        return {
            "path": [" > ".join(path) or "(all)" for path, _ in walked],
            "depth": [len(path) for path, _ in walked],
            "products": [len(node.labels) for node in nodes],
            **{name: [getattr(node, name) for node in nodes] for name in ("share", "attribute", "runner_up")},
            **{name: np.array(values, dtype=float) for name, values in numbers.items()},
            **{name: [getattr(node, name) for node in nodes] for name in ("established", "unexplained")},
        }

    def plot(self, ax: "Axes | None" = None, *, kind: str = "tree") -> "Axes":
        """The "tree" with shares and stability, or the "heat" map of switching in tree order."""
        check_choice("kind", kind, ("tree", "heat"))
        if kind == "heat":
            return self._heat(ax)
        from gaptree._plots.tree import Branch, tree_plot

        def branch(state: str, node: Node) -> Branch:
            split = "" if node.attribute is None else f"by {node.attribute}"
            remark = "unexplained" if node.unexplained else ", ".join(node._confidence()) if split else ""
            children = [branch(*item) for item in node.children.items()]
            return Branch(state, node.share, split, remark, node.established or node.pinned, children)

        return tree_plot(branch("All products", self.root), ax=ax)

    def _heat(self, ax: "Axes | None") -> "Axes":
        """Products while they can be read; past that, the tree's partitions."""
        from gaptree._plots.heat import index_map

        matrix, leaves = self._matrix, self.leaves
        by_product = len(self.root.labels) <= _HEAT_PRODUCTS or len(leaves) < 3
        rows = (
            [((*path, name), [name]) for path, node in leaves.items() for name in node.labels]
            if by_product
            else [(path, list(node.labels)) for path, node in leaves.items()]
        )
        index = {name: position for position, name in enumerate(matrix.labels)}
        sizes = np.array([sum(matrix._sales["purchases"][index[name]] for name in members) for _, members in rows])
        rows = [rows[k] for k in np.sort(np.argsort(-sizes, kind="stable")[:_HEAT_PRODUCTS])]
        row_of = np.full(len(index), len(rows))
        for position, (_, members) in enumerate(rows):
            row_of[[index[name] for name in members]] = position
        switches, dense = switches_of(matrix), np.zeros((len(rows) + 1, len(rows) + 1))
        np.add.at(dense, (row_of[switches.origins], row_of[switches.destinations]), switches.weights)
        labels = [path[-1] if by_product else " > ".join(path) for path, _ in rows]
        edges = [k for k in range(1, len(rows)) if len(leaves) > 1 and rows[k][0][0] != rows[k - 1][0][0]]
        return index_map(size_index(dense[:-1, :-1], has_diagonal=not by_product), labels, edges, ax=ax)

    def _views(self) -> Iterator[Block]:
        yield Picture(
            "The decision tree", self.plot, "Stability is the share of household resamples that choose the same split."
        )
        yield Picture(
            "Switching in tree order",
            partial(self.plot, kind="heat"),
            "Rows are the product left, columns the one bought next. Repeat purchases are left out.",
        )
        yield self.root._outline("All products")
        formats = {"depth": "d", "products": ",d", "share": ".1%", "margin": ".3f", "pvalue": "p", "stability": ".0%"}
        yield Sheet("Nodes", self.to_columns(), formats, shown=200, is_detail=True)
        homes = [(name, " > ".join(path) or "(all)") for path, node in self.leaves.items() for name in node.labels]
        yield Sheet(
            "Each product's partition",
            dict(zip(("product", "partition"), zip(*homes, strict=True), strict=True)),
            shown=200,
            is_detail=True,
        )

    def _basis(self) -> Iterator[Block]:
        yield from self._matrix._data_blocks()
        if self.notes:
            yield Paragraph(" ".join(self.notes))

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield from (*self._views(), *self._basis(), facts("Settings", {**asdict(self._settings), **self._limits}))


def switches_of(matrix: SwitchingMatrix) -> Switches:
    counts = matrix._counts
    origins = counts.origins
    moves = origins != counts.destinations
    return Switches(origins[moves], counts.destinations[moves], counts.weights[moves] * matrix._scale)
