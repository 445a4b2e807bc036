"""The weight store: how often weights are held, and when first values are drawn."""

import os
import sys
import threading
import time

import numpy as np
import pytest
from support import ROOT, assert_close, python

import sequenceprocessing as sp
from sequenceprocessing._runtime.program import serve, weights_of
from sequenceprocessing._runtime.weights import Deferred


def attention(g, width):
    x = g.input("x", ("tokens", width))
    q, k, v = (sp.layers.Linear(g, name, width, width)(x) for name in "qkv")
    return sp.Attention(2)(q, k, v)


@pytest.mark.parametrize("width", [6, 64, 70])
def test_weights_side_by_side_are_packed_with_no_joined_copy(width, dtype, rng):
    g = sp.Graph(dtype)
    y, inputs = attention(g, width), {"x": rng.normal(size=(5, width))}
    program = g.compile(y)
    assert program.operations.count("Matmul") == 1
    padded = 3 * width + 32
    assert program.memory().packed_weights <= (width + 2) * padded * np.dtype(dtype).itemsize
    for name in ("k.weight", "v.bias", "q.weight"):
        g.load_state_dict({name: rng.normal(size=g.parameters[name].shape) / 9}, strict=False)
        assert_close(program.run(inputs), g.compile(y, optimize=False).run(inputs), 1e-5)


def test_a_served_graph_still_saves_and_trains(rng):
    graphs = [sp.Graph() for _ in range(2)]
    programs = [g.compile(attention(g, 70).sum()) for g in graphs]
    inputs = {"x": rng.normal(size=(5, 70))}
    serve(programs[0])
    deferred = weights_of(graphs[0]).deferred()["k.weight"]
    np.testing.assert_array_equal(deferred.rows(3, 9), graphs[1].state_dict()["k.weight"][3:9])
    for _ in range(2):
        assert_close(graphs[0].state_dict(), graphs[1].state_dict(), 0)
        assert programs[0].run(inputs) == programs[1].run(inputs)
        for g, program in zip(graphs, programs):
            sp.SGD(g, lr=0.1).step(program, inputs)


def test_first_values_are_those_of_drawing_at_once():
    g, rng = sp.Graph(seed=3), np.random.default_rng(3)
    sp.layers.Linear(g, "a", 4, 2)
    own = g.rng.random()
    sp.layers.Embedding(g, "b", 5, 3)
    expected = {"a.weight": rng.uniform(-0.5, 0.5, (2, 4)), "a.bias": rng.uniform(-0.5, 0.5, 2)}
    assert own == rng.random()
    expected["b.weight"] = rng.standard_normal((5, 3), np.float32)
    assert_close(g.state_dict(), expected, 1e-7)


def test_loading_into_a_layer_draws_nothing():
    g = sp.Graph()
    layer = sp.layers.Linear(g, "a", 4, 2)
    layer.load_state_dict({"weight": np.ones((2, 4)), "bias": np.zeros(2)})
    assert g.compile(layer(g.input("x", (1, 4)))).run({"x": [[1, 2, 3, 4]]}).tolist() == [[10, 10]]
    assert g.rng.random() == np.random.default_rng(0).random()


def test_a_deferred_value_of_the_wrong_shape_is_refused():
    g = sp.Graph()
    g.parameter("w", Deferred((3, 2), g.dtype, lambda: np.ones((2, 2))))
    with pytest.raises(ValueError, match="'w': expected 3 rows, got 2"):
        g.state_dict()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("change", ["step", "load", "stream"])
def test_a_fork_waits_for_a_change(change):
    g, done = sp.Graph(), threading.Event()
    nodes = [g.parameter(str(i), np.zeros(100_000)) for i in range(8)]
    program, optimizer = g.compile(g.concat_edges(nodes, 0).sum()), sp.SGD(g, lr=1)

    def keep_changing():
        while not done.is_set():
            value = np.full(100_000, g.rng.integers(99), "float32")
            given = Deferred(value.shape, g.dtype, value.copy) if change == "stream" else value
            if change == "step":
                optimizer.step(program)
            else:
                g.load_state_dict(dict.fromkeys(g.parameters, given))

    thread = threading.Thread(target=keep_changing)
    thread.start()
    try:
        for _ in range(20):
            if not (child := os.fork()):
                os._exit(int(np.ptp(list(g.state_dict().values())) > 0))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_how_often_weights_are_held():
    found = python(ROOT / "benchmarks" / "weights.py").stdout.split()
    held, saving, loading, served, int8 = map(float, found)
    assert 2 <= held <= 2.3 and saving <= 0.25 and loading <= 0.25
    assert 1 <= served <= 1.25 and 0.25 <= int8 <= 0.5


def test_a_change_that_waits_for_a_run_does_not_hold_up_that_run():
    g = sp.Graph()
    running = threading.Event()

    class Drawing(sp.Function):
        def calculate(self, x):
            running.set()
            time.sleep(0.1)
            return x + sp.layers.Linear(sp.Graph(), "other", 1, 1).state_dict()["bias"]

    program = g.compile(Drawing()(g.parameter("w", [1.0]) * g.input("x", (1,))))
    state = {"w": Deferred((1,), g.dtype, lambda: np.zeros(1, g.dtype))}
    run = threading.Thread(target=program.run, args=({"x": [1.0]},), daemon=True)
    load = threading.Thread(target=g.load_state_dict, args=(state,), daemon=True)
    run.start()
    assert running.wait(60)
    load.start()
    load.join(60)
    assert not load.is_alive()
    assert g.state_dict()["w"] == 0


def test_a_projection_of_parameters_runs_only_when_they_change(rng):
    g = sp.Graph()
    table = sp.layers.LayerNorm(g, "norm", 8)(g.parameter("table", rng.normal(size=(5, 8))))
    y = g.input("x", (5, 8)) * sp.layers.Linear(g, "linear", 8, 8)(table)
    program, inputs = g.compile(y), {"x": np.ones((5, 8))}
    for name in ("table", "norm.weight", "linear.weight", "linear.bias"):
        before = program.run(inputs)
        state = g.state_dict()
        g.load_state_dict({**state, name: rng.normal(size=state[name].shape)})
        assert not np.allclose(program.run(inputs), before)
        np.testing.assert_array_equal(program.run(inputs), g.compile(y).run(inputs))
    ran = {row.operation for row in program.profile(inputs) if row.forward}
    assert ran == {"Multiply()"}
