"""Labels by entailment: a model of inference says which label's hypothesis a text implies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from ..._bridge.arrays import Array
from ..._text.labels import Label
from ..._text.sentences import Pair
from ..network.long import Limited
from ..network.network import Network
from ..network.parts import Fields, Form
from ..pretrained.subwords import as_text
from ..tasks.classification import Classification
from .borrowing import Borrower


class Entailment(Classification):
    def require_head(self, name: str) -> None:
        raise ValueError(
            f"{name}: a classifier by entailment has no head for its labels; save it, "
            "or train another on its answers"
        )


class Trial:
    """A text's example: the examples of it with each hypothesis."""

    def __init__(self, pairs: Sequence[Any]) -> None:
        self.pairs = pairs
        self.tokens = sum(map(len, pairs))

    def __len__(self) -> int:
        return self.tokens


class Hypotheses(Limited):
    """A text has the room that the longest hypothesis leaves."""

    def __init__(self, of_pairs: Limited, hypotheses: Sequence[str]) -> None:
        self.of_pairs = of_pairs
        self.hypotheses = hypotheses
        self.limit = of_pairs.limit
        self.longest = max(hypotheses, key=lambda own: of_pairs.count(Pair("", own)))
        if self.count("") >= self.limit:
            raise ValueError(
                f"labels: {self.longest!r:.60} fills all {self.limit} tokens that the model reads"
            )

    def encode(self, items: Sequence[Any]) -> list[Trial]:
        return [
            Trial(self.of_pairs.encode([Pair(text, own) for own in self.hypotheses]))
            for text in map(as_text, items)
        ]

    def collate(
        self, examples: Sequence[Trial], rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        return self.of_pairs.collate([pair for own in examples for pair in own.pairs])

    def prompted(self, prompt: str, texts: Iterable[str]) -> Iterator[str]:
        return self.of_pairs.prompted(prompt, texts)

    def count(self, item: Any) -> int:
        return self.of_pairs.count(Pair(as_text(item), self.longest))

    def cut_ones(self, examples: Sequence[Trial]) -> list[int]:
        return [place for place, own in enumerate(examples) if self.of_pairs.cut_ones(own.pairs)]

    def windows(self, item: Any, prompt: str) -> Iterator[Any]:
        pairs = self.of_pairs.windows(Pair(as_text(item), self.longest), prompt)
        return iter(dict.fromkeys(pair.first for pair in pairs))


def _named(classes: Sequence[Label], start: str) -> list[int]:
    return [place for place, own in enumerate(classes) if str(own).lower().startswith(start)]


class Entailing(Borrower):
    """Labels compete by their scores for entailment. Alone, each stands against contradiction."""

    def __init__(self, judge: Network, task: Classification, hypotheses: Sequence[str]) -> None:
        self.verdicts = verdicts = cast(Classification, judge.task).classes
        entailing = _named(verdicts, "entail")
        if len(entailing) != 1 or len(verdicts) < 2:
            raise ValueError(
                f"zero_shot: expected one of the classifier's labels to be named for entailment, "
                f"got {verdicts!r:.120}; to judge by its vectors, give Embedder(name)"
            )
        takes_pairs = cast(Classification, judge.task).form is not Form.TEXTS
        if not isinstance(judge.featurizer, Limited) or not takes_pairs:
            raise ValueError("zero_shot: entailment needs a pretrained classifier of pairs")
        if len(hypotheses) != len(task.classes):
            raise ValueError(f"expected a hypothesis for each of {len(task.classes)} labels")
        self.hypotheses = hypotheses
        self.entailed = entailing[0]
        others = [place for place in range(len(verdicts)) if place != self.entailed]
        self.denied = _named(verdicts, "contradict") or others
        trunk = judge.trunk._replace(featurizer=Hypotheses(judge.featurizer, hypotheses))
        super().__init__(judge, trunk, task, len(hypotheses))

    def fields(self) -> Fields:
        own = {"classes": self.verdicts, "hypotheses": list(self.hypotheses)}
        return {**super().fields(), "entailment": own}

    def pooled_and_scores(self, examples: Sequence[Trial]) -> tuple[Array, Array]:
        verdicts = self.lent([pair for own in examples for pair in own.pairs], "scores")
        entailed = verdicts[:, self.entailed].reshape(len(examples), -1)
        denied = np.logaddexp.reduce(verdicts[:, self.denied], 1).reshape(entailed.shape)
        return entailed - denied, entailed - denied if self.task.multi_label else entailed


def entailing(judge: Network, fields: Fields, hypotheses: Sequence[str]) -> Entailing:
    """`fields` are those of the new classifier's task."""
    task = Entailment(judge.task.settings)
    task.restore(fields)
    return Entailing(judge, task, hypotheses)
