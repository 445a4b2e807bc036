"""Draws the README's chart: `python -m benchmarks.chart results.json docs/speed.svg`."""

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
    ("fine-tune", "Fine-tuning"): "fine-tuning MiniLM",
    ("start", "first vector"): "from starting Python to a vector",
    ("generate", "prompt"): "SmolLM2-135M in int8, the prompt",
    ("generate", "more"): "SmolLM2-135M in int8, each new token",
    ("default-tagger", "train "): "the default tagger, training",
    ("default-tagger", "tag "): "the default tagger, tagging",
}

results = json.loads(Path(sys.argv[1]).read_text())
rows = [
    next(r for r in results if r["row"] == row and part in r["workload"]) for row, part in SHOWN
]
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
figure, axes = plt.subplots(figsize=(9, 4.2), layout="constrained")
bars = axes.barh(list(SHOWN.values()), [r["ratio"] for r in rows], color="#3572a5", height=0.65)
axes.bar_label(bars, [f"{r['ratio']:.1f}× {r['peer']}" for r in rows], padding=4)
axes.axvline(1, color="#222222", linewidth=0.8, linestyle="--")
axes.set(
    xlabel="the peer's time over ours, on one core", xlim=(0, 1.4 * max(r["ratio"] for r in rows))
)
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})
