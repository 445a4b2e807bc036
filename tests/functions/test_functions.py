"""One harness for every function: values, gradients, graphs and pickling."""

import pickle

import numpy as np
import pytest
from catalogue import CATALOGUE, UNEXPORTED
from support import TOLERANCE, as_list, assert_close, check_gradient, python

import sequenceprocessing as sp

WIDTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65]
each_function = pytest.mark.parametrize(
    "case", CATALOGUE + UNEXPORTED, ids=lambda case: repr(case[0])[:50]
)


def draw(case, rng, width, dtype="float64"):
    arrays = case[2](lambda *shape: rng.standard_normal(shape), width)
    return [x.astype(dtype) if x.dtype.kind == "f" else x for x in arrays]


def widen(arrays):
    return [x.astype(float) if x.dtype.kind == "f" else x for x in arrays]


def gradients(f, inputs, backward):
    return as_list(f.gradient(*inputs, backward if len(backward) > 1 else backward[0]))


def noise_like(outputs, rng):
    return [rng.standard_normal(y.shape).astype(y.dtype) for y in outputs]


def test_every_public_function_is_in_the_catalogue():
    public = {
        kind
        for kind in vars(sp).values()
        if isinstance(kind, type) and issubclass(kind, sp.Function)
    }
    assert public - {sp.Function} == {type(case[0]) for case in CATALOGUE}


@each_function
def test_values(case, rng, dtype):
    f, reference, _ = case
    for width in WIDTHS:
        inputs = draw(case, rng, width, dtype)
        outputs = as_list(f(*inputs))
        assert {y.dtype.name for y in outputs} <= {dtype, "int64"}
        assert_close(outputs, as_list(reference(*widen(inputs))), TOLERANCE[dtype])


@each_function
def test_gradient_by_finite_differences(case, rng):
    f = case[0]
    for width in WIDTHS:
        inputs = widen(draw(case, rng, width, "float32"))
        backward = noise_like(as_list(f(*inputs)), rng)
        exact = gradients(f, inputs, backward)
        check_gradient(f, inputs, backward, exact, rng)
        single = [x.astype("float32") if x.dtype.kind == "f" else x for x in inputs]
        assert_close(gradients(f, single, backward), exact, 2e-4)


@each_function
@pytest.mark.parametrize("optimize", [False, True])
def test_skips_writes_and_accumulates_in_a_graph(case, optimize, rng):
    """Two edges share the inputs, and the memory that the function disclaims is poisoned."""
    f, inputs = case[0], draw(case, rng, 9)
    twin = pickle.loads(pickle.dumps(f))
    outputs = as_list(f(*inputs))
    backward = noise_like(outputs, rng)
    expected = gradients(f, inputs, backward)
    real = [i for i, x in enumerate(inputs) if x.dtype.kind == "f"]
    for wanted in [real, *([i] for i in real)]:
        g = sp.Graph("float64")
        leaves = [
            g.parameter(str(i), x) if i in real else g.input(str(i), x.shape, dtype="int64")
            for i, x in enumerate(inputs)
        ]
        nodes = [sp.Switch()(leaf) if i in real else leaf for i, leaf in enumerate(leaves)]
        results = [
            sp.Switch()(y) if y.dtype.kind == "f" else y
            for edge in (f, twin)
            for y in as_list(edge(*nodes))
        ]
        program = g.compile(results, optimize, wrt=[leaves[i] for i in wanted], poison=True)
        found = program.value_and_grad(
            {str(i): x for i, x in enumerate(inputs) if i not in real}, backward * 2
        )
        assert_close(found, (outputs * 2, {str(i): 2 * expected[i] for i in wanted}))


@each_function
def test_with_parameters_for_weights(case, rng):
    """Here matrices are packed ahead of the run."""
    f, inputs = case[0], draw(case, rng, 33)
    outputs = as_list(f(*inputs))
    backward = noise_like(outputs, rng)
    g = sp.Graph("float64")
    nodes = [
        g.parameter(str(i), x) if x.dtype.kind == "f" else g.constant(x)
        for i, x in enumerate(inputs)
    ]
    expected = {
        str(i): dx for i, dx in enumerate(gradients(f, inputs, backward)) if str(i) in g.parameters
    }
    assert_close(
        g.compile(as_list(f(*nodes))).value_and_grad(backward=backward), (outputs, expected)
    )


@each_function
def test_threads_do_not_change_a_bit(case, rng):
    f = case[0]
    quadratic = isinstance(f, (sp.Recurrent, sp.Attention, sp.Matmul))
    inputs = draw(
        case, rng, 400 if quadratic else 100_000 // draw(case, rng, 1)[0].size * 5, "float32"
    )
    results = []
    for threads in (1, 2, 5):
        sp.set_num_threads(threads)
        outputs = as_list(f(*inputs))
        results.append(
            outputs + gradients(f, inputs, noise_like(outputs, np.random.default_rng(1)))
        )
    assert_close(results[1:], results[:1] * 2, 0)


@each_function
def test_empty_axes_give_results_or_errors(case, rng):
    f, inputs = case[0], draw(case, rng, 3)
    for size in {size for x in inputs for size in x.shape}:
        emptied = [x[tuple(slice(0 if n == size else n) for n in x.shape)] for x in inputs]
        try:
            outputs = as_list(f(*emptied))
        except ValueError as error:
            assert type(f).__name__ in str(error) or isinstance(f, sp.Recurrent)
            continue
        found = gradients(f, emptied, noise_like(outputs, rng))
        assert [dx.shape for dx in found] == [x.shape for x in emptied]


def test_an_unknown_instruction_set_is_refused():
    result = python("-c", "import sequenceprocessing", check=False, SEQUENCEPROCESSING_ISA="mmx")
    assert "SEQUENCEPROCESSING_ISA: expected baseline" in result.stderr
