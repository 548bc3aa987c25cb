"""The vectorised kernels, in the best build this processor can run; GAPTREE_ISA picks a slower one."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from gaptree._kernels import cpu

__all__ = ["AVAILABLE", "ISA", "load", "loyalty", "null_gaps", "permutations"]


def _module_name(kernel: str, isa: str) -> str:
    return f"gaptree._kernels.{kernel}" + ("" if isa == "baseline" else f"_{isa}")


def load(kernel: str, isa: str) -> ModuleType:
    return import_module(_module_name(kernel, isa))


AVAILABLE = [isa for isa in cpu.supported() if find_spec(_module_name("null_gaps", isa))]
ISA = os.environ.get("GAPTREE_ISA") or AVAILABLE[-1]
if ISA not in AVAILABLE:
    raise ImportError(f"GAPTREE_ISA={ISA} cannot run here; use one of {', '.join(AVAILABLE)}.")

if TYPE_CHECKING:
    from gaptree._kernels import loyalty, null_gaps, permutations
else:

    def __getattr__(kernel: str) -> ModuleType:
        if kernel not in __all__:
            raise AttributeError(kernel)
        return load(kernel, ISA)
