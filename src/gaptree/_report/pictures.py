"""A picture as the bytes of a file."""

import io
import warnings

from gaptree._plots.style import offscreen
from gaptree._tables.blocks import Picture


def render(picture: Picture, kind: str) -> tuple[bytes, float]:
    """The PNG or SVG, and its width in inches."""
    import matplotlib

    content = io.BytesIO()
    # Text stays text in SVG, so the viewer's fonts cover scripts that matplotlib's does not.
    with (
        offscreen(),
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gaptree"}),
        warnings.catch_warnings(),
    ):
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = picture.draw().figure
        figure.savefig(content, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return content.getvalue(), figure.get_figwidth()
