"""An MkDocs hook that fills command.md from the parser, so that the two cannot drift apart."""

import contextlib
import io
import os

from gaptree._cli import main

COMMANDS = [
    "concepts",
    "structure",
    "compare",
    "delist",
    "cuts",
    "volume",
    "segments",
    "hendry",
    "duplication",
    "entropy",
    "demo",
]


def help_of(command):
    os.environ["COLUMNS"] = "100"
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return f"## gaptree {command}\n\n```text\n{text.getvalue()}```\n"


def on_page_markdown(markdown, **_):
    return markdown.replace("<!-- commands -->", "\n".join(map(help_of, COMMANDS)))
