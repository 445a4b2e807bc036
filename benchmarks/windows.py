"""Attention with a sliding window, against our own attention to every key."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

import sequenceprocessing as sp

from .kernels import normal
from .timing import Result, check, compare

HEADS, DEPTH, WINDOW = 12, 64, 64  # ModernBERT-base's


def against_full_attention(scale: int) -> Iterator[Result]:
    tokens = 4096 * scale
    inputs = {name: normal(tokens, HEADS * DEPTH) for name in "qkv"}
    g = sp.Graph()
    nodes = [g.input(name, ("tokens", HEADS * DEPTH)) for name in inputs]
    windowed, full = (g.compile(sp.Attention(HEADS, window=w)(*nodes)) for w in (WINDOW, None))

    last_head = [torch.from_numpy(x[None, :, -DEPTH:]) for x in inputs.values()]
    seen = np.tri(tokens, k=WINDOW, dtype=bool) & ~np.tri(tokens, k=-WINDOW - 1, dtype=bool)
    expected = torch.nn.functional.scaled_dot_product_attention(*last_head, torch.from_numpy(seen))
    check(windowed.run(inputs)[:, -DEPTH:], expected[0], 1e-5)
    result = compare(
        "window",
        f"attention over {tokens:,} tokens with a window of {WINDOW}",
        lambda: windowed.run(inputs),
        {"our full attention": lambda: full.run(inputs)},
    )
    yield result._replace(note=f"{seen.size / seen.sum():.0f} times fewer scores")
