"""One colour-blind-safe look, applied to each artist so that the user's own settings stay as they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

# Okabe and Ito's palette.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#F0E442",
)
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW)
INK, GREY, PALE = "#1F2933", "#6B7580", "#D5DAE0"

# A label such as "2 for $5 or 3 for $7" must not be read as mathematics.
TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9, "color": INK}
NOTE: dict[str, Any] = TEXT | {"color": GREY, "fontsize": 8}
CHARACTER = 0.075  # inches, on average, at that size

_offscreen = ContextVar("offscreen", default=False)


@contextmanager
def offscreen() -> Iterator[None]:
    """Draw without pyplot, which would open windows and keep every figure."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def coloured(colour: str, style: dict[str, Any] = TEXT) -> dict[str, Any]:
    return style | {"color": colour}


def canvas(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None and _offscreen.get():
        ax = FigureCanvasAgg(Figure((width, height), layout="constrained")).figure.add_subplot()
    elif ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(PALE)
    ax.tick_params(color=PALE, labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)
    return ax


def short(label: str, most: int = 60) -> str:
    """The middle goes, because labels often differ only at their ends."""
    label = " ".join("".join(c if c.isprintable() else " " for c in label).split())
    return label if len(label) <= most else f"{label[: most // 2]}\u2026{label[-(most - most // 2 - 1) :]}"


def width_of(labels: Sequence[str], most: int = 60) -> float:
    """Inches for the widest label, with room for capitals."""
    widths = (
        sum(1.5 if c in "MWmw@%" or ord(c) > 0x2E7F else 1.2 if c.isupper() else 1 for c in short(text, most))
        for text in labels
    )
    return CHARACTER * max(widths, default=0)


def rows(ax: Axes | None, labels: Sequence[str], width: float = 5.5, extra: float = 0.9) -> Axes:
    """Axes with one row for each label, from the top down."""
    ax = canvas(ax, width + width_of(labels), extra + 0.24 * max(len(labels), 3))
    name_ticks(ax.yaxis, labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=PALE, linewidth=0.6)
    return ax


def name_ticks(axis: Axis, labels: Sequence[str], **style: Any) -> None:
    axis.set_ticks(range(len(labels)), [short(label) for label in labels], **(TEXT | style))
    axis.set_tick_params(length=0)


def key(ax: Axes, entries: Sequence[tuple[str, str]], **placement: Any) -> Legend:
    """A legend of coloured dots, from (label, colour)."""
    dots = [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour in entries]
    legend = Legend(ax, dots, [" "] * len(dots), frameon=False, fontsize=9, handletextpad=0.2, **placement)
    for text, (label, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=short(label, 60), **TEXT)
    legend.get_title().set(**TEXT, fontweight="bold")
    ax.add_artist(legend).set_clip_on(False)
    return legend
