"""What the tests share: recorded vectors, comparisons and gradient checks."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sequenceprocessing as sp

ROOT = Path(__file__).resolve().parent.parent
TOLERANCE = {"float32": 2e-5, "float64": 1e-12}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, forks, modes or a shell")


def cases(name):
    return json.loads(
        (ROOT / "tests" / "fixtures" / "vectors" / f"{name}.json").read_text("utf-8")
    )["cases"]


def tensor(record):
    return np.array([float(cell) for cell in record["data"]]).reshape(record["shape"])


def distance(found, expected):
    """The largest |found - expected|/max(1, |expected|). Cells that are not finite must match."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    return np.max(
        np.abs(found[finite] - expected[finite]) / np.maximum(1, np.abs(expected[finite])),
        initial=0,
    )


def assert_close(found, expected, tolerance=1e-12):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    elif not (isinstance(expected, (list, tuple)) and isinstance(found, (list, tuple))):
        assert distance(found, expected) <= tolerance
        return
    assert len(found) == len(expected)
    for pair in zip(found, expected):
        assert_close(*pair, tolerance)


def as_list(results):
    return list(results) if isinstance(results, (list, tuple)) else [results]


def check_gradient(value, inputs, backward, gradients, rng):
    """Central differences along a random direction in each real input."""
    for i, (x, gradient) in enumerate(zip(inputs, gradients)):
        if x.dtype.kind != "f":
            continue
        step = 1e-6 * rng.standard_normal(x.shape)
        above, below = (as_list(value(*inputs[:i], x + s, *inputs[i + 1 :])) for s in (step, -step))
        change = sum(
            (g[np.isfinite(a)] * (a[np.isfinite(a)] - b[np.isfinite(a)])).sum() / 2
            for a, b, g in zip(above, below, backward)
        )
        scale = np.abs(gradient * step).sum() + 1e-6
        assert abs((gradient * step).sum() - change) <= 1e-6 * scale, f"input {i}"


def java_graph(case, dtype="float64"):
    """A recorded graph, built with Java's edges: the graph, its output and its inputs."""
    g, nodes, inputs = sp.Graph(dtype), [], {}
    edges = {
        "matmul": g.add_multiplication_edge,
        "add": g.add_addition_edge,
        "hadamard": g.add_edge_with_hadamard,
    }
    for record in case["nodes"]:
        operands, biased = (
            [nodes[i] for i in record.get("inputs", [])],
            record.get("is_biased", False),
        )
        if record["op"] == "input":
            inputs[record["name"]] = tensor(record["value"])
            node = g.input(record["name"], record["value"]["shape"], is_biased=biased)
        elif record["op"] == "parameter":
            node = g.parameter(record["name"], tensor(record["value"]))
        elif record["op"] == "function":
            node = getattr(sp, record["function"])(*record["args"]).add_edge(operands, biased)
        elif record["op"] == "concat":
            node = g.concat_edges(operands, record["dimension"])
        else:
            node = edges[record["op"]](*operands, biased)
        nodes.append(node)
    return g, nodes[-1], inputs


def python(*arguments, stdin=None, check=True, **environment):
    """Runs this interpreter in a process of its own."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **environment},
        timeout=600,
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def corpus(name):
    folder = os.environ.get("SEQUENCEPROCESSING_CORPORA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs {name} in SEQUENCEPROCESSING_CORPORA")
    return Path(folder) / name


def lacks(reason):
    """A test skips for want of a checkpoint, a client or the browser, but never in CI."""
    is_required = os.environ.get("SEQUENCEPROCESSING_REQUIRE_CHECKPOINTS") == "1"
    (pytest.fail if is_required else pytest.skip)(reason)


def needed(module):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        lacks(f"{module} cannot be imported: {error}")


def checkpoint(name, patterns=("*.json", "*.txt", "model.safetensors")):
    """The folder of a model from the hub."""
    try:
        from huggingface_hub import snapshot_download

        return snapshot_download(name, allow_patterns=list(patterns))
    except Exception as error:
        lacks(f"{name} cannot be had: {error!r}")
