"""What is not a ratio: size, start-up, compile time and peak memory."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sequenceprocessing as sp

from .graphs import our_layer_norm

ROOT = Path(__file__).resolve().parent.parent
PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
OURS = "import sequenceprocessing as sp, numpy as np\n"
TOKENS = "x = np.ones(({}, 64), 'float32')\n"
ATTENTION = {
    "ours": OURS + TOKENS + "sp.Attention(4, causal=True).gradient(x, x, x, x)",
    "PyTorch": "import torch, numpy as np\n"
    + TOKENS
    + "t = torch.tensor(x).view(1, 4, -1, 16).requires_grad_()\n"
    "torch.nn.functional.scaled_dot_product_attention(t, t, t, is_causal=True).sum().backward()",
}


def python(code: str) -> str:
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def peak(code: str) -> str:
    return f"{int(python(code + PEAK)) / 1024:.0f} MiB"


def import_seconds(module: str, folder: str) -> float:
    """Of the copy in `folder`, if there is one: pip compiles bytecode, a checkout may not."""
    code = f"import numpy, sys, time\nsys.path.insert(0, {folder!r})\n"
    code += f"t = time.perf_counter()\nimport {module}\n"
    code += "print(time.perf_counter() - t)"
    return statistics.median(float(python(code)) for _ in range(7))


def compile_seconds(nodes: int) -> float:
    g = sp.Graph()
    x = g.input("x", (None, 8))
    for i in range(nodes // 15):
        x = x + sp.Tanh()(x @ g.parameter(f"w{i}", np.eye(8)))
        x = our_layer_norm(x, g.parameter(f"g{i}", np.ones(8)), g.parameter(f"s{i}", np.zeros(8)))
    start = time.perf_counter()
    g.compile(x).value_and_grad({"x": np.ones((1, 8))})
    return time.perf_counter() - start


def footprint() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT],
            check=True,
        )
        wheel = next(Path(folder).glob("*.whl"))
        yield f"wheel: {wheel.stat().st_size / 1e6:.2f} MB"
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "-t", folder, wheel],
            check=True,
        )
        for module in ("sequenceprocessing", "torch"):
            yield f"import {module}, after NumPy: {import_seconds(module, folder) * 1e3:.0f} ms"
    for nodes in (10_000, 100_000):
        yield f"compile and first run of {nodes:,} nodes: {compile_seconds(nodes):.2f} s"
    if sys.platform != "linux":
        return
    multiples = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks" / "weights.py"]
    ).split()
    cases = ("with two programs", "saving adds", "loading adds", "served", "served in int8")
    for case, multiple in zip(cases, multiples):
        yield f"peak memory over a graph's weights, {case}: {float(multiple):.2f}"
    for tokens in (4096, 40960):
        peaks = (f"{name} {peak(code.format(tokens))}" for name, code in ATTENTION.items())
        yield f"peak memory, attention over {tokens:,} tokens with gradients: {', '.join(peaks)}"
    if "SEQUENCEPROCESSING_CORPORA" in os.environ:
        path = Path(os.environ["SEQUENCEPROCESSING_CORPORA"]) / "slot-atis-en-train.txt"
        for size in (32, 320):
            code = (
                OURS
                + f"corpus = sp.read_corpus({str(path)!r})\n"
                + f"sp.Tagger().fit(corpus, epochs=1, batch_size={size}, progress=False)"
            )
            yield f"peak memory, training the default tagger, batch {size}: {peak(code)}"
