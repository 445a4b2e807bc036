"""Embedding tables at a reduced precision."""

import pickle

import numpy as np
import pytest

import sequenceprocessing as sp
from sequenceprocessing._runtime.program import serve, weights_of
from sequenceprocessing._runtime.weights import Deferred

ROWS, WIDTH = 15_000, 70  # just large enough
IDS = {"ids": [[0, 7, ROWS - 1], [7, 3744, 3743]]}
each_precision = pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])


@pytest.fixture
def table(rng):
    return np.float32(rng.normal(size=(ROWS, WIDTH)) * rng.lognormal(size=(ROWS, 1)))


def lookup(table, precision, then=lambda rows, table: rows):
    g = sp.Graph()
    node = g.parameter("table", table)
    rows = sp.take(node, g.input("ids", (None, None), dtype="int64"))
    return g.compile(then(rows, node), precision=precision)


def rounded(rows, precision):
    if precision != "int8":
        return np.float16(rows)
    blocks = np.split(rows.astype(float), [32, 64], axis=-1)
    scales = [np.abs(block).max(-1, keepdims=True) / 127 for block in blocks]
    return np.concatenate([np.rint(b / s) * s for b, s in zip(blocks, scales)], axis=-1)


@each_precision
def test_rows_are_rounded_alike_when_served_pickled_or_saved(precision, table, tmp_path):
    program = lookup(table, precision)
    found = program.run(IDS)
    np.testing.assert_allclose(found, rounded(table[IDS["ids"]], precision), rtol=1e-6)
    np.testing.assert_array_equal(program.graph.state_dict()["table"], table)
    assert program.memory().packed_weights < table.nbytes * (0.31 if precision == "int8" else 0.52)
    program.save(tmp_path / "saved")
    serve(program)
    np.testing.assert_array_equal(program.graph.state_dict()["table"][IDS["ids"]], found)
    loaded = sp.Program.load(tmp_path / "saved", precision)
    for other in (program, pickle.loads(pickle.dumps(program)), loaded):
        np.testing.assert_array_equal(other.run(IDS), found)


@each_precision
def test_a_served_table_is_rounded_as_it_is_read(precision, table):
    seen = []

    def rows(start, stop):
        if start:
            seen.append(weights_of(program.graph).native.read_rows(0, 0, 1)[0])
        return table[start:stop]

    program = lookup(Deferred(table.shape, table.dtype, table.copy, rows), precision)
    serve(program)
    np.testing.assert_allclose(seen[0], rounded(table[0], precision), rtol=1e-6)
    np.testing.assert_array_equal(program.run(IDS), lookup(table, precision).run(IDS))


@each_precision
def test_a_served_table_follows_a_change_and_trains(precision, table):
    program = lookup(table, precision)
    serve(program)
    g = program.graph
    g.load_state_dict({"table": 2 * table})
    np.testing.assert_array_equal(program.run(IDS), lookup(2 * table, precision).run(IDS))
    serve(program)
    before = program.run(IDS)[0, 0]
    sp.SGD(g, 1).step(g.compile(sp.take(weights_of(g).nodes["table"], [0]).sum()), {})
    np.testing.assert_array_equal(g.state_dict()["table"][0], before - 1)


@pytest.mark.parametrize(
    ("shape", "then"),
    [
        ((ROWS, WIDTH - 1), lambda rows, table: [rows]),
        ((ROWS * 5, 14), lambda rows, table: [rows]),
        ((ROWS, WIDTH), lambda rows, table: [rows, rows @ table.T]),
        ((ROWS, WIDTH), lambda rows, table: [rows, table.sum()]),
    ],
    ids=["small", "narrow", "tied", "summed"],
)
def test_other_tables_stay_exact(shape, then, rng):
    table = np.float32(rng.normal(size=shape))
    program = lookup(table, "int8", then)
    serve(program)
    np.testing.assert_array_equal(program.run(IDS)[0], table[IDS["ids"]])


@each_precision
def test_odd_cells_and_bad_indices(precision, table):
    table[0, 0], table[1, 40], table[2], table[3, 0] = np.nan, -np.inf, 0, 1e30
    program = lookup(table, precision)
    rows = program.run({"ids": [[0, 1, 2, 3]]})[0]
    assert np.isnan(rows[0, 0]) and not np.isfinite(rows[1, 40]) and not rows[2].any()
    assert rows[3, 0] == pytest.approx(1e30, rel=1e-3) and np.isfinite(rows[:, 64:]).all()
    for index in (-1, ROWS):
        with pytest.raises(ValueError, match=f"index {index} is out of range"):
            program.run({"ids": [[index]]})
