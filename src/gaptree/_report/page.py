"""One self-contained HTML page: no scripts, and nothing to fetch."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from gaptree._about import __version__
from gaptree._report.pictures import render
from gaptree._tables.blocks import Block, Picture

_PIXELS_PER_INCH = 100


def _image(picture: Picture) -> dict[str, object]:
    content, inches = render(picture, "svg")
    return {
        "source": "data:image/svg+xml;base64," + base64.b64encode(content).decode(),
        "width": round(inches * _PIXELS_PER_INCH),
    }


def page(title: str, blocks: Sequence[Block]) -> str:
    environment = Environment(
        loader=PackageLoader("gaptree._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    parts = [(type(block).__name__, block) for block in blocks]
    return environment.get_template("page.html").render(title=title, parts=parts, image=_image, version=__version__)
