"""The losses, against PyTorch."""

import numpy as np
import pytest
from catalogue import pieces
from support import assert_close

import sequenceprocessing as sp

each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def compare(torch, ours, theirs, x):
    g = sp.Graph("float64")
    found, gradients = g.compile(ours(g.parameter("x", x))).value_and_grad()
    leaf = torch.tensor(x, requires_grad=True)
    expected = theirs(leaf)
    expected.sum().backward()
    assert_close([found, ours(x), gradients["x"]], [*[expected.detach()] * 2, leaf.grad], 1e-10)


@each_reduction
@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("weight", [None, [0.5, 0, 2.0, 1]])
def test_cross_entropy(torch, reduction, smoothing, weight, rng):
    labels = np.array([0, 1, -100, 3, 2, 2])
    options = {"reduction": reduction, "label_smoothing": smoothing}
    weights = weight and torch.tensor(weight, dtype=torch.float64)
    compare(
        torch,
        lambda x: sp.cross_entropy(x, labels, weight=weight, **options),
        lambda x: torch.nn.functional.cross_entropy(x, torch.tensor(labels), weights, **options),
        30 * rng.standard_normal((6, 4)),
    )


@each_reduction
@pytest.mark.parametrize("options", [(), ("weight",), ("pos_weight", "weight")])
def test_binary_cross_entropy(torch, reduction, options, rng):
    targets = rng.choice([0, 1, 0.3], (5, 3))
    weights = {name: rng.random(3) * 3 for name in options}
    compare(
        torch,
        lambda x: sp.binary_cross_entropy_with_logits(x, targets, reduction=reduction, **weights),
        lambda x: torch.nn.functional.binary_cross_entropy_with_logits(
            x,
            torch.tensor(targets),
            reduction=reduction,
            **{name: torch.tensor(array) for name, array in weights.items()},
        ),
        rng.standard_normal((5, 3)) * [1, 30, 1000],
    )


@pytest.mark.parametrize("dtype", ["bool", "int64"])
def test_binary_targets_may_be_whole(dtype):
    g = sp.Graph()
    loss = sp.binary_cross_entropy_with_logits(
        g.parameter("x", [np.inf, -np.inf, 0]), g.input("t", (3,), dtype=dtype), reduction="none"
    )
    found, gradients = g.compile(loss).value_and_grad({"t": [True, False, True]})
    assert_close([found, gradients["x"]], [[0, 0, np.log(2)], [0, 0, -0.5]], 1e-7)


@each_reduction
def test_ctc(torch, reduction, rng):
    """The last target cannot fit."""
    lengths = np.array([60, 9, 1, 33, 2])
    target_lengths = np.array([21, 0, 1, 8, 3])
    targets = rng.integers(1, 4, target_lengths.sum())
    options = {"reduction": reduction, "zero_infinity": True}

    def theirs(x):
        padded = torch.nn.utils.rnn.pad_sequence(x.log_softmax(1).split(lengths.tolist()))
        rest = map(torch.tensor, (targets, lengths, target_lengths))
        return torch.nn.functional.ctc_loss(padded, *rest, **options)

    x = 4 * rng.standard_normal((lengths.sum(), 4))
    compare(
        torch,
        lambda x: sp.ctc_loss(sp.LogSoftmax()(x), targets, lengths, target_lengths, **options),
        theirs,
        x,
    )
    assert sp.ctc_loss(pieces(x, lengths)[-1], targets[-3:], [2], [3]) == np.inf


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda x: sp.cross_entropy(x, [0, 1], weight=[1, 2]), r"class weights .* \(3,?\)"),
        (lambda x: sp.cross_entropy(x, [0, 1], label_smoothing=2), "label_smoothing"),
        (lambda x: sp.cross_entropy(x, [0, 1], reduction="avg"), "reduction"),
        (lambda x: sp.binary_cross_entropy_with_logits(x, [0, 1, 1]), "the targets must have"),
        (lambda x: sp.ctc_loss(x, [0], [2], [1]), "not the blank, 0, got 0"),
        (lambda x: sp.ctc_loss(x, [3], [2], [1]), "targets from 0 to 2"),
        (lambda x: sp.ctc_loss(x, [1], [2], [2]), "the targets: expected lengths that add up"),
        (lambda x: sp.ctc_loss(x, [1], [2], [1], blank=3), "one of the classes"),
    ],
)
def test_bad_arguments(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call(np.zeros((2, 3)))
