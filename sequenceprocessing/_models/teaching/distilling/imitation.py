"""Any task, as `fit` is to see it while it learns a teacher's answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from ...._bridge.arrays import Array
from ...._ir.node import Node
from ...._runtime.graph import Graph
from ...data.dataset import Dataset
from ...network.network import Network
from ...network.parts import Backbone, Examples, Featurizer, Head, Objective, Outputs, Task, Trunk
from .students import Student
from .subjects import Rows


class Imitation(Task):
    """It has the network of `task`. Its data comes ready, with rows of numbers as the gold."""

    def __init__(self, task: Task, student: Student) -> None:
        super().__init__(task.settings, task.reads_text)
        self.task = task
        self.student = student
        vars(self).update(kind=task.kind, answer=task.answer)

    def trunk(self, backbone: Backbone) -> Trunk:
        trunk = self.task.trunk(backbone)
        return trunk._replace(recipe=lambda count: self.student.recipe(trunk.recipe(count), count))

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
        self.student.subject.reflect(self.task, network, data, encoded)
