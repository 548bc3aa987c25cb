"""The version, and where the C header is."""

from pathlib import Path

__version__ = "0.1.0"


def get_include() -> str:
    """The folder that holds gaptree.h, for compiling C, C++ or Cython against the kernels."""
    return str(Path(__file__).parent / "include")
