"""The mean of rows that are looked up is one pass over the table, where there is no gradient."""

import numpy as np
import pytest
from support import TOLERANCE, assert_close

import sequenceprocessing as sp


@pytest.mark.parametrize("width", [1, 3, 4, 15, 16, 17, 33])
def test_round_the_vector_width_and_the_block(dtype, width, rng):
    table = rng.standard_normal((50, width))
    g = sp.Graph(dtype)
    ids, lengths = (g.input(name, (None,), dtype="int64") for name in ("ids", "lengths"))
    program = g.compile(sp.Pooling("mean")(sp.take(g.parameter("table", table), ids), lengths))
    parts = [rng.integers(50, size=count) for count in (0, 1, 31, 32, 33, 0, 700)]
    inputs = {"ids": np.concatenate(parts), "lengths": list(map(len, parts))}
    expected = np.array([table[own].sum(0) / max(len(own), 1) for own in parts])
    assert_close(program.run(inputs), expected, TOLERANCE[dtype])
    assert_close(program.value_and_grad(inputs)[0], expected, TOLERANCE[dtype])
    assert program.memory(inputs).arena < inputs["ids"].size * width * 4
    for wrong in (
        {"ids": [50], "lengths": [1]},
        {"ids": [-1], "lengths": [1]},
        {"ids": [0], "lengths": [2]},
    ):
        with pytest.raises(ValueError, match=r"out of range|lengths"):
            program.run(wrong)
