"""Groups of parameters with settings of their own."""

import pickle

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp

START = {"a": [1.0, -2], "b": [0.5, 3], "c": [2.0, 1]}
CASES = [
    ("SGD", {"lr": 0.01}, [{"momentum": 0.9, "nesterov": True}, {"lr": 0.02, "weight_decay": 1}]),
    ("Adam", {"lr": 0.1}, [{"amsgrad": True, "betas": (0.5, 0.6)}, {"maximize": True}]),
    ("AdamW", {"lr": 0.1}, [{"lr": 1e-3}, {"weight_decay": 0, "eps": 0.1}]),
]


def build(kind, settings, own):
    g = sp.Graph("float64")
    a, b, c = (g.parameter(name, value) for name, value in START.items())
    groups = [{"params": ["a"], **own[0]}, {"params": [c], **own[1]}]
    optimizer = getattr(sp, kind)(g, **settings, groups=groups, max_grad_norm=5, lr_decay=0.9)
    return g.compile(((a * b + c) ** 2).sum()), optimizer


@pytest.mark.parametrize(("kind", "settings", "own"), CASES)
def test_groups_equal_pytorchs(kind, settings, own):
    torch = pytest.importorskip("torch")
    program, optimizer = build(kind, settings, own)
    a, b, c = (torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in START.values())
    groups = [{"params": [a], **own[0]}, {"params": [c], **own[1]}, {"params": [b]}]
    theirs = getattr(torch.optim, kind)(groups, **settings)
    for step in range(6):
        if step == 3:
            optimizer.groups[0]["lr"] = theirs.param_groups[0]["lr"] = 0.005
        if step % 2:
            optimizer.step(program)
        else:
            optimizer.apply_gradients(program.value_and_grad()[1])
        theirs.zero_grad()
        ((a * b + c) ** 2).sum().backward()
        torch.nn.utils.clip_grad_norm_([a, b, c], 5)
        theirs.step()
        for group in theirs.param_groups:
            group["lr"] *= 0.9
    assert_close(program.graph.state_dict(), {"a": a.detach(), "b": b.detach(), "c": c.detach()})


@pytest.mark.parametrize(("kind", "settings", "own"), CASES)
def test_checkpoints_and_pickles_keep_groups(kind, settings, own, tmp_path):
    program, optimizer = build(kind, settings, own)
    optimizer.step(program)
    sp.save_checkpoint(tmp_path / "saved", program.graph, optimizer)
    loaded = build(kind, settings, [{}, {}])
    sp.load_checkpoint(tmp_path / "saved", loaded[0].graph, loaded[1])
    runs = [(program, optimizer), loaded, pickle.loads(pickle.dumps((program, optimizer)))]
    for each, stepper in runs * 3:
        stepper.step(each)
    states = [each.graph.state_dict() for each, _ in runs]
    assert_close(states[1:], states[:1] * 2, 0)


def test_a_layer_is_a_group():
    g = sp.Graph()
    layer = sp.layers.Linear(g, "head", 1, 1)
    g.parameter("other", [0])
    before = g.state_dict()
    optimizer = sp.SGD(g, lr=1, groups=[{"params": layer.parameters, "lr": 0}])
    optimizer.apply_gradients({name: np.ones_like(x) for name, x in before.items()})
    assert_close(g.state_dict(), {**before, "other": [-1]}, 0)


@pytest.mark.parametrize(
    ("groups", "complaint"),
    [
        ({"params": ["a"]}, "expected a list of dicts"),
        (["a"], r"groups\[0\]: expected a dict"),
        ([{"lr": 1}], "expected 'params'"),
        ([{"params": ["z"]}], "no parameter 'z'"),
        ([{"params": "a"}, {"params": ["a"]}], "'a' is in an earlier group"),
        ([{"params": ["a"], "lr": -1}], r"groups\[0\]: lr: expected"),
        ([{"params": ["a"], "betas": (0.9, 0.9)}], "got 'betas'"),
        ([{"params": ["a"], "max_grad_norm": 1}], "got 'max_grad_norm'"),
        ([{"params": ["a"], "nesterov": True}], "needs a momentum"),
    ],
)
def test_bad_groups_are_refused(groups, complaint):
    g = sp.Graph()
    g.parameter("a", [1])
    with pytest.raises((ValueError, TypeError), match=complaint):
        sp.SGD(g, groups=groups)
