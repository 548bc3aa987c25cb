"""Time and peak memory of counting a shuffled Parquet log, at a tenth of the size and at the full size (Linux).

python bench/large.py [--lines 100000000]

There are 50 lines to a household, and 2,000 equally likely products: nearly every pair is a cell of its own.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
from jobs import CHILD_PEAKS, python

COUNT = """
import time, gaptree
start = time.perf_counter()
matrix = gaptree.count_switches(sys.argv[1], workers=2)
print(f"{matrix.counts.sum():,.0f} pairs in {time.perf_counter() - start:.2f} s", end="")
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100_000_000)
    most = parser.parse_args().lines
    for lines in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "log.parquet"
            columns = f"""(hash(i) % {lines // 50})::BIGINT AS household,
                make_timestamp((1700000000 + hash(i + {lines}) % 31536000)::BIGINT * 1000000) AS time,
                (hash(i + {2 * lines}) % 2000)::BIGINT AS product"""
            duckdb.sql(f"COPY (SELECT {columns} FROM range({lines}) t(i)) TO '{path}'")
            for _ in range(3):
                print(f"{lines:,} lines: {python(COUNT, path)}, {CHILD_PEAKS[-1]:,.0f} MiB at peak", flush=True)
