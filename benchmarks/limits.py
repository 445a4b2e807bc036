"""What this machine can do at best: memcpy for streaming work, fused multiply-adds for matrices."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import sequenceprocessing as sp

from .timing import Result, best_seconds


@functools.cache
def peak_flops() -> float:
    """Of one core, in float32."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("peak.c"), f"{folder}/peak"
        subprocess.run(
            ["cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program], check=True
        )
        return float(subprocess.check_output([program]))


def of_peak(result: Result, flops: float, dtype: str = "float32", note: str = "") -> Result:
    peak = peak_flops() * sp.get_num_threads() * 4 / np.dtype(dtype).itemsize
    return result._replace(note=f"{note}{flops / result.ours_seconds / peak:.0%} of peak FMA")


def of_memcpy(result: Result, size: int, copies: float = 1) -> Result:
    """For work that moves as much as `copies` copies of `size` bytes."""
    source, target = np.ones(size, np.uint8), np.ones(size, np.uint8)
    limit = copies * best_seconds(lambda: np.copyto(target, source))
    return result._replace(note=f"{limit / result.ours_seconds:.0%} of one core's memcpy")
