"""A score for each pair of texts, read together."""

from __future__ import annotations

from ..._bridge.arguments import as_instance
from ..._ir.node import Node
from ..._runtime.graph import Graph
from ..network.parts import Backbone, Fields, Head, Outputs, Task, Trunk


class Ranking(Task):
    """The output "scores" has a logit for each of `classes`, of which there is usually one."""

    kind = "reranker"
    answer = ("scores",)
    head_class = "ForSequenceClassification"

    def fields(self) -> Fields:
        return {"classes": self.classes}

    def restore(self, fields: Fields) -> None:
        self.classes = as_instance(fields["classes"], "classes", list)

    def exported(self) -> Fields:
        return {"labels": self.classes}

    def trunk(self, backbone: Backbone) -> Trunk:
        return backbone.for_pairs()

    def build(self, g: Graph, head: Head, x: Node, lengths: Node) -> Outputs:
        return head.scores(g, x, len(self.classes))
