"""A score for each pair of texts, read together."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_instance
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..._text.sentences import Pair
from ...metrics import correlate
from ..data.dataset import Dataset, Gold
from ..data.pairs import read_pairs, refuse_equal, scores_in
from ..network.network import Network
from ..network.parts import (
    Backbone,
    Examples,
    Featurizer,
    Fields,
    Head,
    Objective,
    Outputs,
    Task,
    Trunk,
)
from ..training.objectives import Relevance


def _scored(data: Dataset) -> Dataset:
    """A row with no score becomes a pair for each passage, with 1 or 0 and the row's number."""
    if any(data.gold):
        return data._replace(items=[Pair(*row) for row in data.items])
    items, gold = [], []
    for number, (query, *passages) in enumerate(data.items):
        items += [Pair(query, passage) for passage in passages]
        gold += [[float(not place), number] for place in range(len(passages))]
    return data._replace(items=items, gold=gold, weights=np.ones(len(items)))


class Ranking(Task):
    """The output "scores" has a logit for each of `classes`, of which there is usually one."""

    kind = "reranker"
    answer = ("scores",)
    head_class = "ForSequenceClassification"
    classes: Sequence[str] = ("LABEL_0",)

    def fields(self) -> Fields:
        return {"classes": list(self.classes)}

    def restore(self, fields: Fields) -> None:
        self.classes = as_instance(fields["classes"], "classes", list)

    def exported(self) -> Fields:
        return {"labels": self.classes}

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_ranking()

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        return head.scores(g, x, len(self.classes))

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        data = read_pairs(X, y, "pairs" if name == "corpus" else name)
        if not any(data.gold) and all(len(row) == 2 for row in data.items):
            raise ValueError(
                f"{data.path or 'pairs'}: every pair is a good one, so there is nothing to tell "
                "apart; give scores, or a bad passage after each good one"
            )
        return data

    def pose(self, data: Dataset) -> Dataset:
        refuse_equal(data := _scored(data))
        return data

    def tests(self, featurizer: Featurizer, data: Dataset) -> Examples:
        return self.lessons(featurizer, _scored(data))

    def objective(self, data: Dataset) -> Objective:
        """Scores that are not from 0 to 1 are brought to that range."""
        scores = scores_in(data.gold)
        if scores.min() < 0 or scores.max() > 1:
            scores = (scores - scores.min()) / np.ptp(scores)
        return Relevance(scores)

    def dev_score(self, network: Network, examples: Sequence[Any], gold: Gold) -> float:
        """Spearman's correlation; or with negatives, the mean reciprocal rank of the positives."""
        logits = np.concatenate(network.answers(examples))
        if len(gold[0]) == 1:
            return correlate(scores_in(gold), logits).spearman
        rows = itertools.groupby(zip(gold, logits), lambda own: own[0][1])
        each = [np.array([logit for _, logit in row]) for _, row in rows]
        return float(np.mean([1 / np.count_nonzero(own >= own[0]) for own in each]))
