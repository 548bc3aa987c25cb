"""The decision tree, left to right, with a row for each leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes

from gaptree._plots.style import BLUE, NOTE, PALE, RED, SKY, TEXT, canvas, coloured, short, width_of

_MOST_LEAVES = 45
_ROW, _GAP, _BAR = 0.3, 0.35, 1.0  # inches


@dataclass(frozen=True)
class Branch:
    state: str
    share: float
    split: str = ""
    remark: str = ""
    is_sure: bool = True
    children: Sequence["Branch"] = ()

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Branch"]]:
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def pruned(self, smallest: float) -> "Branch":
        kept = [child.pruned(smallest) for child in self.children if child.share >= smallest]
        rest = [child for child in self.children if child.share < smallest]
        if not kept:
            return replace(self, children=(), split="", remark=f"split {self.split}" if rest else self.remark)
        folded = [Branch(f"{len(rest):,} more", sum(child.share for child in rest))]
        return replace(
            self, children=[*kept, *(folded if len(rest) > 1 else [child.pruned(smallest) for child in rest])]
        )

    @property
    def n_leaves(self) -> int:
        return sum(not branch.children for _, branch in self.walk())

    @property
    def lines(self) -> list[str]:
        title = f"{short(self.state, 32)} ({'<1%' if self.share < 0.005 else format(self.share, '.0%')})"
        return [title, short(self.split, 30), self.remark] if self.children else [title]


def tree_plot(root: Branch, ax: Axes | None = None) -> Axes:
    """A tree with too many leaves for a page has its smallest branches folded."""
    for smallest in sorted({branch.share for _, branch in root.walk()})[-2 * _MOST_LEAVES :]:
        if root.pruned(smallest).n_leaves <= _MOST_LEAVES:
            break
    root = root.pruned(smallest) if root.n_leaves > _MOST_LEAVES else root
    nodes = list(root.walk())
    widths = [
        max(width_of(branch.lines) for own, branch in nodes if own == depth) + 0.2
        for depth in range(max(depth for depth, _ in nodes) + 1)
    ]
    starts = [sum(widths[:depth]) + _GAP * depth for depth in range(len(widths) + 1)]
    leaves = [branch for _, branch in nodes if not branch.children]
    right = starts[-1] + _BAR + 0.1 + width_of([leaf.remark for leaf in leaves])
    n_rows, largest = max(len(leaves), 2), max(leaf.share for leaf in leaves)
    axes = canvas(ax, right + 0.25, n_rows * _ROW + 0.4)
    next_row = iter(range(len(leaves)))

    def draw(branch: Branch, depth: int) -> float:
        x = starts[depth]
        if not branch.children:
            y = float(next(next_row))
            axes.text(x, y, branch.lines[0], va="center", bbox={"color": "white", "pad": 3}, **TEXT)
            axes.plot([x, starts[-1] - _GAP / 2], [y, y], color=PALE, linewidth=0.6, linestyle=":", zorder=0)
            axes.barh(y, _BAR * branch.share / largest, 0.5, left=starts[-1] - _GAP / 2, color=SKY)
            axes.text(starts[-1] + _BAR - 0.1, y, branch.remark, va="center", **NOTE)
            return y
        ends = [draw(child, depth + 1) for child in branch.children]
        y, joint, colour = (ends[0] + ends[-1]) / 2, starts[depth + 1] - _GAP / 2, BLUE if branch.is_sure else RED
        line: dict[str, Any] = {"color": colour, "linewidth": 1.1, "linestyle": "-" if branch.is_sure else "--"}
        axes.plot([joint, joint], [ends[0], ends[-1]], **line)
        for end in ends:
            axes.plot([joint, joint + _GAP / 2 - 0.06], [end, end], **line)
        axes.plot([x, joint], [y, y], zorder=0, **line)
        title, split, remark = branch.lines
        axes.text(x, y - 0.08, title, va="bottom", fontweight="bold", **TEXT)
        axes.text(x, y + 0.1, split, va="top", **coloured(colour, NOTE))
        axes.text(x, y + 0.55, remark, va="top", **NOTE)
        axes.plot([x - 0.06, x], [y, y], color=colour, linewidth=1.1)
        return y

    draw(root, 0)
    axes.set(xlim=(-0.1, right), ylim=(n_rows - 0.2, -0.7))
    axes.set_axis_off()
    return axes
