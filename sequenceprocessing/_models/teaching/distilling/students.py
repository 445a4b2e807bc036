"""The kinds of student, and what each starts from."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...._bridge.arrays import FLOAT32, Array
from ...._checkpoints.architectures.readout import Dense, Normalize, Readout
from ...._checkpoints.architectures.static import TABLE, Static
from ...._checkpoints.checkpoint import Description
from ...._checkpoints.modules import Usage
from ...._runtime.weights import Deferred
from ...network.network import Network
from ...network.parts import Backbone, Recipe, Task
from ...pretrained.backbone import Pretrained
from ...pretrained.encoder import description_of
from ...pretrained.subwords import Subwords
from ...scratch.backbone import Scratch
from ...scratch.subword_vectors import SubwordVectors
from ...settings import Settings
from .answers import Examiner
from .subjects import Rows, Subject, Vectors, as_dataset

ALIGNED = 4096  # texts, on which a first guess is brought near to the teacher's answers
RIDGE = 1.0  # times the squared length of a centred vector
COMMON = 1e-3  # the share of all tokens at which one starts with half its weight
STATIC_RATE = 0.03  # of the size of a cell
STATIC_EPOCHS = 10
LAYER = re.compile(r"\b(layers?\.)(\d+)\.")  # in the name of a tensor


class Start(NamedTuple):
    """What `fit` takes."""

    backbone: type[Backbone]
    earlier: Network | None = None


class Student:
    """By default, a model that its settings alone describe."""

    is_new = True  # its head is, and so has no units yet

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject = subject
        self.teacher = subject.teacher
        self.settings = settings

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        """`rows` are what it is to learn of the `texts`."""
        return Start(Scratch if self.settings.pretrained is None else Pretrained)

    def recipe(self, usual: Recipe) -> Recipe:
        return usual._replace(adapt=None)  # which would need a label for each text


def _lexicon(teacher: Network, examiner: Examiner) -> Array:
    """What the teacher's encoder makes of each of its tokens alone."""
    featurizer = cast(Subwords, teacher.featurizer)
    description = featurizer.description

    def ask(tokens: Sequence[int]) -> Array:
        batches = teacher.run(list(map(featurizer.alone, tokens)), "pooled")
        return np.concatenate([rows for (rows,) in batches])

    count = min(description.tokenizer.get_vocab_size(), description.architecture.vocabulary)
    width = int(teacher.outputs["pooled"].shape[1] or 0)
    return examiner.answers("subwords", range(count), ask, [1] * count, width).rows


def _network(task: Task, description: Description, tensors: Mapping[str, Any]) -> Network:
    """With those of the tensors that it has a use for."""
    deferred = {
        name: own if isinstance(own, Deferred) else Deferred(own.shape, own.dtype, own.copy)
        for name, own in tensors.items()
    }
    network = Network(task.trunk(Pretrained(task.settings, description, deferred)), task)
    network.widen({name: deferred[name] for name in network.head_parameters})
    return network


class Quick(Student):
    """A model from scratch, which reads any word as the teacher's subwords.

    It has their rows in the teacher's table and, to label texts, the teacher's vector of each.
    """

    @classmethod
    def usual(cls, subject: Subject) -> Quick:
        own = subject.task.settings
        settings = Settings(**subject.quick, subword_vectors=own.pretrained, outside=own.outside)
        if own.pretrained is not None and settings.encoder == "bag":
            settings = settings.replace(features="word")  # subwords do the work of its pieces
        return cls(subject, settings.replace(precision=subject.teacher.precision))

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        if self.settings.subword_vectors is None:
            return Start(Scratch)
        description = description_of(self.teacher)
        tables = [self.teacher.tensors()[description.architecture.table].fetch()]
        has_vectors = self.teacher.trunk.head.pooling and description.architecture.depth
        if has_vectors and isinstance(self.teacher.featurizer, Subwords):
            tables.append(_lexicon(self.teacher, examiner))
        vectors = SubwordVectors.from_tables(description.tokenizer, tables, task.settings)
        return Start(Scratch.knowing(vectors))


def _as_checkpoint(teacher: Network) -> Settings:
    """The teacher's settings, but for those that said how to train it."""
    own = teacher.task.settings
    kept = {
        name: getattr(own, name) for name in ("pretrained", "revision", "max_length", "outside")
    }
    has_crf = getattr(teacher.task, "crf", False)
    return Settings(**kept, crf=has_crf or None, precision=teacher.precision)


class Tuned(Student):
    def recipe(self, usual: Recipe) -> Recipe:
        if not isinstance(self.subject, Vectors):
            return usual
        return usual._replace(learning_rate=4 * usual.learning_rate, epochs=3)


class Layers(Tuned):
    """Some of the teacher's layers, under its own head."""

    is_new = False

    def __init__(self, subject: Subject, depth: int) -> None:
        super().__init__(subject, _as_checkpoint(subject.teacher))
        self.depth = depth

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        whole = description_of(self.teacher)
        cut = whole._replace(architecture=whole.architecture.shortened(self.depth))
        places = {old: new for new, old in enumerate(whole.architecture.kept_layers(self.depth))}
        tensors = {}
        for name, tensor in self.teacher.saved_tensors().items():
            if (found := LAYER.search(name)) is None:
                tensors[name] = tensor
            elif (place := places.get(int(found[2]))) is not None:
                tensors[name.replace(found[0], f"{found[1]}{place}.", 1)] = tensor
        return Start(Pretrained, _network(task, cut, tensors))

    def recipe(self, usual: Recipe) -> Recipe:
        """They already know the task, and follow the teacher more closely at a gentler rate."""
        if isinstance(self.subject, Vectors):
            return super().recipe(usual)
        return usual._replace(learning_rate=usual.learning_rate / 2)


class Continued(Tuned):
    """Another finished model, which goes on from its own head."""

    is_new = False

    def __init__(self, subject: Subject, network: Network) -> None:
        super().__init__(subject, _as_checkpoint(network))
        self.network = network

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        return Start(Pretrained, self.network)


def _sample(texts: Sequence[Any], rows: Rows) -> tuple[list[Any], Array]:
    places = range(0, len(texts), math.ceil(len(texts) / ALIGNED))
    return [texts[i] for i in places], np.concatenate([rows[i] for i in places])


def _regressed(x: Array, y: Array) -> tuple[Array, Array]:
    """The weight and the bias of the linear layer that best takes `x` to `y`."""
    centred = x - x.mean(0, dtype=np.float64)
    scatter = centred.T @ centred
    ridge = RIDGE * (scatter.trace() / len(x) or 1) * np.eye(len(scatter))
    weight = np.linalg.solve(scatter + ridge, centred.T @ y).T
    return np.ascontiguousarray(weight, FLOAT32), (y.mean(0) - weight @ x.mean(0)).astype(FLOAT32)


def _ending_as(teacher: Network, description: Description, readout: Readout) -> Description:
    """With a readout whose vectors are to be the teacher's own, of length 1 if those are."""
    usage = description_of(teacher).usage
    is_unit = teacher.trunk.head.normalizes and usage.width is None
    return description._replace(
        readout=readout.then(Normalize()) if is_unit else readout,
        usage=description.usage._replace(width=None, similarity=usage.similarity),
    )


class Projected(Tuned):
    """Another embedder, with a new last layer that takes its vectors to the teacher's."""

    def __init__(self, subject: Subject, embedder: Network) -> None:
        super().__init__(subject, _as_checkpoint(embedder))
        self.embedder = embedder

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        some, wanted = _sample(texts, rows)
        lessons = self.subject.lessons(task, self.embedder.featurizer, as_dataset(some, ()))
        vectors = np.concatenate([own for (own,) in self.embedder.run(lessons.examples, "pooled")])
        own = description_of(self.embedder)
        readout = own.readout.unnormalized()
        dense = Dense(f"projection.{len(readout.steps)}", self.subject.width)
        layer = zip((f"{dense.name}.weight", f"{dense.name}.bias"), _regressed(vectors, wanted))
        description = _ending_as(self.teacher, own, readout.then(dense))
        tensors = {**self.embedder.saved_tensors(), **dict(layer)}
        return Start(Pretrained, _network(task, description, tensors))


class Table(Student):
    """Static embeddings. Each starts as the teacher's vector of its token, less if it is common."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, _as_checkpoint(subject.teacher))
        self._cell = 1.0

    def _holding(self, task: Task, table: Array) -> Network:
        whole = description_of(self.teacher)
        sizes = dict(zip(("vocab_size", "hidden_size"), table.shape))
        config = {"model_type": "static", **sizes, "max_length": whole.limit, "model2vec": True}
        usage = Usage.checked({}, None, True, None)
        static = whole._replace(architecture=Static(config), usage=usage, types_pairs=False)
        return _network(task, _ending_as(self.teacher, static, Readout(("mean",))), {TABLE: table})

    def start(self, task: Task, texts: Sequence[Any], rows: Rows, examiner: Examiner) -> Start:
        lexicon = _lexicon(self.teacher, examiner)
        missing = description_of(self.teacher).tokenizer.get_vocab_size() - len(lexicon)
        table = np.pad(lexicon - lexicon.mean(0), ((0, missing), (0, 0)))
        some, wanted = _sample(texts, rows)
        featurizer = self._holding(task, table).featurizer
        ids = featurizer.collate(featurizer.encode(some))["ids"]
        shares = np.bincount(ids, minlength=len(table)) / max(len(ids), 1)
        table *= (COMMON / (COMMON + shares))[:, None]

        # A linear layer after a mean is the same as one before it, so it goes into the table.
        weight, bias = _regressed(self._holding(task, table).gather(some, "pooled"), wanted)
        table = table @ weight.T + bias
        self._cell = float(table.std()) or 1.0
        return Start(Pretrained, self._holding(task, table))

    def recipe(self, usual: Recipe) -> Recipe:
        return usual._replace(learning_rate=STATIC_RATE * self._cell, epochs=STATIC_EPOCHS)
