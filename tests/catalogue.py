"""Every function, with a NumPy reference and inputs of a given width."""

import itertools
import math

import numpy as np

import sequenceprocessing as sp
from sequenceprocessing._functions.elementwise import arithmetic, elementary, integers
from sequenceprocessing._functions.neural import losses, normalisation
from sequenceprocessing._functions.neural.attention import DisentangledAttention
from sequenceprocessing._functions.sequence import crf
from sequenceprocessing._functions.sequence.windows import Windows
from sequenceprocessing._functions.structure import along


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(0, x)


def softmax(x):
    e = np.exp(x - np.maximum(x.max(-1, keepdims=True, initial=-np.inf), -1e300))
    return e / np.maximum(e.sum(-1, keepdims=True), 1e-300)


def mask(x):
    return np.where(np.tri(*x.shape[-2:], dtype=bool), x, -np.inf)


def row_mean(x):
    return x.mean(-1, keepdims=True) + 0 * x


def rms_norm(x, gain=1, shift=0):
    return x / np.sqrt(row_mean(x * x) + 0.1) * gain + shift


def layer_norm(x, gain=1, shift=0):
    return rms_norm(x - row_mean(x), gain, shift)


def cross_entropy(logits, labels):
    kept = labels != -100
    return -np.log(softmax(logits)[kept, labels[kept]]).mean()


def smoothed_cross_entropy(reduction):
    def run(logits, labels, weight):
        kept = labels != -100
        target = (0.8 * np.eye(len(weight))[labels * kept] + 0.2 / len(weight)) * weight
        each = -(target * np.log(softmax(logits))).sum(-1) * kept
        divisor = weight[labels[kept]].sum() if reduction == "mean" else 1
        return each if reduction == "none" else each.sum() / divisor

    def inputs(r, n):
        return [r(2, 2, n), np.array([[n - 1, -100], [0, 0]]), np.abs(r(n)) + 0.5]

    return sp.CrossEntropy(label_smoothing=0.2, reduction=reduction), run, inputs


def pieces(x, lengths):
    return np.split(x, np.cumsum(lengths)[:-1])


def attention(q, k, v, extra=0.0, heads=2, causal=False):
    if np.asarray(extra).dtype.kind != "f":
        extra = np.where(extra, -np.inf, 0)
    results = []
    for a, b, c in zip(*(np.split(x, heads, -1) for x in (q, k, v))):
        scores = a @ b.swapaxes(-1, -2) / math.sqrt(a.shape[-1]) + extra
        results.append(softmax(mask(scores) if causal else scores) @ c)
    return np.concatenate(results, -1)


def windowed_attention(q, k, v):
    distances = np.arange(k.shape[-2]) - np.arange(q.shape[-2])[:, None]
    return attention(q, k, v, abs(distances) > 3)


def disentangled_attention(q, k, v, position_queries, position_keys, buckets, heads=2):
    """Of one sequence. Either table may be None."""
    reach = len(buckets) // 2
    rows = buckets[reach + (np.arange(len(q))[:, None] - np.arange(len(k))).clip(-reach, reach)]
    pairs = [(q[:, None], k)]
    if position_queries is not None:
        pairs.append((position_queries[rows], k))
    if position_keys is not None:
        pairs.append((q[:, None], position_keys[rows]))
    depth = q.shape[1] // heads
    scores = sum(a * b for a, b in pairs).reshape(len(q), len(k), heads, depth).sum(-1)
    weights = softmax(scores.transpose(2, 0, 1) / math.sqrt(depth * len(pairs)))
    return np.concatenate([w @ own for w, own in zip(weights, np.split(v, heads, -1))], -1)


def disentangled(position_queries, position_keys):
    def run(q, k, v, *others):
        *tables, buckets, queries, keys = others
        own = (tables[0] if position_queries else None, tables[-1] if position_keys else None)
        parts = zip(pieces(q, queries), pieces(k, keys), pieces(v, keys))
        return np.concatenate([disentangled_attention(*part, *own, buckets) for part in parts])

    def inputs(r, n):
        tables = [r(8, 4) for _ in range(position_queries + position_keys)]
        buckets = np.array([0, 1, 1, 2, 3, 4, 6, 7, 7])
        return [
            r(7, 4),
            r(n + 5, 4),
            r(n + 5, 2),
            *tables,
            buckets,
            LENGTHS,
            np.array([n, 2, 3, 0]),
        ]

    f = DisentangledAttention(2, position_queries=position_queries, position_keys=position_keys)
    return f, run, inputs


def packed_attention(q, k, v, queries, keys):
    parts = zip(pieces(q, queries), pieces(k, keys), pieces(v, keys))
    return np.concatenate([attention(*part, causal=True) for part in parts])


def cell_step(cell, x, h, c, w_ih, w_hh, b_ih, b_hh):
    a, b = x @ w_ih.T + b_ih, h @ w_hh.T + b_hh
    if cell == "lstm":
        i, f, g, o = np.split(a + b, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if cell == "gru":
        (r, z, _), a_n, b_n = np.split(sigmoid(a + b), 3), np.split(a, 3)[2], np.split(b, 3)[2]
        return (1 - z) * np.tanh(a_n + r * b_n) + z * h, c
    return (np.tanh(a + b) if cell == "tanh" else np.maximum(a + b, 0)), c


def recurrent(cell):
    def run(x, *rest):
        weights, lengths, states = rest[:8], rest[8], [state.copy() for state in rest[9:]]
        h, c = states[0], states[-1].copy() if cell != "lstm" else states[1]
        y = np.zeros((len(x), 2, h.shape[-1]))
        for s, tokens in enumerate(pieces(np.arange(len(x)), lengths)):
            for d in (0, 1):
                for t in tokens[:: 1 - 2 * d]:
                    h[d, s], c[d, s] = cell_step(
                        cell, x[t], h[d, s], c[d, s], *weights[4 * d : 4 * d + 4]
                    )
                    y[t, d] = h[d, s]
        return (y.reshape(len(x), -1), *states)

    def inputs(r, n):
        gates = n * {"lstm": 4, "gru": 3}.get(cell, 1)
        weights = [
            r(*shape) / math.sqrt(n + 3)
            for shape in [(gates, 3), (gates, n), (gates,), (gates,)] * 2
        ]
        return [r(7, 3), *weights, LENGTHS, *(r(2, 4, n) for _ in range(1 + (cell == "lstm")))]

    return sp.Recurrent(cell, bidirectional=True, has_state=True), run, inputs


def angles(positions, width):
    return positions[:, None] * 10000.0 ** (-np.arange(0, width, 2) / width)


def sinusoidal(x, positions):
    turn = angles(positions, x.shape[1])
    return x + np.stack([np.sin(turn), np.cos(turn)], -1).reshape(x.shape)


def rotary(x, positions):
    pairs = (x[:, ::2] + 1j * x[:, 1::2]).reshape(len(x), -1, 2) * np.exp(
        1j * angles(positions, 4)
    )[:, None]
    return np.stack([pairs.real, pairs.imag], -1).reshape(x.shape)


def half_rotary(x, positions):
    order = np.arange(x.shape[1]).reshape(-1, 2, 2).swapaxes(1, 2).ravel()
    return rotary(x[:, order], positions)[:, order]


def scanned():
    """The function behind a scan, which takes the first h, x, w and the lengths."""
    g = sp.Graph("float64")
    h, x, w = (g.input(name, (rows, "n")) for name, rows in zip("hxw", ("batch", "tokens", 1)))
    lengths = g.input("lengths", ("batch",), dtype="int64")
    last, _ = sp.scan(lambda h, x: (sp.Tanh()(h * w + x), h * x), h, x, lengths)

    def run(firsts, x, w, lengths):
        lasts, ys = [], []
        for h, rows in zip(firsts, pieces(x, lengths)):
            for row in rows:
                ys.append(h * row)
                h = np.tanh(h * w[0] + row)
            lasts.append(h)
        return np.array(lasts), np.array(ys)

    def inputs(r, n):
        return [r(len(LENGTHS), n), r(7, n), r(1, n), LENGTHS]

    return last.inputs[0].function, run, inputs


def pooling(mode):
    pool = {"first": lambda x, _: x[0], "last": lambda x, _: x[-1]}.get(mode) or getattr(np, mode)

    def run(x, lengths):
        return np.array([pool(part, 0) if len(part) else 0 * x[0] for part in pieces(x, lengths)])

    return sp.Pooling(mode), run, lambda r, n: [r(7, n), LENGTHS]


def convolution(stride, padding):
    def run(images, kernels):
        padded = np.pad(images, [(0, 0), (0, 0), *((p, p) for p in padding)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernels.shape[2:], (2, 3))
        return np.einsum("ncyxhw,ochw->noyx", windows[:, :, :: stride[0], :: stride[1]], kernels)

    return sp.Conv2D(stride, padding), run, lambda r, n: [r(2, 3, 6, n + 2), r(4, 3, 2, 3)]


def subsampling(mode, pool):
    def run(x):
        h, w = x.shape[2] // 2, x.shape[3] // 3
        return pool(x[:, :, : 2 * h, : 3 * w].reshape(2, 2, h, 2, w, 3), axis=(3, 5))

    return sp.Subsampling2D((2, 3), mode), run, lambda r, n: [r(2, 2, 5, n + 2)]


def every_path(scores, transitions, start, end):
    """The score of each path of one sequence, as a tensor with an axis for each token."""
    total = start + scores[0]
    for row in scores[1:]:
        total = total[..., None] + transitions + row
    return total + end


def log_total(scores):
    return np.logaddexp.reduce(np.ravel(scores))


def crf_loss(scores, lengths, transitions, start, end, labels):
    total = 0
    for part, own in zip(pieces(scores, lengths), pieces(labels, lengths)):
        if len(part):
            paths = every_path(part, transitions, start, end)
            agreeing = paths[tuple(slice(None) if label == -100 else label for label in own)]
            total += log_total(paths) - log_total(agreeing)
    return total / len(scores)


def crf_marginals(scores, lengths, *tables):
    found = []
    for part in filter(len, pieces(scores, lengths)):
        paths = every_path(part, *tables)
        shares = np.exp(paths - log_total(paths))
        found += [
            np.moveaxis(shares, t, 0).reshape(len(shares), -1).sum(1) for t in range(len(part))
        ]
    return np.array(found)


def crf_decode(scores, lengths, *tables):
    found = []
    for part in filter(len, pieces(scores, lengths)):
        paths = every_path(part, *tables)
        found += np.unravel_index(paths.argmax(), paths.shape)
    return np.array(found)


def crf_inputs(*labels):
    """Wide cases get more sequences, since their tables grow as the square."""

    def inputs(r, n):
        repeats = 1 + n // 1000
        n = min(n, 65)
        given = [np.tile(np.minimum(labels, n - 1), repeats)] if labels else []
        return [r(6 * repeats, n), np.tile([2, 0, 3, 1], repeats), r(n, n), r(n), r(n), *given]

    return inputs


def ctc(reduction):
    """Sums over every alignment that uses the blank, 1, and the target's own labels."""

    def run(log_probs, targets, lengths, target_lengths):
        each = []
        for part, target in zip(pieces(log_probs, lengths), pieces(targets, target_lengths)):
            scores = [
                part[range(len(part)), list(path)].sum()
                for path in itertools.product({1, *target}, repeat=len(part))
                if [label for label, _ in itertools.groupby(path) if label != 1] == list(target)
            ]
            each.append(-log_total(scores))
        means = np.mean(each / np.maximum(target_lengths, 1))
        return {"none": np.array(each), "sum": sum(each), "mean": means}[reduction]

    def inputs(r, n):
        targets = np.array([0, 0, 2, n + 1, 0, 2])
        return [r(12, n + 2), targets, np.array([5, 0, 2, 4, 1]), np.array([3, 0, 0, 2, 1])]

    return losses.CtcLoss(1, reduction), run, inputs


def along_axis(of_rows, axis):
    return lambda x: of_rows(x.swapaxes(axis, -1)).swapaxes(axis, -1)


def windows(x, lengths):
    """Of three tokens, two apart, from three before."""
    found = []
    for part in pieces(x, lengths):
        padded = np.pad(part, [(3, 1), (0, 0)])
        found += [padded[t : t + 5 : 2].T.ravel() for t in range(len(part))]
    return np.array(found)


def whole(*shapes):
    """Small integers, so that zeros and ties occur. None stands for the width."""

    def inputs(r, n):
        sizes = [[n if size is None else size for size in shape] for shape in shapes]
        return [np.round(3 * r(*shape)).astype(np.int64) for shape in sizes]

    return inputs


def masked(*shapes):
    """A mask and two choices, likewise."""

    def inputs(r, n):
        mask, *choices = (r(*(size or n for size in shape)) for shape in shapes)
        return [(mask > 0).astype(np.int64), *choices]

    return inputs


def quietly(function):
    def run(*inputs):
        with np.errstate(all="ignore"):
            return function(*inputs)

    return run


def rows(r, n):
    return [r(2, 3, n)]


def positive(r, n):
    return [np.abs(r(2, 3, n)) + 0.5]


def pair(r, n):
    return [r(3, n), np.abs(r(3, n)) + 0.5]


def broadcast(r, n):
    return [r(2, 1, n), np.abs(r(3, 1)) + 0.5]


LENGTHS = np.array([2, 0, 4, 1])
POSITIONS = np.array([0, 1, 5, 300, -2])
KNOTS = np.linspace(-1.5, 2.5, 8)
erf = np.vectorize(math.erf)

# A function, its reference, and a maker of inputs from a source of normal arrays and a width.
CATALOGUE = [
    (sp.AdditionByConstant(1.5), lambda x: x + 1.5, rows),
    (sp.MultiplyByConstant(-0.3), lambda x: x * -0.3, rows),
    (sp.Inverse(), lambda x: 1 / x, positive),
    (sp.SquareRoot(0.1), lambda x: np.sqrt(x + 0.1), positive),
    (sp.Transpose(), lambda x: x.swapaxes(-1, -2), lambda r, n: [r(2, 70, n)]),
    (sp.Switch(), lambda x: x, rows),
    (sp.Switch(False), np.zeros_like, rows),
    (sp.RemoveBias(), lambda x: x.reshape(1, -1)[:, :-1], rows),
    (sp.RemoveBias(per_row=True), lambda x: x[..., :-1], rows),
    (sp.AppendBias(), lambda x: np.concatenate([x, np.ones((2, 3, 1))], -1), rows),
    (sp.Mask(), mask, lambda r, n: [r(2, 9, n)]),
    (sp.Mean(), row_mean, rows),
    (sp.Variance(), lambda x: row_mean(x * x), rows),
    (sp.Negation(), np.negative, rows),
    (sp.Sigmoid(), sigmoid, rows),
    (sp.Tanh(), np.tanh, rows),
    (sp.ReLU(), lambda x: np.maximum(x, 0), rows),
    (sp.ELU(-0.7), lambda x: np.where(x > 0, x, -0.7 * np.expm1(x)), rows),
    (sp.DELU(2, 0.5, 0.3), lambda x: np.where(x > 0.3, x, np.expm1(2 * x) / 0.5), rows),
    (sp.Logarithm(), np.log, positive),
    (sp.Softplus(), softplus, rows),
    (sp.Softmax(), softmax, rows),
    *((sp.Softmax(axis), along_axis(softmax, axis), rows) for axis in (0, -2, 2)),
    (sp.LogSoftmax(1), along_axis(lambda x: np.log(softmax(x)), 1), rows),
    *(
        (sp.Power(n), lambda x, n=n: x**n, rows if n in (0, 3) else positive)
        for n in (0, 3, -2, 1.7)
    ),
    (sp.SiLU(), lambda x: x * sigmoid(x), rows),
    (sp.GELU(), lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, rows),
    (
        sp.GELU("tanh"),
        lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
        rows,
    ),
    (sp.Mish(), lambda x: x * np.tanh(softplus(x)), rows),
    (sp.TanhShrink(), lambda x: x - np.tanh(x), rows),
    (sp.Dropout(0.5), lambda x: x, rows),
    (sp.Approx(np.sin, 2, 0.5, 7), lambda x: np.interp(x, KNOTS, np.sin(KNOTS)), rows),
    *(
        (kind(), reference, inputs)
        for kind, reference in [
            (sp.Add, np.add),
            (sp.Subtract, np.subtract),
            (sp.Multiply, np.multiply),
            (sp.Divide, np.divide),
        ]
        for inputs in (pair, broadcast)
    ),
    (
        sp.Concat(1),
        lambda *x: np.concatenate(x, 1),
        lambda r, n: [r(2, n, 2), r(2, 0, 2), r(2, 3, 2)],
    ),
    (sp.Split([1, 0, 2], 1), lambda x: tuple(np.split(x, [1, 1], 1)), rows),
    (
        sp.Chain(
            2, [(sp.Tanh(), 0), (sp.Multiply(), 2, 2), (sp.Divide(), 3, 1), (sp.Subtract(), 0, 4)]
        ),
        lambda a, b: a - np.tanh(a) ** 2 / b,
        pair,
    ),
    *((sp.Matmul(), np.matmul, lambda r, n, m=m: [r(m, 9), r(9, 3 * n)]) for m in (1, 2, 3, 7, 17)),
    (sp.Matmul(), np.matmul, lambda r, n: [r(2, 1, 3, n), r(4, n, 5)]),
    (sp.Matmul(), np.matmul, lambda r, n: [r(n, 300) / 9, r(300, 5)]),
    (
        sp.Matmul(transpose_a=True, transpose_b=True),
        lambda a, b: a.swapaxes(1, 2) @ b.T,
        lambda r, n: [r(2, n, 5), r(n + 1, n)],
    ),
    (
        sp.Matmul(drop_last=True, bias_row=True, activation=sp.Tanh()),
        lambda a, b: np.tanh(a[..., :-1] @ b[:-1] + b[-1]),
        lambda r, n: [r(2, 3, 4), r(4, n)],
    ),
    (
        sp.Matmul(bias=True, activation=sp.SiLU()),
        lambda a, b, c: (a @ b + c) * sigmoid(a @ b + c),
        lambda r, n: [r(5, 4), r(4, n), r(1, n)],
    ),
    *(
        (kind(0.1), reference, lambda r, n, count=count: [r(70, n), r(n), r(1, n)][:count])
        for kind, reference in [(sp.LayerNorm, layer_norm), (sp.RMSNorm, rms_norm)]
        for count in (1, 2, 3)
    ),
    (sp.MaskedSoftmax(-0.7), lambda x: softmax(mask(-0.7 * x)), lambda r, n: [r(2, 9, n)]),
    (sp.LogSoftmax(), lambda x: np.log(softmax(x)), rows),
    (sp.CrossEntropy(), cross_entropy, lambda r, n: [r(3, n), np.array([n - 1, -100, 0])]),
    *map(smoothed_cross_entropy, ["mean", "sum", "none"]),
    (sp.Attention(2), attention, lambda r, n: [r(2, 3, 2 * n), r(2, n, 2 * n), r(2, n, 6)]),
    (
        sp.Attention(2, causal=True),
        lambda *x: attention(*x, causal=True),
        lambda r, n: [r(100 + n, 4), r(170, 4), r(170, 2)],
    ),
    (
        sp.Attention(2, masked=True),
        attention,
        lambda r, n: [r(50, 4), r(3 * n, 4), r(3 * n, 2), r(50, 3 * n)],
    ),
    (
        sp.Attention(2, masked=True),
        attention,
        lambda r, n: [r(5, 4), r(n, 4), r(n, 2), (r(1, n) > 0).astype(np.int64)],
    ),
    (
        sp.Attention(2, causal=True),
        packed_attention,
        lambda r, n: [r(7, 4), r(n + 5, 4), r(n + 5, 2), LENGTHS, np.array([n, 2, 3, 0])],
    ),
    (
        sp.Attention(2, window=3),
        windowed_attention,
        lambda r, n: [r(2, 60, 4), r(2, 6 * n, 4), r(2, 6 * n, 2)],
    ),
    *map(recurrent, ["tanh", "relu", "gru", "lstm"]),
    (
        sp.Positions(),
        lambda x, lengths: np.concatenate([np.arange(n) for n in lengths]),
        lambda r, n: [r(7, n), LENGTHS],
    ),
    (sp.Sinusoidal(6), sinusoidal, lambda r, n: [r(5, 6), POSITIONS]),
    (sp.Rotary(4), rotary, lambda r, n: [r(5, 4 * n), POSITIONS]),
    (sp.Rotary(4, layout="half"), half_rotary, lambda r, n: [r(5, 4 * n), POSITIONS]),
    *map(pooling, ["mean", "sum", "max", "first", "last"]),
    (
        sp.Join("i k, j -> j k i", "subtract"),
        lambda a, b: a.T - b[:, None, None],
        lambda r, n: [r(3, n), r(2)],
    ),
    (sp.Reduce("i j k -> k i", "max"), lambda x: x.max(1).T, rows),
    (
        sp.ReduceJoin("i k, j k -> i j", "squared_difference"),
        lambda a, b: ((a[:, None] - b) ** 2).sum(-1),
        lambda r, n: [r(7, 4), r(n, 4)],
    ),
    convolution((1, 1), (0, 0)),
    convolution((1, 1), (1, 3)),
    convolution((2, 3), (1, 2)),
    subsampling("max", np.max),
    subsampling("average", np.mean),
]

# The same for the functions that users reach through operators, NumPy, losses and layers.
UNEXPORTED = [
    scanned(),
    *itertools.starmap(disentangled, [(True, True), (True, False), (False, True)]),
    (losses.BinaryCrossEntropy(), lambda x, t: softplus(x) - t * x, pair),
    *map(ctc, ["mean", "sum", "none"]),
    (crf.CrfLoss(), crf_loss, crf_inputs(0, 99, 1, 1, 7, 2)),
    (crf.CrfLoss(), crf_loss, crf_inputs(-100, 99, 1, -100, 7, -100)),
    (crf.CrfMarginals(), crf_marginals, crf_inputs()),
    (crf.CrfDecode(), crf_decode, crf_inputs()),
    (elementary.Exp(), np.exp, rows),
    (elementary.Log1p(), np.log1p, positive),
    (elementary.Abs(), np.abs, rows),
    (elementary.Sin(), np.sin, rows),
    (elementary.Cos(), np.cos, rows),
    (elementary.Clip(-0.5, 1.0), lambda x: x.clip(-0.5, 1), rows),
    (elementary.Clip(high=0.25), lambda x: np.minimum(x, 0.25), rows),
    *(
        (arithmetic.Where(), np.where, masked(*shapes))
        for shapes in [
            [(2, 3, None), (2, 3, None), (3, 1)],
            [(2, 3, 1), (2, 3, None), ()],
            [(2, 3, 1), (None,), (2, 3, None)],
            [(2, 3, 1), (2, 3, 1), (2, 3, None)],
            [(2, 3, 1), (3, None), (2, 3, None)],
        ]
    ),
    (arithmetic.Maximum(), np.maximum, broadcast),
    (arithmetic.Minimum(), np.minimum, pair),
    (arithmetic.Pow(), np.power, lambda r, n: pair(r, n)[::-1]),
    (normalisation.Normalize(), lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True), positive),
    (normalisation.Normalize(1000), lambda x: x / 1000, rows),
    (Windows(3, 2, 3), windows, lambda r, n: [r(9, n), np.array([0, 2, 0, 6, 1])]),
    *(
        (integers.IntegerArithmetic(name), quietly(reference), whole((2, 1, None), (3, other)))
        for name, reference, other in [
            ("add", np.add, 1),
            ("subtract", np.subtract, None),
            ("multiply", np.multiply, None),
            ("floor_divide", np.floor_divide, None),
            ("remainder", np.remainder, None),
            ("max", np.maximum, 1),
            ("min", np.minimum, None),
            ("and", np.bitwise_and, None),
            ("or", np.bitwise_or, None),
            ("xor", np.bitwise_xor, None),
        ]
    ),
    *(
        (integers.Compare(name), getattr(np, name), inputs)
        for name in ("equal", "not_equal", "greater", "greater_equal")
        for inputs in (broadcast, whole((3, None), (None,)))
    ),
    (integers.IntegerReduce(1, "add"), lambda x: x.sum(1), whole((2, 3, None))),
    (integers.IntegerReduce(-1, "max"), lambda x: x.max(-1), whole((2, None))),
    (integers.IntegerReduce(0, "min"), lambda x: x.min(0), whole((2, None))),
    (integers.IntegerWhere(), np.where, whole((3, None), (3, 1), (None,))),
    (integers.Cast("int64"), np.trunc, rows),
    (along.Cumsum(0), lambda x: x.cumsum(0), whole((3, None))),
    (along.Argmax(-1), lambda x: x.argmax(-1), whole((3, None))),
    (along.Argmax(-1), lambda x: x.argmax(-1), lambda r, n: [r(3, 9 * n)]),
    (along.Argmax(-1, smallest=True), lambda x: x.argmin(-1), rows),
    (along.Argmax(1), lambda x: x.argmax(1), rows),
    (along.Cumsum(-1), lambda x: x.cumsum(-1), rows),
    (along.Cumsum(1), lambda x: x.cumsum(1), rows),
    (
        along.TakeAlongAxis(-1),
        lambda x, i: np.take_along_axis(x, i, -1),
        lambda r, n: [r(2, 1, n), np.array([[[0, -1], [n - 1, n // 2], [0, 0]]])],
    ),
    (
        along.TakeAlongAxis(1),
        lambda x, i: np.take_along_axis(x, i, 1),
        lambda r, n: [r(2, 3, n), np.arange(8 * n).reshape(2, 4, n) % 5 - 2],
    ),
]
