"""Scores of labels and spans, of numbers, and of a search."""

from .._text.schemes import Span
from ._labels import LabelScore, Scores, is_bio, score, spans
from ._numbers import Correlations, RegressionScores, correlate, score_numbers
from ._search import SearchScores, score_search

__all__ = [
    "Correlations",
    "LabelScore",
    "RegressionScores",
    "Scores",
    "SearchScores",
    "Span",
    "correlate",
    "is_bio",
    "score",
    "score_numbers",
    "score_search",
    "spans",
]
