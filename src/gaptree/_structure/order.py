"""`rank_attributes`: one order of the attributes for the whole market."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._result import Result, result
from gaptree._structure.choice import Choice, Contest
from gaptree._structure.study import Settings, Study, check_matrix, entropy_order
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import read_products
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, p_is
from gaptree._typing import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class AttributeOrder(Result):
    """The attributes, from the one that shoppers hold to most to the one that they give up first.

    Attributes:
        order: The attributes, top first.
        levels: The evidence at each level, inside the partitions of the levels above.
        established: Whether the top level is.
        criterion: "loyalty", or the paper's "adjusted" entropy.
        notes: How the attributes were read.
    """

    _title = "The order of the attributes"

    order: tuple[str, ...]
    levels: tuple[Choice, ...]
    established: bool
    criterion: str
    notes: tuple[str, ...]
    _settings: Settings
    _data: tuple[Block, ...]

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        top = self.levels[0]
        tested = "" if top.pvalue is None else f" ({p_is(top.pvalue)})"
        said = f"The attributes rank {' > '.join(self.order)}."
        if not self.established:
            return f"{said} That order is not established{tested}."
        sure = next((k for k, level in enumerate(self.levels) if not level.established), len(self.levels))
        depth = (
            "Every level is"
            if sure == len(self.levels)
            else "The top level is"
            if sure == 1
            else f"The top {sure} levels are"
        )
        return f"{said} {depth} established."

    def to_columns(self) -> dict[str, Any]:
        rows = [(depth + 1, level, name) for depth, level in enumerate(self.levels) for name in level.scores]
        fields = {"score": "scores", **{name: name for name in ("gain", "loyalty", "raw_entropy", "adjusted_entropy")}}
        return {
            "level": [depth for depth, _, _ in rows],
            "attribute": [name for _, _, name in rows],
            "chosen": [name == level.attribute for _, level, name in rows],
            **{
                column: [getattr(level, field).get(name, np.nan) for _, level, name in rows]
                for column, field in fields.items()
            },
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each attribute's score at the top level."""
        from gaptree._plots.bars import bar_plot

        scores = self.levels[0].scores
        title = (
            "Share of switching entropy that loyalty removes"
            if self.criterion == "loyalty"
            else "Adjusted entropy (lowest goes on top)"
        )
        return bar_plot(self.order, np.array([scores[name] for name in self.order]), title, ".3f", ax=ax)

    def _sheets(self) -> Iterator[Block]:
        chosen = {
            "level": list(range(1, len(self.order) + 1)),
            "attribute": self.order,
            "score": [
                level.scores[name] if level.established else None
                for level, name in zip(self.levels, self.order, strict=True)
            ],
            "loyalty": [level.loyalty.get(name) for level, name in zip(self.levels, self.order, strict=True)],
            "paper's entropy": [
                level.adjusted_entropy[name] for level, name in zip(self.levels, self.order, strict=True)
            ],
            "p": [level.pvalue for level in self.levels],
            "established": [level.established for level in self.levels],
            "stability": [level.stability for level in self.levels],
        }
        formats = {
            "level": "d",
            "score": ".3f",
            "loyalty": ".0%",
            "paper's entropy": ".3f",
            "p": "p",
            "stability": ".0%",
        }
        if self.criterion == "adjusted":
            del chosen["score"]
        filled = {name: values for name, values in chosen.items() if any(value is not None for value in values)}
        yield Sheet("One order for the whole market", filled, formats)
        formats |= {"gain": ",.1f", "raw_entropy": ".3f", "adjusted_entropy": ".3f"}
        columns = {
            name: values for name, values in self.to_columns().items() if name != "score" or self.criterion == "loyalty"
        }
        yield Sheet("Every candidate at every level", columns, formats, shown=80, is_detail=self.criterion == "loyalty")

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Scores at the top level", self.plot)
        yield from self._sheets()
        yield from (*self._data, *map(Paragraph, self.notes), facts("Settings", asdict(self._settings)))


def rank_attributes(
    m: SwitchingMatrix,
    products: TableLike,
    *,
    product: str = "product",
    attributes: Sequence[str] | None = None,
    criterion: str = "loyalty",
    alpha: float = 0.05,
    n_bootstrap: int = 200,
    n_permutations: int = 999,
    seed: int = _limits.SEED,
    workers: int = 1,
) -> AttributeOrder:
    """Order the attributes by how firmly shoppers hold to them, each within the ones above it.

    Args:
        m: The switching matrix.
        products: A table with one row for each product and one column for each attribute.
        product: Its column of product codes.
        attributes: The columns to use; by default, all that are neither constant nor identifiers.
        criterion: "loyalty" takes the attribute whose loyalty removes the largest share of the entropy of
            switching. "adjusted" is the paper's lowest entropy, which favours lopsided attributes.
        alpha: The level of the permutation test.
        n_bootstrap: Household resamples, for stability; 0 turns them off.
        n_permutations: Permutations of the attributes among the products; 0 turns the test off.
        seed: The same seed gives the same answer.
        workers: Threads to use; -1 is all cores. The result does not depend on it.

    >>> from gaptree.datasets import paper_example
    >>> rank_attributes(*paper_example()).order
    ('brand', 'color', 'size')
    """
    settings = Settings(criterion, alpha, n_bootstrap, n_permutations, seed)
    described = read_products(products, product).attributes(check_matrix(m).labels, attributes)
    return order_of(Study(m, described, settings, workers))


def order_of(study: Study) -> AttributeOrder:
    settings = study.settings
    bare_paper = settings.criterion == "adjusted" and not (settings.n_bootstrap or settings.n_permutations)
    with study.crew:
        levels = tuple(_papers_levels(study) if bare_paper else _levels(study))
    return AttributeOrder(
        order=tuple(str(level.attribute) for level in levels),
        levels=levels,
        established=levels[0].established,
        criterion=settings.criterion,
        notes=study.attributes.notes if bare_paper else study.notes,
        _settings=settings,
        _data=tuple(study.matrix._data_blocks()),
    )


def _levels(study: Study) -> Iterator[Choice]:
    flows, candidates = study.flows, np.arange(len(study.attributes.names))
    levels = []
    while len(candidates):
        contest = Contest(study, flows, candidates)
        winner, evidence = contest.evidence(study.settings.alpha)
        levels.append((evidence, study.crew.start(partial(contest.stability, winner))))
        flows, candidates = flows.within(flows.nested_states[candidates[winner]]), np.delete(candidates, winner)
    return (Choice(**evidence, stability=stability()) for evidence, stability in levels)


def _papers_levels(study: Study) -> Iterator[Choice]:
    """The paper's method and nothing else, which the kernel does whole."""
    counts, names, states = study.matrix._counts, study.attributes.names, study.attributes.codes
    cells, whole = (counts.row_starts, counts.destinations, counts.weights), np.zeros(states.shape[1], np.int32)
    order, *entropies = entropy_order(*cells, states, whole, len(names), study.crew)
    for winner, *rows in zip(order, *entropies, strict=True):
        raw, adjusted = (
            {name: value for name, value in zip(names, row.tolist(), strict=True) if value == value} for row in rows
        )
        runner_up = min((name for name in adjusted if name != names[winner]), key=adjusted.__getitem__, default=None)
        yield Choice(
            attribute=names[winner],
            scores=adjusted,
            gain={},
            information={},
            loyalty={},
            raw_entropy=raw,
            adjusted_entropy=adjusted,
            runner_up=runner_up,
            margin=None if runner_up is None else adjusted[runner_up] - adjusted[names[winner]],
            pvalue=None,
            established=False,
            stability=None,
        )
