"""Optimizers, dropout, initialisers and checkpoints."""

import pickle

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {}),
    ("AdamW", {"weight_decay": 0.5}),
]


def model(dropout=0.0, dtype="float64"):
    g = sp.Graph(dtype, seed=3)
    x = sp.take(
        g.parameter("table", g.rng.standard_normal((9, 5))), g.input("ids", (None,), dtype="int64")
    )
    logits = sp.Dropout(dropout)(sp.Tanh()(x)) @ g.parameter(
        "w", sp.init.he_normal((5, 3), g.rng)
    ) + g.parameter("b", np.zeros(3))
    return g, g.compile(
        sp.cross_entropy(logits, g.input("labels", (None,), dtype="int64")), training=True
    )


def batches(count):
    rng = np.random.default_rng(1)
    return [
        {"ids": rng.integers(9, size=4), "labels": [*rng.integers(3, size=3), -100]}
        for _ in range(count)
    ]


@pytest.mark.parametrize("clip", [None, 0.3])
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_steps_match_pytorch(name, settings, clip, torch):
    g, program = model()
    ours = getattr(sp, name)(g, lr=0.1, max_grad_norm=clip, lr_decay=0.9, **settings)
    p = {key: torch.tensor(value, requires_grad=True) for key, value in g.state_dict().items()}
    theirs = getattr(torch.optim, name)(p.values(), lr=0.1, **settings)
    for batch in batches(8):
        theirs.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            p["table"][batch["ids"]].tanh() @ p["w"] + p["b"], torch.tensor(batch["labels"])
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(p.values(), clip or np.inf)
        theirs.step()
        theirs.param_groups[0]["lr"] *= 0.9
        assert_close(ours.step(program, batch), loss.item(), 1e-10)
    assert_close(g.state_dict(), {key: value.detach().numpy() for key, value in p.items()}, 1e-10)


@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_a_step_is_apply_gradients(name, settings, dtype):
    (a, first), (b, second) = model(0.3, dtype), model(0.3, dtype)
    stepping, applying = (getattr(sp, name)(g, lr=0.1, **settings) for g in (a, b))
    for batch in batches(5):
        stepping.step(first, batch)
        applying.apply_gradients(second.value_and_grad(batch)[1])
    assert_close(a.state_dict(), b.state_dict(), 0)


def test_adams_first_step_is_the_learning_rate():
    g = sp.Graph("float64")
    g.parameter("w", [1, 1])
    optimizer = sp.Adam(g, eps=0)
    optimizer.lr = 0.25
    optimizer.apply_gradients({"w": [7, -0.01]})
    assert_close(g.state_dict()["w"], np.array([0.75, 1.25]))


def test_decay_exemption_and_freezing():
    g = sp.Graph("float64")
    nodes = [
        g.parameter("plain", [1]),
        g.parameter("exempt", [1], weight_decay=False),
        g.parameter("frozen", [1], trainable=False),
    ]
    program, optimizer = g.compile(sum(nodes) * 0), sp.AdamW(g, lr=0.5, weight_decay=0.5)
    optimizer.step(program)
    assert_close(g.state_dict(), {"plain": [0.75], "exempt": [1], "frozen": [1]})
    g.unfreeze("frozen"), g.freeze(nodes[0])
    optimizer.step(program), optimizer.apply_gradients(program.value_and_grad()[1])
    assert_close(g.state_dict(), {"plain": [0.75], "exempt": [1], "frozen": [0.75**2]})


@pytest.mark.parametrize("sparse", [False, True])
def test_sparse_steps_leave_unused_rows_alone(sparse):
    g, program = model()
    optimizer = sp.Adam(g, sparse=sparse)
    optimizer.step(program, {"ids": [1], "labels": [0]})
    before = g.state_dict()["table"]
    optimizer.step(program, {"ids": [2, 2], "labels": [0, 1]})
    assert list(np.flatnonzero((g.state_dict()["table"] != before).any(1))) == (
        [2] if sparse else [1, 2]
    )


def test_all_labels_ignored():
    value, grads = model()[1].value_and_grad({"ids": [1], "labels": [-100]})
    assert value.shape == () and value == 0 and not any(array.any() for array in grads.values())


def test_dropout(dtype):
    def masks(seed, training=True):
        g = sp.Graph(dtype, seed)
        program = g.compile(sp.Dropout(0.25)(g.parameter("x", np.ones(40_000))), training=training)
        return [program.value_and_grad() for _ in range(2)]

    (first, grads), (second, _) = masks(0)
    assert_close(
        [grads["x"], masks(0)[0][0], masks(0, False)[0][0]], [first, first, np.ones(40_000)], 0
    )
    assert_close(np.unique(first), np.array([0, 4 / 3]), 1e-7)
    assert abs((first == 0).mean() - 0.25) < 0.01
    for other in (second, masks(1)[0][0], np.roll(first, 1), np.roll(first, 64)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.02


@pytest.mark.parametrize(("name", "variance"), [("xavier", 2 / 500), ("he", 2 / 400)])
@pytest.mark.parametrize("form", ["uniform", "normal"])
def test_initialisers(name, form, variance):
    initialiser = getattr(sp.init, f"{name}_{form}")
    assert initialiser((400, 100), 0).var() == pytest.approx(variance, rel=0.03)
    assert initialiser((25, 100, 2, 2), 1).var() == pytest.approx(variance, rel=0.06)


@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_training_resumes_bit_for_bit(name, settings, tmp_path):
    g, program = model(0.3, "float32")
    optimizer, path = (
        getattr(sp, name)(g, lr=0.1, lr_decay=0.9, **settings),
        tmp_path / "checkpoint",
    )
    g.freeze("b")
    for batch in batches(3):
        optimizer.step(program, batch)
    sp.save_checkpoint(path, g, optimizer)
    fresh = model(0.3, "float32")
    loaded = (*fresh, getattr(sp, name)(fresh[0]))
    sp.load_checkpoint(path, loaded[0], loaded[2])
    trios = [(g, program, optimizer), loaded, pickle.loads(pickle.dumps((g, program, optimizer)))]
    for _, own_program, own_optimizer in trios:
        for batch in batches(3):
            own_optimizer.step(own_program, batch)
    assert_close([trio[0].state_dict() for trio in trios[1:]], [g.state_dict()] * 2, 0)


def test_a_checkpoint_loads_whole_or_not_at_all(tmp_path):
    g, program = model()
    optimizer, path = sp.Adam(g), tmp_path / "checkpoint"
    sp.save_checkpoint(path, g, optimizer)
    optimizer.step(program, batches(1)[0])
    before = g.state_dict()
    with pytest.raises(ValueError, match=r"checkpoint: .*expected that of 'sgd'"):
        sp.load_checkpoint(path, g, sp.SGD(g))
    g.parameter("extra", 1)
    with pytest.raises(ValueError, match="missing parameters"):
        sp.load_checkpoint(path, g, optimizer)
    assert_close(g.state_dict(), {**before, "extra": 1}, 0)
    assert optimizer.state_dict()["state"]["w"]["step"] == 1


@pytest.mark.parametrize(
    "settings",
    [{"lr": -1}, {"lr": np.nan}, {"betas": (0.9, 1)}, {"max_grad_norm": 0}, {"eps": "1"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        sp.Adam(sp.Graph(), **settings)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_cannot_be_clipped_changes_nothing(bad):
    g = sp.Graph()
    program = g.compile(g.parameter("w", np.ones(2)) * g.input("x", (2,)))
    optimizer = sp.Adam(g, max_grad_norm=1, lr_decay=0.5)
    with pytest.raises(ValueError, match="max_grad_norm: the norm of the gradients is"):
        optimizer.step(program, {"x": [1, bad]})
    with pytest.raises(ValueError, match="max_grad_norm"):
        optimizer.apply_gradients({"w": [1, bad]})
    assert g.state_dict()["w"].tolist() == [1, 1]
    assert optimizer.state_dict()["state"]["w"]["step"] == 0 and optimizer.lr == 1e-3


def test_momentum_that_starts_late_is_not_damped_at_first():
    g = sp.Graph("float64")
    program, optimizer = g.compile(g.parameter("w", 0.0)), sp.SGD(g, lr=1, dampening=0.5)
    optimizer.step(program)
    optimizer.momentum = 0.9
    for expected in (-2, -3.4):  # as PyTorch
        optimizer.step(program)
        assert g.state_dict()["w"] == pytest.approx(expected)
