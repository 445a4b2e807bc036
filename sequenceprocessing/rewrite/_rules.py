"""The built-in rules. Shapes need few guards here: the engine keeps only what it can prove."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._functions.base import (
    AppendBias,
    identity_of,
    is_pointwise,
    pointwise_classes,
    with_settings,
)
from .._functions.elementwise.activations import Dropout, Logarithm, Negation, Power
from .._functions.elementwise.arithmetic import Add, Multiply
from .._functions.neural.attention import Attention
from .._functions.neural.losses import CrossEntropy
from .._functions.neural.matmul import Matmul
from .._functions.neural.normalisation import LayerNorm, RMSNorm
from .._functions.neural.softmax import LogSoftmax, MaskedSoftmax, Softmax
from .._functions.starlang import (
    AdditionByConstant,
    Inverse,
    Mask,
    Mean,
    MultiplyByConstant,
    RemoveBias,
    SquareRoot,
    Transpose,
    Variance,
)
from .._functions.structure.join import Join, Reduce, ReduceJoin, dimensions_of
from .._functions.structure.rearrange import Concat, Reshape, copied
from .._ir.node import Node, dims_of, spec_of
from ._draft import is_weight
from ._patterns import Either, Group, Op, Pattern, Rule, Wild, scalar_of, uses_of

x, y, q, k, v, gain, shift = map(Wild, ["x", "y", "q", "k", "v", "gain", "shift"])
c = Wild("c", where=lambda node: scalar_of(node) is not None)


def _number(node: Node) -> float:
    assert node.value is not None
    return float(node.value.item())


def _reciprocal(x: Node, c: Node) -> Node | None:
    """Only where 1/c is a normal number, so that the product is the quotient to rounding."""
    tiny = float(np.finfo(x.dtype).tiny)
    return MultiplyByConstant(1 / _number(c))(x) if tiny <= abs(_number(c)) <= 1 / tiny else None


def _on_rows(softmax: Node) -> bool:
    return getattr(softmax.function, "axis", -1) == -1


def _same(x: Node) -> Node:
    return x


def _by_row(node: Node) -> bool:
    """Whether a RemoveBias drops the last cell of each row, and keeps the axes."""
    return bool(node.function.per_row) or node.inputs[0].shape[:-1] == (1,)


SIMPLIFY = [
    Rule("add a scalar", x + c, lambda x, c: AdditionByConstant(_number(c))(x)),
    Rule("subtract a scalar", x - c, lambda x, c: AdditionByConstant(-_number(c))(x)),
    Rule("subtract from a scalar", c - x, lambda x, c: AdditionByConstant(_number(c))(-x)),
    Rule("multiply by a scalar", x * c, lambda x, c: MultiplyByConstant(_number(c))(x)),
    Rule("divide by a scalar", x / c, _reciprocal),
    Rule("divide one", 1 / x, lambda x: Inverse()(x)),
    Rule("add zero", Op(AdditionByConstant, x, constant=0), _same),
    Rule("multiply by one", Op(MultiplyByConstant, x, constant=1), _same),
    Rule("negate twice", -Op(Negation, x, shared=True), _same),
    Rule("add a negation", x + -y, lambda x, y: x - y),
    Rule("transpose twice", Op(Transpose, Op(Transpose, x, shared=True)), _same),
    Rule(
        "reshape to the same",
        Op(Reshape, x, where=lambda node: spec_of(node) == spec_of(node.inputs[0])),
        _same,
    ),
    Rule(
        "remove an appended bias",
        Op(RemoveBias, Op(AppendBias, x, shared=True), where=_by_row),
        _same,
    ),
]

INFERENCE = [Rule("dropout outside training", Op(Dropout, x), _same)]


def _refit(product: Node, a: Node | None = None, b: Node | None = None, **changes: Any) -> Node:
    """The same Matmul, with other operands or settings."""
    left, right, *bias = product.inputs
    result: Node = with_settings(product.function, **changes)(
        left if a is None else a, right if b is None else b, *bias
    )
    return result


def _matmul(a: Pattern, b: Pattern, **settings: Any) -> Op:
    return Op(Matmul, a, b, ..., name="product", **settings)


_any = Wild()

MATMUL = [
    Rule(
        "transpose into matmul",
        _matmul(Op(Transpose, x, shared=True), _any, drop_last=False),
        lambda product, x: _refit(product, a=x, transpose_a=not product.function.transpose_a),
    ),
    Rule(
        "transpose into matmul",
        _matmul(_any, Op(Transpose, x, shared=True), bias_row=False),
        lambda product, x: _refit(product, b=x, transpose_b=not product.function.transpose_b),
    ),
    Rule(
        "bias column into matmul",
        _matmul(
            Op(AppendBias, x, shared=True), _any, transpose_a=False, drop_last=False, bias_row=False
        ),
        lambda product, x: _refit(product, a=x, bias_row=True),
    ),
    Rule(
        "RemoveBias into matmul",
        _matmul(Op(RemoveBias, x, shared=True, where=_by_row), _any, drop_last=False),
        lambda product, x: _refit(product, a=x, drop_last=True),
    ),
    Rule(
        "bias into matmul",
        _matmul(x, y, bias=False, activation=None) + Wild("bias", where=is_weight),
        lambda product, x, y, bias: with_settings(product.function, bias=True)(x, y, bias),
    ),
]

ACTIVATION = [
    Rule(
        "activation into matmul",
        Op(
            pointwise_classes(),
            _matmul(_any, _any, activation=None),
            name="result",
            where=lambda node: is_pointwise(node.function),
        ),
        lambda result, product: _refit(product, activation=result.function),
    )
]


def _is_row_mean(node: Node) -> bool:
    """Whether a Reshape is the end of `.mean(-1, keepdims=True)`."""
    reduction = node.inputs[0]
    (operand,), result = dimensions_of(reduction.function)
    return bool(operand) and operand[:-1] == result and dims_of(node) == (*dims_of(reduction), 1)


def _row_mean(of: Pattern) -> Op:
    reduction = Op(Reduce, of, aggregator="avg")
    return Op(
        Reshape,
        reduction,
        where=lambda node: type(node.inputs[0].function) is Reduce and _is_row_mean(node),
    )


def _times(terms: Sequence[Node]) -> Node:
    product: Node = functools.reduce(operator.mul, terms)
    return product


def _rms_norm(x: Node, root: Node, plus: Node | None = None, rest: Sequence[Node] = ()) -> Node:
    epsilon = root.function.epsilon + (0 if plus is None else plus.function.constant)
    return _times([RMSNorm(epsilon)(x), *rest])


_mean_square = Either(Op(Variance, x), _row_mean(Either(x * x, Op(Power, x, n=2))))
_deviation = Op(
    SquareRoot, Either(_mean_square, Op(AdditionByConstant, _mean_square, name="plus")), name="root"
)
_NORMS = (LayerNorm, RMSNorm)

NORMALISATION = [
    Rule(
        "RMS norm",
        Group(Multiply, Op(Inverse, _deviation), x, rest="rest"),
        _rms_norm,
        exact_only=True,
    ),
    Rule("RMS norm", x / _deviation, _rms_norm, exact_only=True),
    Rule(
        "layer norm",
        Op(RMSNorm, x - Either(Op(Mean, x), _row_mean(x)), ..., name="norm"),
        lambda norm, x: LayerNorm(norm.function.epsilon)(x, *norm.inputs[1:]),
        exact_only=True,
    ),
    Rule(
        "gain into norm",
        Op(_NORMS, x, name="norm") * gain,
        lambda norm, x, gain: norm.function(x, gain),
    ),
    Rule(
        "shift into norm",
        Op(_NORMS, x, gain, name="norm") + shift,
        lambda norm, x, gain, shift: norm.function(x, gain, shift),
    ),
]


def _softmax_settings(softmax: Node) -> dict[str, Any]:
    function = softmax.function
    return {"scale": getattr(function, "scale", 1.0), "causal": getattr(function, "causal", False)}


def _mask_into_softmax(softmax: Node, x: Node) -> Node | None:
    """A scale after the Mask must leave -inf as it is."""
    scale = _softmax_settings(softmax)["scale"]
    return MaskedSoftmax(scale, causal=True)(x) if 0 < scale < math.inf else None


def _scale_into_softmax(softmax: Node, scaled: Node, x: Node) -> Node | None:
    settings = _softmax_settings(softmax)
    return (
        MaskedSoftmax(scaled.function.constant, settings["causal"])(x)
        if settings["scale"] == 1
        else None
    )


def _attention(softmax: Node, q: Node, k: Node, v: Node) -> Node:
    return Attention(**_softmax_settings(softmax))(q, k, v)


def _masked_attention(
    softmax: Node, q: Node, k: Node, v: Node, mask: Node, scaled: Node | None = None
) -> Node | None:
    settings = _softmax_settings(softmax)
    if settings["scale"] != 1:
        return None
    return Attention(
        scale=1 if scaled is None else scaled.function.constant,
        causal=settings["causal"],
        masked=True,
    )(q, k, v, mask)


def _alike(parts: Sequence[Node], kind: type[Attention | Matmul]) -> bool:
    """Whether they are results of one function, each with one use."""
    return all(
        type(part.function) is kind
        and len(uses_of(part)) == 1
        and identity_of(part.function)
        and identity_of(part.function) == identity_of(parts[0].function)
        for part in parts
    )


def _columns_of(kind: type[Attention | Matmul]) -> Op:
    """A Concat, along the last axis, of results that are alike."""

    def fits(joined: Node) -> bool:
        return joined.function.axis % joined.ndim == joined.ndim - 1 and _alike(joined.inputs, kind)

    return Op(Concat, _any, _any, ..., name="joined", where=fits)


def _one_product(parts: Sequence[Node]) -> bool:
    """Whether one Matmul can give them side by side, so that joining them copies nothing."""
    return _alike(parts, Matmul) and all(
        part.inputs[0] is parts[0].inputs[0] and has_weights(part) for part in parts
    )


def _join_heads(joined: Node) -> Node | None:
    """Only where keys and values come joined for nothing: a copy can cost more than attending."""
    heads = joined.inputs
    if len({tuple(spec_of(operand) for operand in head.inputs) for head in heads}) > 1:
        return None
    if any(head.inputs[3:] != heads[0].inputs[3:] for head in heads):
        return None
    qs, ks, vs = ([head.inputs[i] for head in heads] for i in range(3))
    if not (_one_product(ks) and _one_product(vs)):
        return None
    function = heads[0].function
    attention: Attention = with_settings(function, heads=function.heads * len(heads))
    return attention(*(Concat(-1)(*parts) for parts in (qs, ks, vs)), *heads[0].inputs[3:])


def side_by_side(products: Sequence[Node]) -> Node:
    """One Matmul that gives the columns of several, which share their function and left input."""
    function = products[0].function

    def joined(position: int, axis: int) -> Node:
        parts: list[Node] = []
        for product in products:
            weight = product.inputs[position]
            flat = type(weight.function) is Concat and weight.function.axis == axis
            parts += weight.inputs if flat else [weight]
        return Concat(axis)(*parts)

    weights = [
        joined(1, 0 if function.transpose_b else -1),
        *([joined(2, -1)] if function.bias else []),
    ]
    result: Node = function(products[0].inputs[0], *weights)
    return result


def has_weights(product: Node) -> bool:
    return product.inputs[1].ndim == 2 and all(map(is_weight, product.inputs[1:]))


def _join_products(joined: Node) -> Node | None:
    return side_by_side(joined.inputs) if _one_product(joined.inputs) else None


def _row_softmax(of: Pattern) -> Op:
    return Op((Softmax, MaskedSoftmax), of, name="softmax", where=_on_rows)


_scores = Op(Matmul(transpose_b=True), q, k)
_scaled_scores = Either(_scores, Op(MultiplyByConstant, _scores, name="scaled"))

ATTENTION = [
    Rule("mask into softmax", _row_softmax(Op(Mask, x)), _mask_into_softmax),
    Rule(
        "scale into softmax",
        _row_softmax(Op(MultiplyByConstant, x, name="scaled")),
        _scale_into_softmax,
    ),
    Rule("attention", _row_softmax(_scores) @ v, _attention),
    Rule(
        "attention with a mask",
        _row_softmax(_scaled_scores + Wild("mask")) @ v,
        _masked_attention,
    ),
    Rule("join heads", _columns_of(Attention), _join_heads),
    Rule("join matmuls", _columns_of(Matmul), _join_products),
]


def _reduce_join(reduction: Node, join: Node) -> Node:
    """The two patterns name the joined axes apart, so they are paired by position."""
    (a, b), joined = dimensions_of(join.function)
    (reduced,), kept = dimensions_of(reduction.function)
    result = [joined[reduced.index(name)] for name in kept]
    pattern = f"{' '.join(a)}, {' '.join(b)} -> {' '.join(result)}"
    return ReduceJoin(
        pattern, join.function.combinator, reduction.function.aggregator, join.function.truncate
    )(*join.inputs)


def _reduce_outer_sum(reduction: Node, total: Node) -> Node | None:
    """A step of a dynamic program, `a[:, :, None] + b` under a max, is a product of matrices.

    It is one only if each operand has every axis that is reduced, and lacks one that is kept.
    """
    (names,), kept = dimensions_of(reduction.function)
    sizes = dict(zip(names, dims_of(total)))
    operands = []
    sides = []
    for operand in total.inputs:
        own = list(zip(names[len(names) - operand.ndim :], dims_of(operand)))
        axes = [axis for axis, (name, size) in enumerate(own) if size == sizes[name]]
        side = [own[axis][0] for axis in axes]
        if not set(names) - set(kept) <= set(side) < set(names):
            return None
        operands.append(Reshape([copied(axis) for axis in axes])(operand))
        sides.append(" ".join(side))
    pattern = f"{', '.join(sides)} -> {' '.join(kept)}"
    return ReduceJoin(pattern, "add", reduction.function.aggregator)(*operands)


REDUCTION = [
    Rule(
        "log softmax",
        Op(Logarithm, Op(Softmax, x, name="softmax")),
        lambda softmax, x: LogSoftmax(softmax.function.axis)(x),
    ),
    Rule(
        "softmax into cross-entropy",
        Op(CrossEntropy, Op(LogSoftmax, x, shared=True, axis=-1), ..., name="loss"),
        lambda loss, x: loss.function(x, *loss.inputs[1:]),
    ),
    Rule(
        "reduce a join",
        Op(Reduce, Op(Join, _any, _any, name="join"), name="reduction"),
        _reduce_join,
    ),
    Rule(
        "reduce a join",
        Op(
            Reduce,
            Op(Add, _any, _any, name="total"),
            name="reduction",
            where=lambda node: node.function.aggregator in ("max", "min", "logsumexp"),
        ),
        _reduce_outer_sum,
    ),
]
