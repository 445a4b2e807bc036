"""Times each workload beside its peer, and prints a Markdown table."""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "rows",
    nargs="*",
    help="by their names in docs/performance.md; by default, all",
)
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--scale", type=int, default=1, help="multiply each workload's size")
parser.add_argument("--rounds", type=int, help="of timing, in place of each row's own number")
parser.add_argument("--json", type=Path, help="also write the results here, for benchmarks.chart")
parser.add_argument("--smoke", action="store_true", help="check the results, and time nothing")
arguments = parser.parse_args()
if arguments.rounds is not None and arguments.rounds < 2:
    parser.error("--rounds: quartiles need at least 2")

# Before any peer is imported: JAX takes its thread count from the CPUs that it may use.
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-arguments.threads :])
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = str(arguments.threads)
os.environ["RAYON_NUM_THREADS"] = str(arguments.threads)  # the tokenizers'
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these can halve NumPy's speed
    os.environ.pop(variable, None)

WITH_CORPORA = {
    *("train-lstm", "train-transformer", "tag", "one-text", "many-texts", "long-texts", "ner"),
    *("fine-tune", "default-tagger", "fidelity", "modernbert", "deberta", "static", "tokens"),
}
PEERS = ("numpy", "torch", "jax", "onnxruntime", "openvino", "ctranslate2", "transformers")


def main() -> None:
    import sequenceprocessing as sp
    from sequenceprocessing._bridge import precision_kernel

    from . import (
        architectures,
        crf,
        decoder,
        encoders,
        fine_tuning,
        footprint,
        from_scratch,
        graphs,
        kernels,
        limits,
        static,
        taggers,
        threads,
        timing,
        windows,
    )

    sp.set_num_threads(arguments.threads)
    timing.smoke = arguments.smoke
    timing.chosen_rounds = arguments.rounds
    workloads = {
        "functions": kernels.ten_functions,
        "call": kernels.small_call,
        "matmul": kernels.matmul,
        "unrolled-lstm": graphs.unrolled_lstm,
        "decoder-block": graphs.decoder,
        "layer-norm": graphs.layer_norm,
        "distances": kernels.distances,
        "approx": kernels.approx,
        "train-lstm": lambda scale: taggers.training("train-lstm", "lstm", scale),
        "train-transformer": lambda scale: taggers.training(
            "train-transformer", "transformer", scale
        ),
        "tag": lambda scale: itertools.chain(
            taggers.serving("lstm", scale), taggers.serving("transformer", scale)
        ),
        **{
            row: functools.partial(encoders.embedding, row)
            for row in ("one-text", "many-texts", "long-texts")
        },
        "ner": encoders.tagging,
        "fine-tune": lambda scale: fine_tuning.speed((2 if arguments.smoke else 24) * scale),
        "start": encoders.first_vector,
        "crf": crf.row,
        "generate": decoder.generation,
        "default-tagger": from_scratch.against_crfsuite,
        "conv": kernels.convolution,
        "window": windows.against_full_attention,
        "modernbert": architectures.modernbert,
        "deberta": architectures.deberta,
        "static": static.against_model2vec,
        **({"threads": threads.scaling} if arguments.threads > 1 else {}),
    }
    lists = {
        "footprint": footprint.footprint,
        "fidelity": encoders.fidelity,
        "tokens": architectures.fidelity,
        "table": static.table_memory,
    }
    rows = arguments.rows or [*workloads, *([] if arguments.smoke else lists)]
    if unknown := set(rows) - {*workloads, *lists}:
        parser.error(f"there is no row {unknown.pop()} at {arguments.threads} thread(s)")
    cpus = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    cpu = next(
        (line.split(":")[1].strip() for line in cpus if line.startswith("model name")),
        os.uname().machine,
    )
    print(
        f"{cpu}, {sp.instruction_set()} (int8: {precision_kernel('int8')}; bfloat16: "
        f"{precision_kernel('bfloat16')}), {arguments.threads} thread(s), "
        f"peak {limits.peak_flops() / 1e9:.0f} GFLOP/s a core in float32"
    )
    print(", ".join(f"{name} {version(name)}" for name in PEERS))
    print(
        "\n| Row | Workload | Peer | Ours, ms | Peer, ms | Ratio (quartiles) | Notes |"
        "\n|---|---|---|--:|--:|--:|---|"
    )
    results = []
    for row in rows:
        if row in WITH_CORPORA and "SEQUENCEPROCESSING_CORPORA" not in os.environ:
            print(f"| {row} | skipped: SEQUENCEPROCESSING_CORPORA is not set |")
            continue
        if row in lists:
            print("", *(f"- {line}" for line in lists[row]()), sep="\n")
            continue
        for r in workloads[row](arguments.scale):
            if arguments.smoke:
                print(
                    f"| {r.row} | {r.workload} | {r.peer} | | | | the results agree |", flush=True
                )
                continue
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
