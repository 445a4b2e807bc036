"""Prints peak memory as multiples of a 108 MiB graph's weights, whose q, k and v are three layers.

They are: with two inference programs; what saving adds; what loading adds; and, each in a process
of its own, when the graph is only served, in float32 and in int8.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import sequenceprocessing as sp
from sequenceprocessing._runtime.program import serve

WIDTH, LAYERS = 768, 12
WEIGHTS = LAYERS * 4 * WIDTH * WIDTH * 4
INPUTS = {"x": np.ones((8, WIDTH), np.float32)}


def status(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def added(action) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    action()
    return (status("VmHWM") - before) / WEIGHTS


def encoder(g: sp.Graph) -> sp.Node:
    x = g.input("x", ("tokens", WIDTH))
    for i in range(LAYERS):
        q, k, v, out = (sp.layers.Linear(g, f"{i}.{part}", WIDTH, WIDTH) for part in "qkvo")
        x = x + out(sp.Attention(12)(q(x), k(x), v(x)))
    return x


def served(precision: str) -> None:
    program = g.compile(encoder(g), precision=precision)
    serve(program)
    program.run(INPUTS)


def two_programs() -> None:
    y = encoder(g)
    programs.extend([g.compile(y), g.compile(y.mean(0))])
    for program in programs:
        program.run(INPUTS)


g, programs = sp.Graph(), []
if sys.argv[1:]:
    print(added(lambda: served(sys.argv[1])))
else:
    with tempfile.TemporaryDirectory() as folder:
        print(added(two_programs))
        print(added(lambda: sp.save_checkpoint(f"{folder}/saved", g)))
        print(added(lambda: sp.load_checkpoint(f"{folder}/saved", g)), flush=True)
    for precision in ("float32", "int8"):
        subprocess.run([sys.executable, __file__, precision], check=True)
