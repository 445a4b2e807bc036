"""Scores of numbers, against SciPy and scikit-learn."""

import numpy as np
import pytest

import sequenceprocessing as sp


@pytest.mark.parametrize("seed", range(5))
def test_they_agree_and_a_weight_is_a_repeat(seed):
    stats, metrics = map(pytest.importorskip, ["scipy.stats", "sklearn.metrics"])
    rng = np.random.default_rng(seed)
    gold, predicted, weights = rng.integers(6, size=(3, 50))
    found = sp.metrics.score_numbers(gold, predicted + gold, weights)
    both = np.repeat([gold, predicted + gold], weights, axis=1)
    errors = [metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error]
    expected = [*(f(*both) for f in errors), stats.spearmanr(*both)[0], stats.pearsonr(*both)[0]]
    assert found[:5] == pytest.approx(expected)


def test_a_constant_correlates_with_nothing():
    assert sp.metrics.correlate([1, 2, 3], [0.1] * 3) == (0, 0, 3)
    assert str(sp.metrics.correlate([1, 2], [2, 1])) == "Spearman -1.0000, Pearson -1.0000, of 2"


def test_refusals():
    with pytest.raises(ValueError, match=r"predicted\[1\]: expected a finite number"):
        sp.metrics.correlate([1, 2], [1, np.nan])
    with pytest.raises(ValueError, match="predicted: expected 2 numbers"):
        sp.metrics.score_numbers([1, 2], [1])
