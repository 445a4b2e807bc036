"""A search's arguments, and the score of a whole search."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._bridge.arguments import as_integer
from ..._bridge.arrays import Array
from ...metrics import SearchScores, score_search
from ...metrics._search import grades_of
from ..data.checking import as_rows, each_text
from .reranker import Reranker

if TYPE_CHECKING:
    from .embedder import Embedder

Found = list[tuple[int, float]]


def as_table(vectors: Any, width: int) -> Array:
    """A matrix of numbers. An array is not copied, whatever its type."""
    if not isinstance(vectors, np.ndarray):
        rows = list(as_rows(vectors, "vectors", "a matrix"))
        for index, row in enumerate(rows):
            if np.shape(row) != np.shape(rows[0]):
                got = f"{np.shape(rows[0])}, got {np.shape(row)}"
                raise ValueError(f"vectors[{index}]: expected the shape of the first, {got}")
        vectors = np.array(rows) if rows else np.empty((0, width))
    if vectors.dtype.kind not in "fiu":
        raise TypeError(f"vectors: expected numbers, as encode_document gives, got {vectors.dtype}")
    if vectors.ndim != 2 or not vectors.shape[1]:
        raise ValueError(f"vectors: expected a row for each document, got shape {vectors.shape}")
    table: Array = vectors
    return table


def _by_key(texts: Any, name: str) -> dict[Hashable, str]:
    if isinstance(texts, Mapping):
        return dict(zip(texts, each_text(list(texts.values()), name)))
    return dict(enumerate(each_text(texts, name)))


def _judgements(
    relevant: Any, queries: Mapping[Hashable, str], documents: Mapping[Hashable, str]
) -> dict[Hashable, dict[Hashable, float]]:
    """The grades for each query that has any. An unknown key would only lower the score unseen."""
    if not isinstance(relevant, Mapping):
        listed = list(as_rows(relevant, "relevant", "the relevant documents of each query"))
        if len(listed) != len(queries):
            raise ValueError(f"relevant: expected {len(queries)}, one a query, got {len(listed)}")
        relevant = dict(zip(queries, listed))
    grades = {key: grades_of(own, f"relevant[{key!r}]") for key, own in relevant.items()}
    for key, own in grades.items():
        if key not in queries:
            raise ValueError(f"relevant: there is no query {key!r}")
        for document in own:
            if document not in documents:
                raise ValueError(f"relevant[{key!r}]: there is no document {document!r}")
    return {key: own for key, own in grades.items() if own}


def evaluate_search(
    embedder: Embedder,
    queries: Any,
    documents: Any,
    relevant: Any,
    reranker: Any,
    k: int,
    candidates: int,
    long: str,
) -> SearchScores:
    depth = as_integer(k, "k", 1)
    if reranker is not None:
        if not isinstance(reranker, Reranker):
            raise TypeError(f"reranker: expected a Reranker, got {type(reranker).__name__}")
        depth = max(depth, as_integer(candidates, "candidates", 1))
    queries, documents = _by_key(queries, "queries"), _by_key(documents, "documents")
    grades = _judgements(relevant, queries, documents)
    if not grades:
        raise ValueError("relevant: no query has a relevant document")
    asked = [queries[key] for key in grades]
    keys, texts = list(documents), list(documents.values())
    vectors = embedder.encode_document(texts, long=long)
    hits = embedder.search(embedder.encode_query(asked, long=long), vectors, depth)
    found = [[index for index, _ in own] for own in hits]
    if reranker is not None:
        found = _reranked(reranker, asked, texts, found, long)
    return score_search(grades.values(), [[keys[i] for i in own] for own in found], k)


def _reranked(
    reranker: Reranker,
    queries: Sequence[str],
    texts: Sequence[str],
    found: list[list[int]],
    long: str,
) -> list[list[int]]:
    pairs = (
        zip(itertools.repeat(query), (texts[i] for i in own)) for query, own in zip(queries, found)
    )
    logits = reranker._scores(itertools.chain.from_iterable(pairs), long).reshape(len(found), -1)
    order = np.argsort(-logits, axis=1, kind="stable")
    reranked: list[list[int]] = np.take_along_axis(np.array(found), order, 1).tolist()
    return reranked
