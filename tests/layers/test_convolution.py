"""Conv1d, against PyTorch's on each sequence alone."""

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp


@pytest.mark.parametrize("padding", ["same", "causal"])
@pytest.mark.parametrize(
    ("size", "dilation", "groups", "bias"),
    [(1, 1, 1, True), (3, 1, 1, True), (4, 1, 2, False), (2, 3, 4, True), (9, 2, 1, False)],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_it_equals_pytorch(padding, size, dilation, groups, bias, rng):
    torch = pytest.importorskip("torch")
    causal = padding == "causal"
    theirs = torch.nn.Conv1d(
        4, 8, size, 1, 0 if causal else "same", dilation, groups, bias
    ).double()
    g = sp.Graph("float64")
    ours = sp.layers.Conv1d(g, "conv", 4, 8, size, 1, padding, dilation, groups, bias)
    ours.load_state_dict(theirs.state_dict())
    x = g.input("x", ("tokens", 4))
    y = ours(x, g.input("lengths", (None,), dtype="int64"))
    assert y.shape == ("tokens", 8)

    inputs = {"x": rng.standard_normal((15, 4)), "lengths": [11, 0, 1, 3]}
    leaf = torch.tensor(inputs["x"], requires_grad=True)
    before = (size - 1) * dilation * causal
    parts = [torch.nn.functional.pad(part.T, (before, 0)) for part in leaf.split([11, 1, 3])]
    expected = torch.cat([theirs(part).T for part in parts])
    backward = rng.standard_normal((15, 8))
    expected.backward(torch.tensor(backward))
    gradients = {f"conv.{name}": own.grad for name, own in theirs.named_parameters()}
    found = g.compile(y, wrt=[x, *g.parameters.values()]).value_and_grad(inputs, backward)
    assert_close(found, (expected.detach(), {"x": leaf.grad, **gradients}))
    assert_close(g.compile(ours(x)).run({"x": inputs["x"][:11]}), expected.detach()[:11])


def test_a_nan_stays_in_its_sequence():
    g = sp.Graph()
    y = sp.layers.Conv1d(g, "conv", 1, 1, 3)(g.constant([[np.nan], [1.0]]), [1, 1])
    assert np.isnan(g.compile(y).run()).tolist() == [[True], [False]]


@pytest.mark.parametrize("options", [{"stride": 2}, {"padding": 0}, {"groups": 3}, {"dilation": 0}])
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}: expected"):
        sp.layers.Conv1d(sp.Graph(), "conv", 4, 4, 3, **options)
