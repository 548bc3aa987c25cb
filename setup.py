"""The compiled extensions; everything else is in pyproject.toml."""

import os
import sysconfig

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("GAPTREE_CHECKED") == "1"
PLATFORM = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
MSVC = sysconfig.get_platform().startswith("win")
X86 = ("x86_64" in PLATFORM or "amd64" in PLATFORM) and "arm64" not in PLATFORM

# Without contraction into fused multiply-adds, every instruction set gives the same bits.
FLAGS = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
if not (MSVC or CHECKED):
    FLAGS += ["-g0", "-fno-wrapv"]  # Python's own -fwrapv hampers loops over signed indices
# gcc would unroll or fuse the loops over lanes before it vectorises, and then fail to. clang ignores these.
LANE_FLAGS = [] if MSVC else ["--param=max-completely-peel-times=4", "--param=unroll-jam-max-unroll=1"]
VECTOR_FLAGS = {
    "avx2": ["/arch:AVX2"] if MSVC else ["-mavx2"],
    "avx512": ["/arch:AVX512"]
    if MSVC
    else ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"],
}
# Without -fno-builtin, copying a few vectors becomes a slow string instruction. null_gaps needs the built-in sqrt.
MODEL_FLAGS = [] if MSVC else ["-fno-builtin", "-funroll-loops"]
SCALAR_KERNELS = [
    "arrow",
    "cells",
    "cpu",
    "descent",
    "entropy",
    "folds",
    "gap_law",
    "line_order",
    "margins",
    "numbering",
    "pairs",
    "selection",
    "text",
]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}


def compiled(modules, variant="", flags=()):
    extensions = [
        Extension(
            f"gaptree.{module}_{variant}" if variant else f"gaptree.{module}",
            [f"src/gaptree/{module.replace('.', '/')}.pyx"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            include_dirs=["src/gaptree"],
            extra_compile_args=[*FLAGS, *flags],
        )
        for module in modules
    ]
    build_dir = f"build/{'checked' if CHECKED else 'cython'}/{variant or 'baseline'}"
    return cythonize(extensions, build_dir=build_dir, include_path=["src"], compiler_directives=DIRECTIVES)


extensions = compiled(["capi", *(f"_kernels.{name}" for name in SCALAR_KERNELS)])
for variant, flags in {"": [], **(VECTOR_FLAGS if X86 else {})}.items():
    extensions += compiled(["_kernels.null_gaps"], variant, LANE_FLAGS + flags)
    extensions += compiled(["_kernels.loyalty", "_kernels.permutations"], variant, LANE_FLAGS + MODEL_FLAGS + flags)

setup(
    ext_modules=extensions,
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
