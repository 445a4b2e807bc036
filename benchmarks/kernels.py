"""Single functions, and convolution. `scale` multiplies the rows of data."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import sequenceprocessing as sp

from .limits import of_memcpy, of_peak
from .timing import Result, check, compare

rng = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return rng.standard_normal(shape, np.float32)


def ten_functions(scale: int) -> Iterator[Result]:
    x = np.abs(normal(512 * scale, 256)) + 0.5
    t, hidden = torch.from_numpy(x), ~np.tri(*x.shape, dtype=bool)
    t_hidden, minus_inf, width = torch.from_numpy(hidden), np.float32(-np.inf), x.shape[1]

    def root() -> Any:
        y = x + 1e-5
        return np.sqrt(y, out=y)

    workloads = [
        (sp.AdditionByConstant(1.5), lambda: x + 1.5, lambda: t + 1.5),
        (sp.MultiplyByConstant(1.5), lambda: x * 1.5, lambda: t * 1.5),
        (sp.Inverse(), lambda: 1 / x, t.reciprocal),
        (sp.SquareRoot(1e-5), root, lambda: (t + 1e-5).sqrt_()),
        (sp.Transpose(), lambda: np.ascontiguousarray(x.T), lambda: t.T.contiguous()),
        (sp.Switch(), x.copy, t.clone),
        (
            sp.RemoveBias(),
            lambda: x.reshape(1, -1)[:, :-1].copy(),
            lambda: t.view(1, -1)[:, :-1].clone(),
        ),
        (
            sp.Mask(),
            lambda: np.where(hidden, minus_inf, x),
            lambda: t.masked_fill(t_hidden, -np.inf),
        ),
        (
            sp.Mean(),
            lambda: x.mean(1, keepdims=True).repeat(width, 1),
            lambda: t.mean(1, True).expand_as(t).contiguous(),
        ),
        (
            sp.Variance(),
            lambda: (np.einsum("ij,ij->i", x, x) / width)[:, None].repeat(width, 1),
            lambda: (t * t).mean(1, True).expand_as(t).contiguous(),
        ),
    ]
    results = []
    for f, numpy, pytorch in workloads:
        check([f.calculate(x)] * 2, [numpy(), pytorch()], 1e-5)
        with torch.inference_mode():
            result = compare(
                "functions",
                type(f).__name__,
                lambda f=f: f.calculate(x),
                {"NumPy": numpy, "PyTorch": pytorch},
            )
        results.append(of_memcpy(result, x.nbytes))
    yield from results
    means = (
        statistics.geometric_mean(column) for column in zip(*(result[3:8] for result in results))
    )
    yield Result("functions", "the ten, geometric mean", "the faster", *means)


def small_call(scale: int) -> Iterator[Result]:
    x, f = normal(4 * scale, 4), sp.AdditionByConstant(1)
    t = torch.from_numpy(x)
    check(f.calculate(x), t + 1, 0)
    with torch.inference_mode():
        yield compare(
            "call", f"calculate on {len(x)}×4", lambda: f.calculate(x), {"PyTorch": lambda: t + 1}
        )


def matmul(scale: int) -> Iterator[Result]:
    for m, k, n in ((11 * scale, 128, 512), (512 * scale, 512, 512)):
        x, w, g = normal(m, k), normal(k, n), sp.Graph()
        program = g.compile(g.input("x", (None, k)) @ g.parameter("w", w))
        check(program.run({"x": x}), x @ w, 1e-5)
        result = compare(
            "matmul",
            f"matmul {m}×{k} by {k}×{n}",
            lambda p=program, x=x: p.run({"x": x}),
            {"NumPy": lambda x=x, w=w: x @ w},
        )
        yield of_peak(result, 2 * m * k * n)


def distances(scale: int) -> Iterator[Result]:
    import jax

    a, b = normal(512 * scale, 128), normal(512, 128)
    jitted, on_device = (
        jax.jit(lambda a, b: ((a[:, None] - b) ** 2).sum(-1)),
        jax.device_put((a, b)),
    )

    def ours() -> Any:
        return sp.reduce_join(a, b, "i k, j k -> i j", "squared_difference", "sum")

    check(ours(), jitted(*on_device), 1e-5)
    result = compare(
        "distances",
        "squared distances",
        ours,
        {"JAX jit": lambda: jitted(*on_device).block_until_ready()},
    )
    yield of_peak(result, 2 * a.size * len(b))


def approx(scale: int) -> Iterator[Result]:
    import jax
    import jax.numpy as jnp

    x = rng.uniform(-6, 6, 65536 * scale).astype(np.float32)
    knots = np.linspace(-5, 5, 101)
    f = sp.Approx(np.tanh, 5, 0, 100)
    heights = jnp.asarray(np.tanh(knots[:-1]), "float32")
    rises = jnp.asarray(np.diff(np.tanh(knots)), "float32")

    @jax.jit
    def table(x: Any) -> Any:
        place = (jnp.clip(x, -5, 5) + 5) * 10
        piece = jnp.minimum(place.astype(jnp.int32), 99)
        return heights[piece] + rises[piece] * (place - piece)

    on_device = jax.device_put(x)
    check([f.calculate(x), np.asarray(table(x))], [np.interp(x, knots, np.tanh(knots))] * 2, 1e-6)
    peer = {"JAX jit": lambda: table(on_device).block_until_ready()}
    yield compare("approx", "Approx, 100 pieces", lambda: f.calculate(x), peer)


def convolution(scale: int) -> Iterator[Result]:
    functional = torch.nn.functional
    for images, kernels in (((32, 1, 28, 28), (16, 1, 3, 3)), ((16, 32, 32, 32), (64, 32, 3, 3))):
        x, w, conv = normal(images[0] * scale, *images[1:]), normal(*kernels), sp.Conv2D(padding=1)
        backward, g = normal(*conv(x, w).shape), sp.Graph()
        nodes = [g.input("x", x.shape), g.parameter("w", w)]
        program = g.compile(conv(*nodes), wrt=nodes)
        leaves = [torch.from_numpy(a).requires_grad_() for a in (x, w)]

        def theirs(leaves: Any = leaves, backward: Any = backward) -> Any:
            y = functional.conv2d(*leaves, padding=1)
            return y, dict(zip("xw", torch.autograd.grad(y, leaves, torch.from_numpy(backward))))

        def ours(program: Any = program, x: Any = x, backward: Any = backward) -> Any:
            return program.value_and_grad({"x": x}, backward)

        check(ours(), theirs(), 1e-4)
        result = compare(
            "conv",
            f"Conv2D {x.shape} by {kernels}, forward and backward",
            ours,
            {"PyTorch": theirs},
        )
        yield of_peak(result, 6 * backward.size * w[0].size)
    x = normal(16 * scale, 32, 32, 32)
    for mode, pool in (("max", functional.max_pool2d), ("average", functional.avg_pool2d)):
        f, t = sp.Subsampling2D(2, mode), torch.from_numpy(x)
        check(f(x), pool(t, 2), 1e-6)
        with torch.inference_mode():
            yield compare(
                "conv",
                f"Subsampling2D {x.shape}, {mode}",
                lambda f=f: f(x),
                {"PyTorch": lambda pool=pool, t=t: pool(t, 2)},
            )
