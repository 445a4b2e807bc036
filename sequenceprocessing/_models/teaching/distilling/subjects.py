"""What distilling must know of each task.

Every answer is rows of numbers: a text's probabilities, its score or its vector, or a row for each
of its words. Gold labels are written the same way, so one loss learns both and one measure scores
both. A text here is as a user would give it, and each model makes its own item of it.
"""

from __future__ import annotations

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, cast

import numpy as np

from ...._bridge.arrays import FLOAT32, Array
from ...._text.labels import IGNORED, Label
from ...._text.sentences import Pair, Sentence
from ...._text.splitting import Splitter
from ....metrics import score
from ...data.checking import as_column, each_text
from ...data.dataset import Dataset, Gold
from ...data.labels import numbered, respelled
from ...data.pairs import each_pair, scores_in
from ...data.sentences import as_words
from ...network.long import Reader
from ...network.network import Network
from ...network.parts import Examples, Featurizer, Form, Objective
from ...pretrained.encoder import description_of
from ...tasks import entities
from ...tasks.classification import Classification
from ...tasks.embedding import Embedding
from ...tasks.nearest import directions
from ...tasks.ranking import Ranking
from ...tasks.regression import Regression
from ...tasks.tagging import Tagging
from ...training.objectives import Closeness, SoftBinaryCrossEntropy, SoftCrossEntropy
from .answers import Lazy

Rows = Sequence[Array]  # of each text
SAMPLE = 4096  # texts, from which the answers' mean and spread are taken
SOFTENED = 0.75  # the mean probability that a classifier's likeliest class is to be taught with
TEMPERATURES = np.arange(1, 10.1, 0.25)


def as_dataset(items: list[Any], gold: Any) -> Dataset:
    return Dataset(items, gold, np.ones(len(items)))


def sample_of(rows: Rows) -> Array:
    return np.concatenate([rows[i] for i in range(0, len(rows), 1 + len(rows) // SAMPLE)])


class Subject(ABC):
    output: ClassVar[str]  # of a network, that is learnt
    enough: ClassVar[float]  # agreement; any less gets a warning
    quick: ClassVar[Mapping[str, Any]] = {}  # the settings of the default student
    measure: str  # the name of its agreement

    def __init__(self, teacher: Network) -> None:
        self.teacher = teacher
        self.task: Any = teacher.task
        self.width = int(teacher.outputs[self.output].shape[1] or 0)

    @abstractmethod
    def read(self, texts: Any) -> list[Any]:
        """Checks a user's texts."""

    def read_labelled(self, X: Any, y: Any, name: str) -> tuple[list[Any], Rows]:
        raise ValueError(f"{name}: this {self.task.kind} takes no gold data here; give it to fit")

    def takes_excerpts(self) -> bool:
        """Of the texts that it has read."""
        return False

    def rows_in(self, text: Any) -> int:
        return 1

    def ask(self, network: Network, texts: Sequence[Any]) -> Array:
        """The rows of a teacher or of a student."""
        return Reader(network, self.output, "texts").rows(self.items(network.task, texts))

    def answer(self, network: Network, texts: Sequence[Any]) -> object:
        """What a user's call would do, to be timed."""
        return self.ask(network, texts)

    def items(self, task: Any, texts: Sequence[Any]) -> list[Any]:
        return list(texts)

    def pose(self, task: Any, texts: Sequence[Any], rows: Rows, is_new: bool) -> Dataset:
        """Makes the student's task one with the teacher's answers. Its head may be new."""
        return as_dataset(self.items(task, texts), rows)

    def lessons(self, task: Any, featurizer: Featurizer, data: Dataset) -> Examples:
        return Examples(featurizer.encode(data.items), data.gold)

    @abstractmethod
    def objective(self, rows: Rows) -> Objective: ...

    def reflect(self, task: Any, network: Network, data: Dataset, encoded: Rows) -> None:  # noqa: B027
        """Lets the trained student's task learn what it would from labels, as how to reject."""

    @abstractmethod
    def agreement(self, expected: Rows, found: Rows, task: Any) -> float:
        """At most 1. `task` is that of the model whose rows were `found`."""


def _indicators(gold: Gold, classes: Sequence[Label], name: str) -> list[Array]:
    """A row for each label, with a 1 at its class; or with none, if it is to be ignored."""
    gold = respelled(gold, classes)
    if unknown := set().union(*gold) - {IGNORED, *classes}:
        raise ValueError(
            f"{name}: the label {min(unknown, key=str)!r} is not among the teacher's, "
            f"{list(classes)!r:.200}"
        )
    return [
        (own[:, None] == np.arange(len(classes))).astype(FLOAT32) for own in numbered(gold, classes)
    ]


def _promoted(rows: Array, chosen: Array) -> Array:
    """The rows, in which each chosen class has changed places with the likeliest."""
    each = np.flatnonzero(chosen >= 0)
    best, chosen = rows[each].argmax(1), chosen[each]
    rows[each, best], rows[each, chosen] = rows[each, chosen], rows[each, best]
    return rows


def _labels(rows: Array, classes: Sequence[Label]) -> list[Label]:
    best = np.where(rows.any(1), rows.argmax(1), -1).tolist()
    return [IGNORED if i < 0 else classes[i] for i in best]


class Words(Subject):
    """A text is a sentence's words. The likeliest class of each is the label that it is given."""

    output = "probabilities"
    enough = 0.7

    def __init__(self, teacher: Network) -> None:
        super().__init__(teacher)
        self.measure = "span F1" if self.task.scheme else "accuracy"
        self.splitter: Splitter = self.task.splitter

    def read(self, texts: Any) -> list[Any]:
        """Words that are given show a teacher with no splitter how its student is to split."""
        rows = list(as_column(texts, "texts", "a list of texts, or of sentences as lists of words"))
        if not any(isinstance(own, str) for own in rows) and "splitter" not in self.task.fields():
            self.splitter = Splitter.learn(itertools.chain.from_iterable(self._sentences(rows)))
        return list(filter(None, self._sentences(rows)))

    def _sentences(self, rows: Sequence[Any]) -> Iterator[list[str]]:
        for place, row in enumerate(rows):
            if isinstance(row, str):
                yield from (own.words for own in self.splitter.sentences(row))
            else:
                yield as_words(row, place)

    def read_labelled(self, X: Any, y: Any, name: str) -> tuple[list[Any], Rows]:
        data = self.task.read(X, y, name)
        if entities.documents_of(data.gold):
            data = entities.recut(data, self.splitter)
        data = data.select([i for i, own in enumerate(data.gold) if set(own) - {IGNORED}])
        return data.items, _indicators(data.gold, self.task.classes, name)

    def rows_in(self, text: Any) -> int:
        return len(text)

    def ask(self, network: Network, texts: Sequence[Any]) -> Array:
        task = cast(Tagging, network.task)
        guesses = list(task.guesses(network, texts))
        (chosen,) = numbered([[label for own in guesses for label in own.labels]], task.classes)
        return _promoted(np.concatenate([own.rows for own in guesses]), chosen)

    def answer(self, network: Network, texts: Sequence[Any]) -> object:
        return list(map(network.answers, network.chunks(texts)))

    def pose(self, task: Any, texts: Sequence[Any], rows: Rows, is_new: bool) -> Dataset:
        """The student's labels are well formed, even where the teacher's were not."""
        fields = {"splitter": self.splitter.to_dict(), "raw_text": False}
        reading = "pieces" if task.reads_text else "words"
        task.restore({**fields, "classes": self.task.classes, "reading": reading})
        task.scheme = self.task.scheme
        data = task.pose(as_dataset(list(texts), [_labels(own, task.classes) for own in rows]))

        def mended(place: int) -> Array:
            wide = np.zeros((len(texts[place]), len(task.classes)), FLOAT32)
            wide[:, : self.width] = rows[place]
            return _promoted(wide, *numbered([data.gold[place]], task.classes))

        return as_dataset(data.items, Lazy(mended, len(texts)))

    def lessons(self, task: Any, featurizer: Featurizer, data: Dataset) -> Examples:
        """A sentence that the student cuts into other pieces than words is taught by its labels."""
        rows = cast(Rows, data.gold)
        labels = [_labels(own, task.classes) for own in rows]
        examples, taught = task.lessons(featurizer, data._replace(gold=labels))
        recut = {i: own for i, own in enumerate(taught) if own is not labels[i]}

        def targets(place: int) -> Array:
            if place in recut:
                return _indicators([recut[place]], task.classes, "texts")[0]
            return rows[place]

        return Examples(examples, cast(Gold, Lazy(targets, len(examples))))

    def objective(self, rows: Rows) -> Objective:
        return SoftCrossEntropy(rows, 1)

    def agreement(self, expected: Rows, found: Rows, task: Any) -> float:
        gold = [_labels(own, self.task.classes) for own in expected]
        scores = self.task.compare(gold, [_labels(own, task.classes) for own in found], None)
        return float(scores.micro_f1 or 0)


class _OfTexts(Subject):
    """A text is a string, a list of words or a Pair."""

    quick: ClassVar = {"encoder": "bag"}

    def __init__(self, teacher: Network) -> None:
        super().__init__(teacher)
        self._reader = copy.copy(self.task)
        self._reader.reads_text = True  # so it leaves strings whole, for any student

    def read(self, texts: Any) -> list[Any]:
        """One pair makes them all pairs, as in `fit`."""
        rows = self._reader.rows(texts, "texts", "a list of texts")
        has_pairs = any(isinstance(own, Pair) for own in self._reader.items(rows))
        self._reader.form = Form.PAIRS if has_pairs else Form.TEXTS
        return list(self._reader.items(rows))

    def items(self, task: Any, texts: Sequence[Any]) -> list[Any]:
        return list(task.items(list(texts)))

    def pose(self, task: Any, texts: Sequence[Any], rows: Rows, is_new: bool) -> Dataset:
        fields = {"splitter": self.task.splitter.to_dict(), "raw_text": self.task.raw_text}
        task.restore({**fields, **self.answered(), "form": self._reader.form.value})
        return super().pose(task, texts, rows, is_new)

    @abstractmethod
    def answered(self) -> dict[str, Any]:
        """The fields of the teacher's task that say what its outputs mean."""


def _temperature(rows: Array) -> float:
    """The surer a teacher is, the more of what it knows is in its smallest probabilities."""
    answered = rows[np.count_nonzero(rows, 1) > 1].astype(np.float64)  # no heat softens gold

    def excess(temperature: float) -> float:
        softened = answered ** (1 / temperature)
        return abs(float((softened.max(1) / softened.sum(1) - SOFTENED).sum()))

    return float(min(TEMPERATURES, key=excess))


class Classes(_OfTexts):
    output = "probabilities"
    enough = 0.8

    def __init__(self, teacher: Network) -> None:
        super().__init__(teacher)
        self.measure = "micro F1" if self.task.multi_label else "accuracy"

    def read_labelled(self, X: Any, y: Any, name: str) -> tuple[list[Any], Rows]:
        data = self._reader.read(X, y, name)
        if data.multi_label != self.task.multi_label:
            expected = "a list of labels" if self.task.multi_label else "one label"
            raise ValueError(f"{name}: expected {expected} for each text, as the teacher gives")
        data = data.select([i for i, own in enumerate(data.gold) if own != [IGNORED]])
        each = _indicators(data.gold, self.task.classes, name)
        return data.items, [own.max(0, keepdims=True, initial=0) for own in each]

    def takes_excerpts(self) -> bool:
        return self._reader.form is not Form.PAIRS

    def answered(self) -> dict[str, Any]:
        return {"classes": self.task.classes, "multi_label": self.task.multi_label}

    def objective(self, rows: Rows) -> Objective:
        if self.task.multi_label:
            return SoftBinaryCrossEntropy(rows)
        return SoftCrossEntropy(rows, _temperature(sample_of(rows)))

    def reflect(self, task: Any, network: Network, data: Dataset, encoded: Rows) -> None:
        """A class that the teacher never chose has the text to which it came nearest."""
        gold: list[list[Label]] = []
        highest, nearest = np.full(self.width, -1.0), np.zeros(self.width, int)
        for place, row in enumerate(cast(Rows, data.gold)):
            gold.append([task.classes[i] for i in task.chosen(row)[0]])
            nearest[row[0] > highest] = place
            highest = np.maximum(highest, row[0])
        chosen = set().union(*gold)
        for label, place in zip(task.classes, nearest):
            if label not in chosen:
                gold[place].append(label)
        task.reflect(network, data._replace(gold=gold), encoded, None)

    def agreement(self, expected: Rows, found: Rows, task: Any) -> float:
        gold, given = (task.decode(np.concatenate(own)) for own in (expected, found))
        return float(score(gold, given, bio=False, multilabel=task.multi_label).micro_f1 or 0)


def _spread(rows: Rows) -> float:
    return float(np.sqrt(sample_of(rows).var(0, dtype=np.float64).mean())) or 1.0


class _OfNumbers(Subject):
    output = "scores"
    enough = 0.7
    measure = "R²"

    def objective(self, rows: Rows) -> Objective:
        return Closeness(rows, self.output, _spread(rows))

    def agreement(self, expected: Rows, found: Rows, task: Any) -> float:
        right, given = (np.concatenate(own).astype(np.float64) for own in (expected, found))
        variance = right.var(0).mean()
        return float(1 - np.square(right - given).mean() / variance) if variance else 0.0


class Numbers(_OfNumbers, _OfTexts):
    def read_labelled(self, X: Any, y: Any, name: str) -> tuple[list[Any], Rows]:
        data = self._reader.read(X, y, name)
        return data.items, list(scores_in(data.gold).astype(FLOAT32)[:, None, None])

    def answered(self) -> dict[str, Any]:
        return {name: self.task.fields()[name] for name in ("outputs", "offset", "scale")}

    def pose(self, task: Any, texts: Sequence[Any], rows: Rows, is_new: bool) -> Dataset:
        data = super().pose(task, texts, rows, is_new)
        if is_new:
            numbers = sample_of(rows)
            task.offset, task.scale = float(numbers.mean()), float(numbers.std()) or 1.0
        return data


class Logits(_OfNumbers):
    def read(self, texts: Any) -> list[Any]:
        return list(each_pair(texts, "texts"))

    def pose(self, task: Any, texts: Sequence[Any], rows: Rows, is_new: bool) -> Dataset:
        task.restore(self.task.fields())
        return super().pose(task, texts, rows, is_new)


def _prompt_of(description: Any) -> str:
    return str(description.usage.prompts.get(description.usage.default_prompt, ""))


class Vectors(Subject):
    """Each model reads a text after its own default prompt, as `encode` does."""

    output = "vector"
    enough = 0.7
    measure = "centred cosine"

    def read(self, texts: Any) -> list[Any]:
        rows = as_column(texts, "texts", "a list of texts")
        return list(each_text([own for row in rows for own in _texts_in(row)], "texts"))

    def ask(self, network: Network, texts: Sequence[Any]) -> Array:
        prompt = _prompt_of(description_of(network))
        return Reader(network, self.output, "texts", prompt=prompt).rows(texts)

    def lessons(self, task: Any, featurizer: Any, data: Dataset) -> Examples:
        texts = featurizer.prompted(_prompt_of(featurizer.description), data.items)
        return Examples(featurizer.encode(list(texts)), data.gold)

    def objective(self, rows: Rows) -> Objective:
        return Closeness(rows, self.output, _spread(rows))

    def agreement(self, expected: Rows, found: Rows, task: Any) -> float:
        """Some embedders give any two texts a cosine of 0.8, which would flatter any student."""
        right, given = np.concatenate(expected), np.concatenate(found)
        a, b = (directions(own - right.mean(0), "texts") for own in (right, given))
        return float((a * b).sum(1).mean())


def _texts_in(row: Any) -> Sequence[Any]:
    if not isinstance(row, Sentence):
        return row if isinstance(row, Pair) else [row]
    return [*row.pair, *row.negatives] if row.pair else [row.text or " ".join(row.words)]


SUBJECTS: dict[type, type[Subject]] = {
    Tagging: Words,
    Classification: Classes,
    Regression: Numbers,
    Ranking: Logits,
    Embedding: Vectors,
}


def subject_of(teacher: Network) -> Subject:
    return next(SUBJECTS[own] for own in type(teacher.task).__mro__ if own in SUBJECTS)(teacher)
