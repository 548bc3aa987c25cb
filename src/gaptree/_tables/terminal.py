"""Blocks as text. Every string goes to rich as `Text`, so that a label such as [red] is not markup."""

import io
import re
from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from gaptree._tables.blocks import Block, Heading, Outline, Paragraph, Sheet


def plain(text: str, style: str = "") -> Text:
    """Control characters would let a label move the cursor, so they are spelled out."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text), style=style)


def print_blocks(blocks: Iterable[Block], console: Console) -> None:
    parts = [part for part in map(_renderable, blocks) if part is not None]
    for position, part in enumerate(parts):
        if position:
            console.print()
        console.print(part)


def as_text(blocks: Iterable[Block]) -> str:
    buffer = io.StringIO()
    print_blocks(blocks, Console(file=buffer, width=120, color_system=None, force_jupyter=False, legacy_windows=False))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _renderable(block: Block) -> RenderableType | None:
    if isinstance(block, Heading):
        return plain(block.text, "bold underline")
    if isinstance(block, Paragraph):
        return plain(block.text, "bold" if block.is_finding else "")
    if isinstance(block, Outline):
        return _branch(Tree(_node(block)), block)
    return _table(block) if isinstance(block, Sheet) and len(block) and not block.is_detail else None


def _node(outline: Outline) -> Text:
    return Text.assemble(plain(outline.label, "bold"), "  ", plain(outline.detail, "dim"))


def _branch(tree: Tree, outline: Outline) -> Tree:
    for child in outline.children:
        _branch(tree.add(_node(child)), child)
    return tree


def _table(sheet: Sheet) -> Table:
    hidden = len(sheet) - sheet.shown
    table = Table(
        title=plain(sheet.title, "bold"),
        title_justify="left",
        caption=plain(f"and {hidden:,} more rows") if hidden > 0 else None,
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        min_width=min(len(sheet.title), 60),
    )
    for name in sheet.columns:
        table.add_column(plain(name), justify="right" if sheet.is_numeric(name) else "left", overflow="fold")
    for row in sheet.rows():
        table.add_row(*map(plain, row))
    return table
