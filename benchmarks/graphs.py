"""Graphs written from the simple functions, forward and backward.

Each model is written once, over a small vocabulary of operations that each library supplies.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

import sequenceprocessing as sp

from .limits import of_memcpy, of_peak
from .timing import Result, check, compare

rng = np.random.default_rng(0)


def our_layer_norm(x: Any, gain: Any, shift: Any) -> Any:
    centred = x + sp.Negation()(sp.Mean()(x))
    return centred * sp.Inverse()(sp.SquareRoot(1e-5)(sp.Variance()(centred))) * gain + shift


OURS = SimpleNamespace(
    sigmoid=sp.Sigmoid(),
    tanh=sp.Tanh(),
    relu=sp.ReLU(),
    softmax=sp.Softmax(),
    mask=sp.Mask(),
    norm=our_layer_norm,
    switch=sp.Switch(),
    biased=sp.AppendBias(),
    unbiased=sp.RemoveBias(),
    concat=lambda parts, axis: sp.Concat(axis)(*parts),
)
PYTORCH = SimpleNamespace(
    sigmoid=torch.sigmoid,
    tanh=torch.tanh,
    relu=torch.relu,
    softmax=lambda x: x.softmax(-1),
    switch=lambda x: x,
    concat=torch.cat,
    mask=lambda x: x.masked_fill(torch.ones_like(x, dtype=torch.bool).triu(1), -np.inf),
    norm=lambda x, gain, shift: torch.nn.functional.layer_norm(x, x.shape[-1:], gain[0], shift[0]),
    biased=lambda x: torch.nn.functional.pad(x, (0, 1), value=1),
    unbiased=lambda x: x[:, :-1],
)


def jax_operations() -> Any:
    import jax
    import jax.numpy as jnp

    def norm(x: Any, gain: Any, shift: Any) -> Any:
        centred = x - x.mean(-1, keepdims=True)
        return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * gain + shift

    return SimpleNamespace(
        sigmoid=jax.nn.sigmoid,
        tanh=jnp.tanh,
        relu=jax.nn.relu,
        softmax=jax.nn.softmax,
        norm=norm,
        switch=lambda x: x,
        concat=jnp.concatenate,
        mask=lambda x: jnp.where(jnp.tri(len(x), dtype=bool), x, -jnp.inf),
        biased=lambda x: jnp.pad(x, ((0, 0), (0, 1)), constant_values=1),
        unbiased=lambda x: x[:, :-1],
    )


def lstm(f: Any, w: dict[str, Any], inputs: dict[str, Any]) -> Any:
    h = c = None
    outputs = []
    for step in range(len(inputs)):
        x = f.biased(inputs[f"x{step}"])
        previous = None if h is None else f.unbiased(h)

        def gate(name: str, x: Any = x, previous: Any = previous) -> Any:
            return (
                x @ w[f"w{name}"]
                if previous is None
                else x @ w[f"w{name}"] + previous @ w[f"u{name}"]
            )

        fresh = f.sigmoid(gate("i")) * f.tanh(gate("g"))
        c = fresh if c is None else f.sigmoid(gate("f")) * c + fresh
        h = f.biased(f.tanh(c) * f.sigmoid(gate("o")))
        outputs.append(f.switch(h @ w["out"]))
    return f.softmax(f.concat(outputs, 0))


def decoder_block(f: Any, w: dict[str, Any], inputs: dict[str, Any]) -> Any:
    x = f.biased(inputs["x"])
    heads = [
        f.softmax(f.mask((x @ w[f"q{i}"]) @ (x @ w[f"k{i}"]).T * 0.25)) @ (x @ w[f"v{i}"])
        for i in range(4)
    ]
    h = f.norm(x + f.concat(heads, 1) @ w["out"], w["gain1"], w["shift1"])
    return f.norm(f.biased(f.relu(h @ w["expand"])) @ w["contract"] + h, w["gain2"], w["shift2"])


def ours_of(
    model: Callable[..., Any], weights: dict[str, Any], inputs: dict[str, Any]
) -> tuple[Any, Any, str]:
    """The call, its backward, and what compiling and running it take."""
    g = sp.Graph("float64")
    output = model(
        OURS,
        {k: g.parameter(k, v) for k, v in weights.items()},
        {k: g.input(k, v.shape) for k, v in inputs.items()},
    )
    backward, start = rng.standard_normal(output.shape), time.perf_counter()
    program = g.compile(output)
    program.value_and_grad(inputs, backward)
    seconds, arena = time.perf_counter() - start, program.memory(gradient=True).arena
    cost = f"compiles in {seconds:.3f} s; arena {arena / 1024:,.0f} KiB; "
    return lambda: program.value_and_grad(inputs, backward), backward, cost


def against_peers(
    row: str,
    model: Callable[..., Any],
    shapes: dict[str, Any],
    inputs: dict[str, Any],
    flops: int,
    jit: bool,
) -> Iterator[Result]:
    import jax

    weights = {name: rng.standard_normal(shape) / 8 for name, shape in shapes.items()}
    ours, backward, cost = ours_of(model, weights, inputs)
    leaves = {name: torch.from_numpy(array).requires_grad_() for name, array in weights.items()}
    tensors, seed = (
        {name: torch.from_numpy(array) for name, array in inputs.items()},
        torch.from_numpy(backward),
    )

    def eager() -> Any:
        y = model(PYTORCH, leaves, tensors)
        return y, dict(zip(leaves, torch.autograd.grad(y, list(leaves.values()), seed)))

    def traced(w: Any, x: Any, g: Any) -> Any:
        y, pullback = jax.vjp(lambda w: model(jax_operations(), w, x), w)
        return y, pullback(g)[0]

    with jax.enable_x64():
        jitted, arguments = jax.jit(traced), jax.device_put((weights, inputs, backward))
        peers = {"JAX jit": lambda: jax.block_until_ready(jitted(*arguments))} if jit else {}
        for name, peer in {**peers, "PyTorch eager": eager}.items():
            check(ours(), peer(), 1e-10)
            yield of_peak(compare(row, model.__name__, ours, {name: peer}), flops, "float64", cost)


def unrolled_lstm(scale: int) -> Iterator[Result]:
    shapes = {
        **{f"w{gate}": (65, 64) for gate in "ifgo"},
        **{f"u{gate}": (64, 64) for gate in "ifgo"},
        "out": (65, 16),
    }
    inputs = {f"x{step}": rng.standard_normal((1, 64)) for step in range(20 * scale)}
    flops = len(inputs) * (4 * 65 * 256 + 6 * 64 * 256 + 6 * 65 * 16)
    # JAX would take many minutes to compile ten times the steps.
    yield from against_peers("unrolled-lstm", lstm, shapes, inputs, flops, jit=scale == 1)


def decoder(scale: int) -> Iterator[Result]:
    shapes = {f"{part}{i}": (64, 16) for part in "qkv" for i in range(4)}
    shapes |= {"out": (64, 64), "expand": (64, 256), "contract": (257, 64)}
    shapes |= {f"{part}{i}": (1, 64) for part in ("gain", "shift") for i in (1, 2)}
    tokens = 32 * scale
    flops = tokens * (4 * 64 * 192 + 6 * 64 * (64 + 512) + 6 * tokens * 64)
    yield from against_peers(
        "decoder-block",
        decoder_block,
        shapes,
        {"x": rng.standard_normal((tokens, 63))},
        flops,
        jit=True,
    )


def layer_norm(scale: int) -> Iterator[Result]:
    x, backward = rng.standard_normal((2, 512 * scale, 256), np.float32)
    gain, shift = rng.standard_normal((2, 256), np.float32)
    g = sp.Graph()
    nodes = [g.input("x", (None, 256)), g.parameter("gain", gain), g.parameter("shift", shift)]
    program = g.compile(our_layer_norm(*nodes), wrt=nodes)
    leaves, seed = (
        [torch.from_numpy(array).requires_grad_() for array in (x, gain, shift)],
        torch.from_numpy(backward),
    )

    def ours() -> Any:
        return program.value_and_grad({"x": x}, backward)

    def theirs() -> Any:
        y = torch.nn.functional.layer_norm(leaves[0], (256,), *leaves[1:])
        return y, dict(zip(("x", "gain", "shift"), torch.autograd.grad(y, leaves, seed)))

    check(ours(), theirs(), 1e-5)
    result = of_memcpy(
        compare("layer-norm", "layer norm from the ten", ours, {"PyTorch fused": theirs}),
        x.nbytes,
        2.5,
    )
    yield result._replace(
        note=f"arena {program.memory({'x': x}, gradient=True).arena / 1024:,.0f} KiB; {result.note}"
    )
