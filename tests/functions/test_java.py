"""Agreement with the outputs recorded from Java, and with its authors' Python port."""

import numpy as np
import pytest
from support import ROOT, assert_close, cases, java_graph, python, tensor

import sequenceprocessing as sp

FUNCTIONS = cases("java_functions")
TEN = [
    "AdditionByConstant",
    "Inverse",
    "Mask",
    "Mean",
    "MultiplyByConstant",
    "RemoveBias",
    "SquareRoot",
    "Switch",
    "Transpose",
    "Variance",
]


@pytest.mark.parametrize("case", FUNCTIONS, ids=lambda case: case["name"])
def test_function(case):
    f = getattr(sp, case["function"])(*case["args"])
    x, y, g = (tensor(case[key]) for key in ("input", "java_output", "backward"))
    assert_close(f.calculate(x), y)
    assert_close(f.derivative(y, g), tensor(case["java_derivative"]))
    modes = {"java": tensor(case["java_derivative"]).reshape(x.shape)}
    if case.get("exact_gradient"):
        modes["exact"] = tensor(case["exact_gradient"])
        assert_close(f.gradient(x, g), modes["exact"])
        assert_close(f.gradient(x, g, value=y), modes["exact"])
    for mode, expected in modes.items():
        graph = sp.Graph("float64")
        program = graph.compile(f(graph.parameter("x", x)), derivatives=mode)
        assert_close(program.value_and_grad(backward=g), (y, {"x": expected}))


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("mode", ["exact", "java"])
@pytest.mark.parametrize("case", cases("java_graphs"), ids=lambda case: case["name"])
def test_graph(case, mode, optimize):
    g, output, inputs = java_graph(case)
    program = g.compile(output, optimize=optimize, derivatives=mode, poison=True)
    expected = {name: tensor(value) for name, value in case[f"{mode}_gradients"].items()}
    found = program.value_and_grad(inputs, tensor(case["backward"]))
    assert_close(found, (tensor(case["java_output"]), expected), 1e-10)
    assert_close(program.run(inputs), tensor(case["java_output"]), 1e-10)


def test_crosscheck_names_the_three_that_are_not_gradients():
    lines = python(ROOT / "tests" / "crosscheck.py").stdout.splitlines()
    assert {line.split()[0] for line in lines if line.endswith(" no")} == {
        "Mask",
        "Mean",
        "Variance",
    }


# The port is imported in a process of its own, since it may shadow us on a case-insensitive disk.
PORT = """
import importlib, json, sys
from Math.Tensor import Tensor
results = []
for name, args, x, g in json.load(sys.stdin):
    f = getattr(importlib.import_module("SequenceProcessing.Functions." + name), name)(*args)
    def make(rows): return Tensor([cell for row in rows for cell in row], (len(rows), len(rows[0])))
    def read(t):
        rows, columns = t.getShape()
        return [[t.getValue((i, j)) for j in range(columns)] for i in range(rows)]
    if name == "Switch": f.setTurn(True)
    y = f.calculate(make(x))
    results.append([read(y), read(f.derivative(y, make(g)))])
json.dump(results, sys.stdout)
"""


def test_the_authors_port(rng):
    import json

    if python("-c", "import SequenceProcessing.Functions.Mask", check=False).returncode:
        pytest.skip("needs nlptoolkit-sequenceprocessing")
    requests, expected = [], []
    for name in TEN:
        args = [0.37] if "Constant" in name or name == "SquareRoot" else []
        f, x = getattr(sp, name)(*args), rng.uniform(0.5, 2, (4, 9))
        g = rng.standard_normal(f(x).shape)
        requests.append([name, args, x.tolist(), g.tolist()])
        expected.append([f(x), f.derivative(f(x), g)])
    results = json.loads(python("-c", PORT, stdin=json.dumps(requests)).stdout)
    assert_close(expected, [[np.array(part) for part in result] for result in results])
