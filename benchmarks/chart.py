"""Draws the README's chart: `python -m benchmarks.chart results.json ... docs/speed.svg`."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

# A row and a part of its workload's name, with the label of its bar.
SHOWN = {
    ("one-text", "int8"): "MiniLM in int8, one text a call",
    ("many-texts", "int8"): "MiniLM in int8, 256 short texts",
    ("long-texts", "int8"): "MiniLM in int8, texts of 256 tokens",
    ("ner", "int8"): "bert-base-NER in int8",
    ("one-text", "float32"): "MiniLM in float32, one text a call",
    ("many-texts", "float32"): "MiniLM in float32, 256 short texts",
    ("long-texts", "float32"): "MiniLM in float32, texts of 256 tokens",
    ("modernbert", "2,048 tokens, int8"): "ModernBERT-base in int8, 2,048 tokens",
    ("fine-tune", "float32"): "fine-tuning MiniLM in float32",
    ("fine-tune", "bfloat16"): "fine-tuning MiniLM in bfloat16",
    ("start", "first vector"): "from starting Python to a vector",
    ("default-tagger", "train "): "the default tagger, training",
    ("default-tagger", "tag "): "the default tagger, tagging",
}

results = [r for path in sys.argv[1:-1] for r in json.loads(Path(path).read_text())]
rows = {
    label: r
    for (row, part), label in SHOWN.items()
    for r in results
    if r["row"] == row and part in r["workload"]
}
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
figure, axes = plt.subplots(figsize=(9, 4.2), layout="constrained")
bars = axes.barh(list(rows), [r["ratio"] for r in rows.values()], color="#3572a5", height=0.65)
axes.bar_label(bars, [f"{r['ratio']:.1f}× {r['peer']}" for r in rows.values()], padding=4)
axes.axvline(1, color="#222222", linewidth=0.8, linestyle="--")
axes.set(
    xlabel="the peer's time over ours, on one core",
    xlim=(0, 1.4 * max(r["ratio"] for r in rows.values())),
)
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[-1], metadata={"Date": None, "Creator": None})
