"""Any task, as `fit` is to see it while it learns a teacher's answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

from ...._bridge.arrays import Array
from ...._ir.node import Node
from ...._runtime.graph import Graph
from ...data.dataset import Dataset
from ...network.network import Network
from ...network.parts import (
    Backbone,
    Examples,
    Featurizer,
    Head,
    Objective,
    Outputs,
    Recipe,
    Task,
    Trunk,
)
from .students import Student
from .subjects import Rows


class Imitation(Task):
    """It has the network of `task`. Its data comes ready, with rows of numbers as the gold.

    So many of the first items are `whole` texts, and the rest are excerpts.
    """

    def __init__(self, task: Task, student: Student, whole: int) -> None:
        super().__init__(task.settings, task.reads_text)
        self.task = task
        self.student = student
        self.whole = whole
        vars(self).update(kind=task.kind, answer=task.answer)

    def trunk(self, backbone: Backbone) -> Trunk:
        trunk = self.task.trunk(backbone)

        def recipe(examples: int) -> Recipe:
            """Excerpts add few steps to a transformer's training, which is slow enough already."""
            usual = trunk.recipe(examples)
            if self.settings.pretrained is not None and not usual.frozen:
                shown = trunk.recipe(self.whole).epochs * self.whole
                usual = usual._replace(epochs=math.ceil(shown / examples))
            return self.student.recipe(usual)

        return trunk._replace(recipe=recipe)

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        return self.task.build(g, head, x, lengths)

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        return cast(Dataset, X)

    def lessons(self, featurizer: Featurizer, data: Dataset) -> Examples:
        return self.student.subject.lessons(self.task, featurizer, data)

    def objective(self, data: Dataset) -> Objective:
        return self.student.subject.objective(cast(Rows, data.gold))

    def reflect(
        self, network: Network, data: Dataset, encoded: Sequence[Array], dev: Examples | None
    ) -> None:
        """Beside its own excerpts, a text would seem more familiar than a new one does."""
        texts = data.select(list(range(self.whole)))
        self.student.subject.reflect(self.task, network, texts, encoded[: self.whole])
