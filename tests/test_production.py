"""Imports, threads, fork and Ctrl-C."""

import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gaptree as gt

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=120)


def test_nothing_heavy_loads_until_it_is_used():
    code = "import sys, gaptree; gaptree.gap_test([1, 2, 9], bases=50); print(*sys.modules)"
    assert not {"scipy", "duckdb", "narwhals", "rich", "matplotlib", "chardet", "pandas"} & set(
        python(code).stdout.split()
    )


def test_the_stub_exports_what_the_package_does():
    stub = {}
    exec(Path(gt.__file__).with_suffix(".pyi").read_text(), stub)
    assert sorted(stub["__all__"]) == gt.__all__
    assert all(stub[name] is getattr(gt, name) for name in gt.__all__)


def test_the_library_logs_and_never_prints(market, capfd, caplog):
    with caplog.at_level(logging.INFO, "gaptree"):
        gt.market_structure(market.purchases, market.products)
    assert capfd.readouterr() == ("", "") and "16,500 pairs" in caplog.text


def test_calls_from_several_threads_agree(market):
    def job(_):
        return gt.market_structure(market.purchases, market.products, workers=2).to_dict(), gt.gap_test(
            range(30), workers=2
        ).to_dict()

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(job, range(4)))
    assert all(outcome == outcomes[0] for outcome in outcomes)


@posix_only
def test_calls_work_after_fork(tmp_path, market):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(market.purchases), tmp_path / "log.parquet")
    code = f"""
import os, gaptree as gt
def job():
    matrix = gt.count_switches({str(tmp_path / "log.parquet")!r}, workers=2)
    return matrix.n_pairs, gt.gap_test(range(99), workers=2).pvalue.sum()
before = job()
if os.fork() == 0:
    os._exit(0 if job() == before else 1)
print(os.wait()[1])
"""
    assert python(code).stdout == "0\n"


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "gt.gap_test(range(2000), n_resamples=10**8, workers=2)",
        "gt.partition(m, market.products, n_permutations=100_000)",
    ],
)
def test_ctrl_c_stops_a_long_call(call):
    setup = "import gaptree as gt; market = gt.datasets.simulate_market(n_products=2000)"
    setup += "; m = gt.count_switches(market.purchases)"
    code = f"import signal; signal.signal(2, signal.default_int_handler); {setup}; print(flush=True); {call}"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
