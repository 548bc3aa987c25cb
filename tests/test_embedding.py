"""The examples are built against the installed package, and must print what Python computes."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from compiled import call

import gaptree as gt
from gaptree import capi
from gaptree._kernels.status import Status

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def expected():
    scores = np.append(26.7, np.linspace(23.2, 0, 38))
    exact, simulated = (
        gt.gap_test(scores, null="uniform", method=method).pvalue[0] for method in ("exact", "simulate")
    )
    matrix = gt.count_switches(
        {"household": [1, 2] * 4, "time": [1, 1, 2, 2, 3, 3, 4, 4], "product": [0, 2, 1, 3, 0, 3, 1, 0]}
    )
    products = {"product": range(4), "0": [0, 1, 0, 1], "1": [0, 0, 1, 1]}
    top = gt.rank_attributes(matrix, products, criterion="adjusted").levels[0]
    return [
        f"exact {exact:.7f} simulated {simulated:.5f}",
        f"cells {matrix.counts.nnz} first {matrix.counts.data[0]:.1f}",
        f"top {top.attribute} entropy {top.scores[top.attribute]:.5f}",
    ]


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(("compiler", "source"), [("cc", "embed.c"), ("c++", "embed.cpp")])
def test_c_and_cpp(compiler, source, expected, tmp_path):
    setting = sysconfig.get_config_var
    if not shutil.which(compiler) or not setting("Py_ENABLE_SHARED"):
        pytest.skip("needs a compiler and a shared libpython")
    python = [
        f"-I{sysconfig.get_path('include')}",
        f"-L{setting('LIBDIR')}",
        f"-Wl,-rpath,{setting('LIBDIR')}",
        f"-lpython{setting('LDVERSION')}",
    ]
    output(
        compiler,
        "-Wall",
        "-Werror",
        "-pthread",
        EXAMPLES / source,
        f"-I{gt.get_include()}",
        *python,
        "-o",
        tmp_path / "embed",
    )
    assert (
        output(
            tmp_path / "embed",
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHOME": sys.base_prefix},
        )
        == expected
    )


def test_cython(expected, tmp_path):
    pytest.importorskip("Cython")
    shutil.copy(EXAMPLES / "embed_cython.pyx", tmp_path)
    output(sys.executable, "-m", "Cython.Build.Cythonize", "-i", "embed_cython.pyx", cwd=tmp_path)
    assert output(sys.executable, "-c", "import embed_cython; embed_cython.main()", cwd=tmp_path) == expected


def test_numba(expected):
    pytest.importorskip("numba")
    assert output(sys.executable, EXAMPLES / "embed_numba.py") == expected


def test_the_header_and_python_agree_on_statuses():
    header = (Path(gt.get_include()) / "gaptree.h").read_text()
    assert {name: int(value) for name, value in re.findall(r"GAPTREE_(\w+) = (\d+)", header)} == dict(
        Status.__members__
    )
    assert f"GAPTREE_API_VERSION {capi.API_VERSION}\n" in header


def test_compiled_counting_gives_pythons_bits_and_every_status():
    rng, n = np.random.default_rng(0), 20_000
    log = {
        "household": rng.integers(300, size=n),
        "time": rng.integers(12, size=n) * 1.0,
        "product": rng.integers(40, size=n, dtype=np.int32),
    }
    log |= {"basket": rng.integers(90, size=n), "context": rng.integers(2, size=n), "weight": 1 + log["household"] / 3}
    starts, columns, counts = np.empty(41, np.int64), np.empty(1600, np.int32), np.empty(1600)

    def count(capacity=1600, **changes):
        return call("count_pairs", n, *(log | changes).values(), 40, 3.0, capacity, starts, columns, counts)

    assert count(capacity=5) == Status.NO_SPACE and starts[-1] == 1600
    assert count(weight=rng.random(n)) == Status.WEIGHT_VARIES
    assert (
        count(product=log["product"] + 1)
        == count(time=log["time"] * np.nan)
        == count(household=None)
        == Status.BAD_ARGUMENT
    )
    assert count() == Status.OK
    assert np.array_equal(
        counts, gt.count_switches(log, basket="basket", context="context", weight="weight", max_interval=3).counts.data
    )
    assert call("gap_law", 5, 9, np.ones(1), 1, np.ones(1)) == Status.BAD_ARGUMENT
    assert call("null_gaps", 5, 4, 0.0, None, None, None, np.ones(1), 1, 0, 7, 10, starts) == Status.BAD_ARGUMENT
