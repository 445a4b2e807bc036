"""Draws the README's chart: `python -m benchmarks.chart results.json docs/speed.svg`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

SHOWN = {
    ("1", "the ten"): "the ten functions, geometric mean",
    ("3", "matmul 11"): "matmul, 11 rows",
    ("3", "matmul 512"): "matmul, 512 rows",
    ("4", ""): "unrolled LSTM with gradients",
    ("5", ""): "decoder block with gradients",
    ("6", ""): "layer norm with gradients",
    ("7", ""): "squared distances",
    ("9", ""): "training a BiLSTM tagger",
    ("10", ""): "training a transformer tagger",
    ("11", "tag with the lstm"): "serving the BiLSTM",
    ("11", "tag with the transformer"): "serving the transformer",
}

results = json.loads(Path(sys.argv[1]).read_text())
rows = [
    next(r for r in results if r["row"] == row and r["workload"].startswith(start))
    for row, start in SHOWN
]
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
bars = axes.barh(list(SHOWN.values()), [r["ratio"] for r in rows], color="#3572a5", height=0.65)
axes.bar_label(bars, [f"{r['ratio']:.1f}× {r['peer']}" for r in rows], padding=4)
axes.axvline(1, color="#222222", linewidth=0.8, linestyle="--")
axes.set(
    xlabel="the peer's time over ours, on one core", xlim=(0, 1.25 * max(r["ratio"] for r in rows))
)
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})
