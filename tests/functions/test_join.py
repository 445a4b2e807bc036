"""reduce_join, against Vespa's recorded results and against NumPy on the whole join."""

import itertools
import warnings

import numpy as np
import pytest
from support import TOLERANCE, assert_close, cases, check_gradient, tensor

import sequenceprocessing as sp

INF, NAN = np.inf, np.nan
COMBINATORS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "absolute_difference": lambda a, b: np.abs(a - b),
    "mean": lambda a, b: (a + b) / 2,
    "pow": np.power,
    "equal": np.equal,
    "greater": np.greater,
    "less": np.less,
}
AGGREGATORS = {
    "sum": np.sum,
    "avg": np.mean,
    "count": lambda x, axis: np.ones_like(x).sum(axis),
    "max": np.max,
    "min": np.min,
    "prod": np.prod,
    "median": np.median,
    "logsumexp": np.logaddexp.reduce,
}
TUNED = [
    ("multiply", "sum"),
    ("squared_difference", "avg"),
    ("absolute_difference", "sum"),
    ("add", "max"),
    ("add", "min"),
    ("add", "logsumexp"),
]
PATTERNS = [
    "k, k ->",
    "k, j k -> j",
    "k, k j -> j",
    "i k, k -> i",
    "i k, j k -> i j",
    "i k, k j -> j i",
    "k i, k j -> i j",
    "b i k, b k j -> b i j",
    "i k b, b j k -> j i b",
    "i k l, l j k -> i j",
    "i, j -> i",
    "i, j ->",
    ", i j -> j",
    ", ->",
    "i l, j k -> i j",
    "b i k, j k -> i b j",
    "i, j -> j i",
]


def reference(a, b, pattern, combinator, aggregator):
    left, right, result = (side.split() for side in pattern.replace("->", ",").split(","))
    names = result + sorted(set(left + right) - set(result))

    def spread(x, own):
        x = x.transpose([own.index(name) for name in names if name in own])
        return np.expand_dims(x, [i for i, name in enumerate(names) if name not in own])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        joined = np.asarray(COMBINATORS[combinator](spread(a, left), spread(b, right)), float)
        return AGGREGATORS[aggregator](joined.reshape(*joined.shape[: len(result)], -1), axis=-1)


def operands(pattern, sizes, rng):
    return [
        np.asarray(rng.uniform(0.5, 1.5, [sizes[name] for name in side.split()]))
        for side in pattern.split("->")[0].split(",")
    ]


@pytest.mark.parametrize("case", cases("vespa_reduce_join"), ids=lambda case: case["name"])
def test_vespa(case):
    pattern = "{}, {} -> {}".format(
        *(" ".join(case[side]["dims"]) for side in ("a", "b", "result"))
    )
    arguments = (
        tensor(case["a"]),
        tensor(case["b"]),
        pattern,
        case["combinator"],
        case["aggregator"],
    )
    unequal = case["name"].startswith("unequal")
    assert_close(sp.reduce_join(*arguments, truncate=unequal), tensor(case["result"]))
    if unequal:
        with pytest.raises(ValueError, match=r"dimension '\w+' has unequal sizes"):
            sp.reduce_join(*arguments)


@pytest.mark.parametrize(
    ("combinator", "aggregator"), list(itertools.product(COMBINATORS, AGGREGATORS))
)
def test_every_pair_on_every_pattern(combinator, aggregator, rng):
    for pattern in PATTERNS:
        a, b = operands(pattern, {name: rng.integers(1, 5) for name in "bijkl"}, rng)
        f = sp.ReduceJoin(pattern, combinator, aggregator)
        assert_close(f(a, b), reference(a, b, pattern, combinator, aggregator))
        backward = np.asarray(rng.standard_normal(f(a, b).shape))
        check_gradient(f, [a, b], [backward], f.gradient(a, b, backward), rng)


@pytest.mark.parametrize(
    ("combinator", "aggregator"), [*TUNED, ("subtract", "median"), ("divide", "avg")]
)
@pytest.mark.parametrize("sizes", [(13, 37, 3), (6, 5, 600), (3, 300, 9)])
def test_past_the_tiles_and_strips(combinator, aggregator, sizes, dtype, rng):
    for pattern in PATTERNS:
        a, b = (x.astype(dtype) for x in operands(pattern, dict(zip("ijkbl", (*sizes, 2, 3))), rng))
        results = []
        for threads in (1, 2):
            sp.set_num_threads(threads)
            results.append(sp.reduce_join(a, b, pattern, combinator, aggregator))
        assert results[0].dtype == dtype
        assert_close(results[1], results[0], 0)
        assert_close(
            results[0],
            reference(a.astype(float), b.astype(float), pattern, combinator, aggregator),
            TOLERANCE[dtype],
        )


@pytest.mark.parametrize("aggregator", ["max", "min", "logsumexp", "median", "sum"])
@pytest.mark.parametrize("specials", [[-INF], [INF], [NAN], [INF, -INF]])
@pytest.mark.parametrize("depth", [3, 300])
def test_values_that_are_not_finite(aggregator, specials, depth, rng):
    a, b = rng.standard_normal((6, depth)), rng.standard_normal((19, depth))
    a[0], a[1, 1], b[2, 1] = specials[0], specials[0], specials[-1]
    for pattern, right in (("i k, j k -> i j", b), ("i k, k -> i", b[2])):
        assert_close(
            sp.reduce_join(a, right, pattern, "add", aggregator),
            reference(a, right, pattern, "add", aggregator),
        )


@pytest.mark.parametrize(
    ("aggregator", "x", "value", "gradient"),
    [
        ("logsumexp", [-INF, -INF], -INF, [0, 0]),
        ("max", [1, 3, 3], 3, [0, 0.5, 0.5]),
        ("median", [1, 2, 2, 5, 7, 9], 3.5, [0, 0.25, 0.25, 0.5, 0, 0]),
        ("prod", [2, 0, 3], 0, [0, 6, 0]),
        ("prod", [2, 0, 0], 0, [0, 0, 0]),
        *(
            (name, [], unit, [])
            for name, unit in {
                "sum": 0,
                "prod": 1,
                "max": -INF,
                "avg": NAN,
                "median": NAN,
                "logsumexp": -INF,
            }.items()
        ),
    ],
)
def test_ties_zeros_and_nothing(aggregator, x, value, gradient):
    f = sp.Reduce("i ->", aggregator)
    assert_close(f(x), value)
    assert_close(f.gradient(x, 1), np.array(gradient))


def test_truncated_cells_get_no_gradient():
    f = sp.ReduceJoin("k, k ->", truncate=True)
    assert_close(f.gradient([1, 2, 3], [4, 5], 1), [np.array([4, 5, 0]), np.array([1, 2])])


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [
        ("i k, j k -> i z", "'z' is unknown"),
        ("i i, j k -> i", "'i' is repeated"),
        ("i k, j k -> j j", "'j' is repeated"),
        ("i k, k j -> i j", "'k' has unequal sizes 3 and 4"),
        ("i k, j k", "expected '->'"),
        ("i, j k -> i", "names 1 dimension"),
        ("i k -> i", "expected 2 operand"),
        ("i k, j k, l -> i", "unexpected ','"),
        ("i k, j k -> i\0", "unexpected"),
        ("i" * 99 + ", k ->", "longer than"),
    ],
)
def test_bad_patterns(pattern, complaint):
    with pytest.raises(ValueError, match=complaint):
        sp.reduce_join(np.ones((2, 3)), np.ones((4, 3)), pattern)


def test_fuzzed_patterns_run_or_are_refused(rng):
    words, ran = ["i", "k", "é", " ", " ", " ", ",", "->", "-", "\n", "\ud800", "\x1c", "_1"], 0
    for _ in range(3000):
        pattern = "".join(rng.choice(words, rng.integers(3))).join(
            [rng.choice(["i ,", ""]), "k", "->" * rng.integers(3), ""]
        )
        try:
            found = sp.reduce_join([1, 2], [3, 4], pattern)
        except ValueError:
            continue
        assert found.sum() == 21 or "i" not in pattern
        ran += 1
    assert ran > 50


def test_join_keeps_every_dimension():
    with pytest.raises(ValueError, match="lacks 'k'"):
        sp.Join("i k, k -> i")


@pytest.mark.parametrize(
    ("combinator", "aggregator"), [*TUNED, ("pow", "prod"), ("max", "logsumexp"), ("add", "median")]
)
def test_the_join_is_never_held(combinator, aggregator):
    g = sp.Graph()
    a, b = g.input("a", (4096, 512)), g.input("b", (4096, 512))
    joined = sp.Join("i k, j k -> i j k", combinator)(a, b)
    program = g.compile(sp.Reduce("x y z -> x y", aggregator)(joined))
    assert program.operations == ["ReduceJoin"]
    assert program.memory().arena <= 512 * 4 * sp.get_num_threads()
