"""Times each workload beside its peer, and prints a Markdown table."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("rows", nargs="*", help="1 to 11, conv, threads, footprint or accuracy")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--scale", type=int, default=1, help="multiply each workload's size")
parser.add_argument("--json", type=Path, help="also write the results here, for benchmarks.chart")
arguments = parser.parse_args()

# Before any peer is imported: JAX takes its thread count from the CPUs that it may use.
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.threads :])
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = str(arguments.threads)


def main() -> None:
    import sequenceprocessing as sp

    from . import footprint, graphs, kernels, limits, taggers, threads

    sp.set_num_threads(arguments.threads)
    workloads = {
        "1": kernels.ten_functions,
        "2": kernels.small_call,
        "3": kernels.matmul,
        "4": graphs.unrolled_lstm,
        "5": graphs.decoder,
        "6": graphs.layer_norm,
        "7": kernels.distances,
        "8": kernels.approx,
        "9": lambda scale: taggers.training("9", "lstm", scale),
        "10": lambda scale: taggers.training("10", "transformer", scale),
        "11": lambda scale: itertools.chain(
            taggers.serving("lstm", scale), taggers.serving("transformer", scale)
        ),
        "conv": kernels.convolution,
        **({"threads": threads.scaling} if arguments.threads > 1 else {}),
    }
    lists = {"footprint": footprint.footprint, "accuracy": footprint.accuracy}
    rows = arguments.rows or [*workloads, "footprint"]
    if unknown := set(rows) - {*workloads, *lists}:
        parser.error(f"there is no row {unknown.pop()} at {arguments.threads} thread(s)")
    cpus = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    cpu = next(
        (line.split(":")[1].strip() for line in cpus if line.startswith("model name")),
        os.uname().machine,
    )
    print(
        f"{cpu}, {sp.instruction_set()}, {arguments.threads} thread(s), "
        f"peak {limits.peak_flops() / 1e9:.0f} GFLOP/s a core in float32"
    )
    print(", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "jax", "onnxruntime")))
    print(
        "\n| # | Workload | Peer | Ours, ms | Peer, ms | Ratio (quartiles) | Notes |"
        "\n|---|---|---|--:|--:|--:|---|"
    )
    results = []
    for row in rows:
        if row in ("9", "10", "11", "accuracy") and "SEQUENCEPROCESSING_CORPORA" not in os.environ:
            print(f"| {row} | skipped: SEQUENCEPROCESSING_CORPORA is not set |")
            continue
        if row in lists:
            print("", *(f"- {line}" for line in lists[row]()), sep="\n")
            continue
        for r in workloads[row](arguments.scale):
            results.append(r._asdict())
            times = f"{r.ours_seconds * 1e3:.4g} | {r.peer_seconds * 1e3:.4g}"
            print(
                f"| {r.row} | {r.workload} | {r.peer} | {times} | "
                f"{r.ratio:.2f} ({r.low:.2f}–{r.high:.2f}) | {r.note} |",
                flush=True,
            )
    if arguments.json:
        arguments.json.write_text(json.dumps(results))


main()
