"""What layers take, and what they say when they get something else."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing import layers

# Each expects rows of 7.
OF_SEVEN = [
    lambda g: layers.Linear(g, "own", 7, 3),
    lambda g: layers.LayerNorm(g, "own", 7),
    lambda g: layers.LayerNorm(g, "own", 7, elementwise_affine=False),
    lambda g: layers.RMSNorm(g, "own", 7, elementwise_affine=False),
    lambda g: layers.RNN(g, "own", 7, 3),
    lambda g: layers.GRU(g, "own", 7, 3),
    lambda g: layers.LSTM(g, "own", 7, 3),
    lambda g: layers.Conv1d(g, "own", 7, 3, 3),
]


@pytest.mark.parametrize("make", OF_SEVEN)
def test_the_wrong_width(make):
    g = sp.Graph()
    layer = make(g)
    with pytest.raises(ValueError) as caught:
        layer(g.input("features", ("t", 8)))
    assert str(caught.value) == (
        f"{type(layer).__name__} 'own': expected x to have a last axis of 7; "
        "given x (input 'features') of shape ('t', 8)"
    )


@pytest.mark.parametrize("make", OF_SEVEN)
def test_an_open_width_is_checked_in_the_run(make):
    g = sp.Graph()
    program = g.compile(make(g)(g.input("x", ("t", None))))
    assert program.run({"x": np.ones((2, 7))}).shape[0] == 2
    with pytest.raises(ValueError, match=r"input 'x': expected shape \('t', 7\), got \(2, 8\)"):
        program.run({"x": np.ones((2, 8))})


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda g, x, n: layers.Embedding(g, "own", 5, 2)(x), "must be int64"),
        (lambda g, x, n: layers.Pooling(g, "own")(x, n[None]), r"int64 shape \(1, 'b'\)"),
        (lambda g, x, n: layers.LSTM(g, "own", 8, 3)(x, x), "lengths must be int64"),
        (lambda g, x, n: layers.GRU(g, "own", 8, 3)(x, n, x[None]), r"\(1, sequences, 3\), got"),
        (lambda g, x, n: layers.CRF(g, "own", 3).decode(x, n), "scores to have a last axis of 3"),
        (lambda g, x, n: layers.CRF(g, "own", 8).loss(x, n[None], n), "labels must have shape"),
    ],
)
def test_other_errors_name_the_layer_and_its_input(call, complaint):
    g = sp.Graph()
    with pytest.raises((ValueError, TypeError), match=complaint) as caught:
        call(g, g.input("x", ("t", 8)), g.input("n", ("b",), dtype="int64"))
    message = str(caught.value)
    assert " 'own': " in message
    assert "(input 'x') of shape ('t', 8)" in message
    assert "?" not in message


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("RNN", (3, 4, 1, "tanh", False)),
        ("RNN", (3, 4, 2, "relu", True, True, 0.0, True)),
        ("GRU", (3, 4, 2, False, False, 0.0, True)),
        ("LSTM", (3, 4, 1, True, True, 0.0, True)),
    ],
)
def test_positional_arguments_are_pytorchs(kind, arguments, rng):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch.nn, kind)(*arguments).double()
    g = sp.Graph("float64")
    ours = getattr(layers, kind)(g, "r", *arguments)
    ours.load_state_dict(theirs.state_dict())
    x = rng.standard_normal((5, 3))
    assert_close(g.compile(ours(g.constant(x))).run(), theirs(torch.tensor(x))[0].detach())


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_tensors_of_sixteen_bits_load_exactly(precision, dtype):
    torch = pytest.importorskip("torch")
    state = torch.nn.Linear(3, 2).to(getattr(torch, precision)).state_dict()
    layer = layers.Linear(sp.Graph(dtype), "head", 3, 2)
    layer.load_state_dict(state)
    assert_close(layer.state_dict(), {name: own.double() for name, own in state.items()}, 0)


def test_bfloat16_arrays_load_too():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    g = sp.Graph()
    g.parameter("w", np.zeros(2))
    g.load_state_dict({"w": np.array([1.5, -3], bfloat16)})
    assert g.state_dict()["w"].tolist() == [1.5, -3]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda g, x, y: layers.MultiheadAttention(g, "own", 8, 2)(x, y), "key .* axis of 8"),
        (lambda g, x, y: layers.TransformerEncoderLayer(g, "own", 8, 2, 4)(y), "src .* of 8"),
        (lambda g, x, y: layers.TransformerDecoderLayer(g, "own", 8, 2, 4)(x, y), "memory .* 8"),
        (lambda g, x, y: layers.TransformerEncoderLayer(g, "own", 8, 2, 4)(x, y), "lengths"),
        (lambda g, x, y: layers.SinusoidalPositions(g, "own", 8)(y), "x .* axis of 8"),
        (lambda g, x, y: layers.RotaryPositions(g, "own", 4)(y), "multiple of 4"),
    ],
)
def test_attention_names_one_layer_and_the_input(call, complaint):
    g = sp.Graph()
    with pytest.raises((ValueError, TypeError), match=complaint) as caught:
        call(g, g.input("x", ("t", 8)), g.input("y", ("s", 6)))
    assert str(caught.value).count(" 'own") == 1
    assert "(input 'y') of shape ('s', 6)" in str(caught.value)
