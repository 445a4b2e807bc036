"""How near the top a search puts what is relevant, by the rules of trec_eval."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._bridge.arguments import as_integer, as_real


class SearchScores(NamedTuple):
    """Means from 0 to 1, of the first `k` results of `total` queries. Print it for a report."""

    ndcg: float
    recall: float
    mrr: float
    k: int
    total: int  # a query with nothing relevant is left out

    def __str__(self) -> str:
        means = f"nDCG {self.ndcg:.4f}, recall {self.recall:.4f}, MRR {self.mrr:.4f}"
        return f"{means}, at {self.k}, of {self.total} queries"


def score_search(
    relevant: Iterable[Any], found: Iterable[Iterable[Hashable]], k: int = 10
) -> SearchScores:
    """For each query: its relevant ids, or their grades in a dict; and those found, best first."""
    k = as_integer(k, "k", 1)
    graded = [grades_of(own, f"relevant[{place}]") for place, own in enumerate(relevant)]
    rankings = [list(itertools.islice(own, k)) for own in found]
    if len(rankings) != len(graded):
        raise ValueError(f"found: expected results for {len(graded)} queries, got {len(rankings)}")
    for place, ranking in enumerate(rankings):
        if len(set(ranking)) < len(ranking):
            raise ValueError(f"found[{place}]: an id comes twice in {ranking!r:.60}")
    each = [_of_query(grades, ranking, k) for grades, ranking in zip(graded, rankings) if grades]
    if not each:
        raise ValueError("relevant: no query has a relevant document")
    ndcg, recall, mrr = (math.fsum(column) / len(each) for column in zip(*each))
    return SearchScores(ndcg, recall, mrr, k, len(each))


def grades_of(relevant: Any, name: str) -> dict[Hashable, float]:
    """Those above zero, by id."""
    if isinstance(relevant, (str, bytes)) or not isinstance(relevant, Iterable):
        raise TypeError(f"{name}: expected a list of ids or a dict of grades, got {relevant!r:.60}")
    given = relevant if isinstance(relevant, Mapping) else dict.fromkeys(relevant, 1)
    grades = {key: as_real(grade, f"{name}: the grade of {key!r}") for key, grade in given.items()}
    return {key: grade for key, grade in grades.items() if grade > 0}


def _of_query(grades: Mapping[Any, float], ranking: Sequence[Any], k: int) -> tuple[float, ...]:
    gains = [grades.get(key, 0) for key in ranking]
    ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    ideal = sorted(grades.values(), reverse=True)[:k]
    reciprocal = 1 / ranks[0] if ranks else 0
    return _discounted(gains) / _discounted(ideal), len(ranks) / len(grades), reciprocal


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
