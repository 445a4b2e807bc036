"""A number for each text, or for each pair of texts."""

from __future__ import annotations

from typing import Any

from ..._bridge.arrays import Array
from ...metrics import RegressionScores
from ..network.long import Reader
from ..tasks.regression import Regression
from .learner import Learner


class Regressor(Learner[Regression]):
    """Gives ratings, prices or similarities. It is used like a Classifier.

    regressor = Regressor().fit(["great stay", "dirty room"], [4.5, 1])
    regressor.predict(["a great room"])
    """

    _task_type = Regression
    _estimator_type = "regressor"

    def predict(self, sentences: Any, *, long: str = "cut") -> Array:
        """A number for each text or pair. A checkpoint with several outputs gives a row each.

        `long` is "cut", "error" or "windows", as for a Classifier.
        """
        rows = Reader(self._fitted(), "scores", "texts", long).rows(self._task().items(sentences))
        return rows[:, 0] if rows.shape[1] == 1 else rows

    def evaluate(
        self, corpus: Any, y: Any = None, *, sample_weight: Any = None
    ) -> RegressionScores:
        """R², the errors and the correlations, on a corpus or on texts and their numbers."""
        scores: RegressionScores = self._evaluate(corpus, y, sample_weight)
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R²: 1 is exact, and 0 is as good as always giving the mean."""
        return self.evaluate(X, y, sample_weight=sample_weight).r2
