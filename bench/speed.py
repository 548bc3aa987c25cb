"""Time every job beside its peers: best time, peak memory, and the ratio to the best peer.

python bench/speed.py [JOB ...] [--first-size] [--grocery FOLDER]

Each job and size runs in a process of its own, on at most two threads. Peak memory is what the call adds to that
process, or the whole of a child process; it is measured on Linux only.
"""

import argparse
import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "2")


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(function):
    """The answer, the best of several runs in seconds, and peak MiB in the first."""
    gc.collect()
    on_linux = sys.platform == "linux"
    if on_linux:
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # or the call would reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
    answer = function()
    peak = resident("VmHWM") - before if on_linux else float("nan")
    times = []
    while len(times) < 3 or (sum(times) < 1 and len(times) < 20):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return answer, min(times), peak


def run_one(name, position):
    import numpy as np
    from jobs import CHILD_PEAKS, JOBS

    function, sizes, tolerance = JOBS[name]
    results = {}
    for contender, call in function(sizes[position]).items():
        CHILD_PEAKS.clear()
        answer, seconds, peak = measure(call)
        results[contender] = answer, seconds, max(CHILD_PEAKS, default=peak)
    best_peer = min(
        (seconds for who, (_, seconds, _) in results.items() if not who.startswith("gaptree")), default=None
    )
    print(f"{name} {sizes[position]}" + ("" if results else ": skipped, needs --grocery"))
    for who, (answer, seconds, peak) in results.items():
        np.testing.assert_allclose(answer, next(iter(results.values()))[0], rtol=1e-9, atol=tolerance, err_msg=who)
        ratio = f"{best_peer / seconds:6.1f}x" if best_peer and who.startswith("gaptree") else ""
        stress = f"  stress {answer[0]:.5f}" if name == "ordinal_map" else ""
        print(f"    {who:<32}{1000 * seconds:10.1f} ms{peak:8.0f} MiB  {ratio}{stress}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--first-size", action="store_true", help="only each job's headline size")
    parser.add_argument("--grocery", default="", help="a folder with The Complete Journey's purchases and products")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child is not None:
        run_one(arguments.jobs[0], arguments.child)
        sys.exit()
    from jobs import JOBS

    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"GAPTREE_BENCH_SCRATCH": scratch, "GAPTREE_BENCH_GROCERY": arguments.grocery}
        for name in arguments.jobs or JOBS:
            for position in range(1 if arguments.first_size else len(JOBS[name][1])):
                subprocess.run([sys.executable, __file__, name, "--child", str(position)], env=environment, check=True)
