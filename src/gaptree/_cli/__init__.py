"""The `gaptree` command: arguments to library calls, and no statistics."""

from gaptree._cli.run import main

__all__ = ["main"]
